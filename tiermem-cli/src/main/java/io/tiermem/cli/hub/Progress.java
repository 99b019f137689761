package io.tiermem.cli.hub;

import java.time.Duration;

/** Shows how far one download is. */
public interface Progress extends AutoCloseable {
    /** Shows nothing. */
    Progress NONE = _ -> {};

    /** Reports how many bytes of the file are on disk. The count falls if the download has to start again. */
    void reached(long bytes);

    @Override
    default void close() {}

    /** Makes a display for each download. */
    interface Factory {
        /** Starts the display of a file of which {@code present} bytes are left from an earlier run. */
        Progress start(String file, long present, long size);

        /** Tells the user of a choice that was made for them, or of a wait. */
        default void note(String sentence) {}

        /** Lets the time pass that the hub asked for. */
        default void sleep(Duration time) throws InterruptedException {
            Thread.sleep(time);
        }
    }
}

package io.tiermem.cli.hub;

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

        /** Tells the user of a choice that was made for them. */
        default void note(String sentence) {}
    }
}

package io.tiermem.shim;

import io.tiermem.api.spi.FrameStore;
import java.lang.foreign.MemorySegment;

/** Frames that can stand behind the pages of a space. */
interface Frames extends FrameStore {
    /** Maps a frame over a page. After a failure the page may be a hole, to be filled at once. */
    void install(int frame, Addresses addresses, long page, int protection);

    /** The frames lie side by side in one window, and the C library bypasses the caches for a run that outgrows them. */
    @Override
    default void zero(int firstFrame, int count) {
        MemorySegment first = frame(firstFrame);
        Libc.zero(first.address(), count * first.byteSize());
    }

    /** Frees the frames. Those that are installed last until their spaces close. */
    void close();
}

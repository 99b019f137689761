package io.tiermem.api.spi;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** The addresses of one region. Each change of a page is atomic for a thread that is reading it. */
public interface Space extends AutoCloseable {
    long byteSize();

    /** Returns some of the addresses as a segment that lives as long as the arena. */
    MemorySegment view(long offset, long byteSize, Arena arena);

    /** Zeroes some writable addresses, whose pages must keep their frames meanwhile. */
    default void zero(long offset, long byteSize) {
        view(offset, byteSize, Arena.global()).fill((byte) 0);
    }

    /** Puts a frame behind a page, in place of any other. If that fails, the page is left vacant. */
    void install(long page, FrameStore store, int frame);

    /** Takes the frame from behind a page. If that fails, the frame may still be there. */
    void vacate(long page);

    /** Removes the addresses. Their frames are then no longer installed. */
    @Override
    void close();
}

package io.tiermem.api.spi;

import java.lang.foreign.MemorySegment;

/** The frames of a tier that the host can address. */
public interface FrameStore extends Store {
    /**
     * Returns a frame's bytes for a transfer, giving it memory if it has none. They are what it held last. If the tier
     * has no memory to give, it throws with the reason {@code NO_CAPACITY} and the frame stays without.
     */
    MemorySegment frame(int frame);

    /** Zeroes a run of frames that have memory. A store whose frames are adjacent may do so faster than one by one. */
    default void zero(int firstFrame, int count) {
        for (int i = 0; i < count; i++) {
            frame(firstFrame + i).fill((byte) 0);
        }
    }
}

package io.tiermem.core.slice;

import io.tiermem.api.Lease;
import io.tiermem.core.sync.Monitor;
import java.util.List;

/**
 * The frames of one lease or hint, and the pin on their pages. Both stay until the lease has closed and each read that
 * it started has ended, so a late read can touch nobody else's slice.
 */
final class Hold {
    private final FramePlacer placer;
    private final List<Frame> frames;
    private final Lease pages;

    /** The lease or hint itself, and its reads. The cache's lock guards it. */
    private int references = 1;

    Hold(FramePlacer placer, List<Frame> frames, Lease pages) {
        this.placer = placer;
        this.frames = frames;
        this.pages = pages;
    }

    void retain() {
        references++;
    }

    void release() {
        if (--references == 0) {
            frames.forEach(placer::release);
            Monitor.afterUnlock(pages::close);
        }
    }
}

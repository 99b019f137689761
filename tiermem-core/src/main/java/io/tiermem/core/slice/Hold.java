package io.tiermem.core.slice;

import io.tiermem.api.Lease;
import java.util.List;

/**
 * The frames of one lease or hint, and the pin on their pages. Both stay until the lease has closed and each read that
 * it started has ended, so a late read can touch nobody else's slice.
 */
final class Hold {
    final List<Frame> frames;
    final Lease pages;

    /** The lease or hint itself, and its reads. */
    int references = 1;

    Hold(List<Frame> frames, Lease pages) {
        this.frames = frames;
        this.pages = pages;
    }
}

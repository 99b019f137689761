package io.tiermem.core.page;

import org.jspecify.annotations.Nullable;

/** What the copies of a page share: each other, and their home. {@link Coherence} has the rules. */
final class Content {
    /** The state of the home. */
    enum Home {
        /** The page was never written. Nothing is read for it. */
        ZEROS,
        CURRENT,
        /** A frame has newer bytes. */
        STALE
    }

    /** By side. */
    final @Nullable Page[] copies;

    /** The side that wrote last, while the home is stale. */
    int writer;

    Home home;
    ScratchCopy onScratch = new ScratchCopy(null, 0, false, false);

    /**
     * What scratch holds of a page. A job works from the value that it was given, and hands back a new one.
     *
     * @param moved its slot, if that is not the one that its region's stripes give
     * @param checksum the CRC32C of its bytes; it lives here, so that a write that went astray is caught too
     * @param written whether a write has ever succeeded
     * @param slotFailed whether the next write should go elsewhere
     */
    record ScratchCopy(@Nullable Slot moved, int checksum, boolean written, boolean slotFailed) {
        ScratchCopy failedAt(@Nullable Slot slot) {
            return new ScratchCopy(slot, checksum, written, true);
        }
    }

    /** One page's place on a scratch drive. */
    record Slot(int drive, long number) {}

    Content(Home home, int sides) {
        this.home = home;
        copies = new Page[sides];
    }
}

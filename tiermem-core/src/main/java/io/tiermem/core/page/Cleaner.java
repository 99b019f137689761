package io.tiermem.core.page;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.policy.Shelf;
import java.util.List;

/**
 * Keeps headroom ahead of demand: once writable pages are being evicted, the next few victims are chosen early and
 * written home, so that a miss waits for no write. They stay resident until their frames are needed, and a hit rescues
 * them. Data that fits is never written.
 */
final class Cleaner {
    private static final int MOST = 2 * Platform.QUEUE_DEPTH;
    private static final List<Shelf> FROM = List.of(Shelf.SPENT, Shelf.MAIN);

    private final Placement placement;
    private final Mover mover;
    private int cleaning;
    private long failuresSeen;

    Cleaner(Placement placement, Mover mover) {
        this.placement = placement;
        this.mover = mover;
    }

    void step() {
        Share share = placement.pressed;
        while (share != null && mover.hasRoom()) {
            boolean enough = share.shelves.size(Shelf.COLD) + cleaning >= Math.min(MOST, share.used() / 4);
            // After a failure it waits for the next eviction. Otherwise it would retry a dead drive without pause.
            Page page = enough || mover.failures() != failuresSeen
                    ? null
                    : placement.choose(FROM, share::equals, placement::canGoHome);
            if (page == null) {
                placement.pressed = null;
                failuresSeen = mover.failures();
                return;
            } else if (page.dirty()) {
                cleaning++;
                mover.clean(page, () -> cleaning--);
            } else {
                placement.residency.refreshGatesAndShelf(page);
                placement.residency.cool(page);
            }
        }
    }
}

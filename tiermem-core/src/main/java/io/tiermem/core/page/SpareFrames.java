package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.policy.Shelf;
import java.util.ArrayList;
import java.util.List;

/**
 * Decides how much memory the slice caches may add. They reuse their own frames, so the runtime sees no misses of
 * theirs to weigh against other pages. Instead their reads advance the clock, and a page that nobody has used while
 * they read as much as the whole budget becomes spare. The runtime's lock guards it.
 */
public final class SpareFrames {
    private static final int SURVEYS_PER_TURNOVER = 16;

    /** KV blocks cost more to make again than a read, so their pages may be idle this many times as long. */
    private static final int KV_PATIENCE = 16;

    private final Placement placement;
    private final long pageSize;
    private long bytesSinceTick;
    private int ticksSinceSurvey;

    public SpareFrames(Placement placement, long pageSize) {
        this.placement = placement;
        this.pageSize = pageSize;
    }

    /** Counts the frames that are free for a tenant, that hold cold pages, or that its guarantee still owes it. */
    public long count(Account account) {
        long count = 0;
        for (TierLedger ledger : placement.ledgers) {
            Share own = account.share(ledger);
            long ofOthers = Math.max(0, ledger.free());
            for (Account other : placement.accounts) {
                Share share = other.share(ledger);
                if (!share.equals(own)) {
                    ofOthers += Math.clamp(share.settled() - share.guaranteed(), 0, share.shelves.countCold());
                }
            }
            ofOthers = Math.max(ofOthers, own.guaranteed() - own.settled());
            count += own.shelves.countCold() + Math.clamp(own.maximum() - own.settled(), 0, ofOthers);
        }
        return count;
    }

    /** Makes the resident pages of a range the next to go. */
    public void offer(PageRange pages) {
        for (long index = pages.firstPage; index < pages.endPage; index++) {
            Page page = pages.region.table(placement.side()).find(index);
            if (page != null && page.shelf() != null) {
                placement.residency.cool(page);
            }
        }
    }

    /** Notes that slices were read, and returns whether a KV cache should give up some memory that it does not use. */
    public boolean noteRead(long bytes) {
        for (bytesSinceTick += bytes; bytesSinceTick >= pageSize; bytesSinceTick -= pageSize) {
            placement.heat.tick(placement.capacity());
            ticksSinceSurvey++;
        }
        if (ticksSinceSurvey <= placement.capacity() / SURVEYS_PER_TURNOVER) {
            return false;
        }
        ticksSinceSurvey = 0;
        List<Page> idle = new ArrayList<>();
        for (TierLedger ledger : placement.ledgers) {
            for (Account account : placement.accounts) {
                for (Shelf shelf : List.of(Shelf.MAIN, Shelf.RECENT)) {
                    account.share(ledger).shelves.forEach(shelf, page -> {
                        if (!page.pinned() && idleTurnovers(page) >= patience(page)) {
                            idle.add(page);
                        }
                    });
                }
            }
        }
        idle.stream()
                .filter(page -> !page.dirty() || page.region.stripes != null)
                .forEach(placement.residency::cool);
        return idle.stream().anyMatch(page -> page.dirty() && page.region.stripes == null);
    }

    private int idleTurnovers(Page page) {
        return (placement.heat.now() - placement.heat.lastTouch(page)) / Math.max(1, placement.capacity());
    }

    /**
     * Returns for how many turnovers a page must be idle to be spare. A turnover is the reading of one budget's worth
     * of slices. A slice cache has a better policy for its own pages, so they go only if the whole cache seems unused.
     */
    private static int patience(Page page) {
        return page.region.discardable() || (page.dirty() && page.region.stripes == null) ? KV_PATIENCE : 1;
    }
}

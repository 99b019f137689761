package io.tiermem.core.page;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.policy.Shelf;
import java.util.Collection;
import org.jspecify.annotations.Nullable;

/**
 * Notices that a region which will not fit is being filled in order, and names the pages to get ready next. Their
 * frames are then freed, zeroed and mapped while the user fills the pages before them. Each region has one, which the
 * runtime's lock guards.
 */
public final class FramesAhead {
    private static final int MOST_PAGES = 2 * Platform.QUEUE_DEPTH;

    /** This many new pages must be leased in order before any are made ready. */
    private static final int LEAST_RUN = 8;

    /** At most this fraction of a tenant's memory is given to pages that nobody has asked for yet. */
    private static final int SHARE_OF_LIMIT = 8;

    /** A tenant with less memory than this cannot spare any. */
    private static final int LEAST_LIMIT = 32;

    /** One past the last new page that a lease has asked for. */
    private long runEnd;

    private long runLength;

    /** One past the last page that has been named. */
    private long namedEnd;

    /** Whether the run has had to evict. Until then it gets only free frames, so data that fits is not written. */
    private boolean evicting;

    FramesAhead() {}

    /** Notes the pages of a lease on the host, and returns the range to get ready next, if there is one. */
    public static @Nullable PageRange after(Collection<Page> leased, Placement placement) {
        RegionState region = null;
        int absent = 0;
        for (Page page : leased) {
            absent += page.absent() ? 1 : 0;
            if (page.onHost() && page.region.stripes != null && page.neverWritten()) {
                region = page.region;
                region.framesAhead.extendRun(page.index);
            }
        }
        return region == null ? null : region.framesAhead.next(region, placement, absent);
    }

    private void extendRun(long index) {
        if (index != runEnd) {
            runLength = 0;
            namedEnd = 0;
            evicting = false;
        }
        runLength++;
        runEnd = index + 1;
    }

    private @Nullable PageRange next(RegionState region, Placement placement, int absent) {
        long limit = runLength < LEAST_RUN ? 0 : region.account.limit(placement.ledgers);
        if (limit < LEAST_LIMIT) {
            return null;
        }
        long free = freeFrames(region.account, placement) - absent;
        long first = Math.max(runEnd, namedEnd);
        long left = region.pageCount() - first;
        evicting = evicting || (free < 0 && free + emptyFrames(region.account, placement) < 0);
        long window = Math.min(MOST_PAGES, limit / SHARE_OF_LIMIT);
        long wanted = Math.min(left, runEnd + Math.min(window, runLength) - first);
        boolean restFits = left <= free;
        long count = evicting ? wanted : restFits ? 0 : Math.min(wanted, free);
        if (count <= 0) {
            return null;
        }
        namedEnd = first + count;
        long offset = first << region.pageShift;
        long end = Math.min(namedEnd << region.pageShift, region.space.byteSize());
        return new PageRange(region, offset, end - offset, Access.OVERWRITE);
    }

    /** Counts the frames that were made ready for other writers, and that a tenant's lease takes before any data's. */
    private static long emptyFrames(Account taker, Placement placement) {
        long empty = 0;
        for (Account account : placement.accounts) {
            for (TierLedger ledger : placement.ledgers) {
                Account.Share share = account.share(ledger);
                empty += Placement.yields(share, taker) ? share.shelves.size(Shelf.EMPTY) : 0;
            }
        }
        return empty;
    }

    private static long freeFrames(Account account, Placement placement) {
        long free = 0;
        for (TierLedger ledger : placement.ledgers) {
            Account.Share share = account.share(ledger);
            free += Math.max(0, Math.min(ledger.free(), share.maximum() - share.settled()));
        }
        return free;
    }
}

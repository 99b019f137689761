package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import java.util.List;

/**
 * The pages that KV sequences have reserved on one device. The runtime's lock guards them.
 *
 * <p>A reserved page is never a victim, so it keeps the frame that its first lease gives it. Unlike a pin, a reservation
 * plays no part in coherence: another side may write the page, and the next lease here fills the same frame again.
 */
public final class ReservedPages {
    private final Placement placement;
    private final TierLedger ledger;

    public ReservedPages(Placement placement) {
        this.placement = placement;
        ledger = placement.ledgers.getFirst();
    }

    /** Counts pages that a tenant is about to name as reserved already. A negative count takes that back. */
    public void book(Account account, long pages) {
        account.share(ledger).forSequences += pages;
    }

    /** Adds a reservation to each page of a range, or with a change of -1 removes one. */
    public void change(PageRange range, int change) {
        for (Page page : pages(range)) {
            int before = page.reservations;
            page.reservations += change;
            book(page.region.account, Integer.signum(page.reservations) - Integer.signum(before));
        }
    }

    /** Returns whether all pages of a range are reserved. */
    public boolean covers(PageRange range) {
        return pages(range).stream().allMatch(Page::reserved);
    }

    /** Returns whether all pages of a range are reserved, and have their frames. */
    public boolean settled(PageRange range) {
        return pages(range).stream().allMatch(page -> page.reserved() && page.readable());
    }

    private List<Page> pages(PageRange range) {
        return List.copyOf(PageRange.pages(placement.side(), List.of(range)).keySet());
    }
}

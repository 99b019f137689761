package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.policy.Heat;
import io.tiermem.core.policy.Shelf;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Lets hot pages rise from CXL to DRAM, and cold ones sink in their place.
 *
 * <p>A lease that closes on a page in CXL nominates it. It rises if DRAM has a free frame, or in exchange for a page
 * that is less than half as hot; that margin keeps pages of like heat from taking turns. An exchange goes through the
 * one frame that the CXL tier holds back, so it works when both tiers are full.
 */
final class Balancer {
    private static final int MARGIN = 4;
    private static final int MOST_CANDIDATES = 1024;
    /** A scan in small steps leases one page again and again. This many leases in a row count as one nomination. */
    private static final int REPEATS = 64;

    private final Placement placement;
    private final Mover mover;
    /** The latest nomination. It may replace one that no step has seen, but a hot page will be nominated again. */
    private final AtomicReference<@Nullable PageRange> nominated = new AtomicReference<>();

    private final SequencedSet<Page> candidates = new LinkedHashSet<>();
    private @Nullable Page last;
    private int repeats;
    private boolean exchanging;

    Balancer(Placement placement, Mover mover) {
        this.placement = placement;
        this.mover = mover;
    }

    /** Notes a range that was just used in CXL, and returns whether a step is due. It needs no lock. */
    boolean nominate(PageRange range) {
        Page first = range.region.table(Page.HOST).find(range.firstPage);
        if (first != null && first.equals(last) && ++repeats % REPEATS != 0) {
            return false;
        }
        last = first;
        nominated.set(range);
        return true;
    }

    void step() {
        PageRange range = nominated.getAndSet(null);
        for (long index = range == null ? 0 : range.firstPage; range != null && index < range.endPage; index++) {
            Page page = range.region.table(Page.HOST).page(index);
            if (page.slow) {
                placement.heat.tick(placement.capacity());
                if (candidates.size() < MOST_CANDIDATES) {
                    candidates.add(page);
                }
            }
        }
        while (!candidates.isEmpty() && !exchanging && mover.hasRoom() && !placement.residency.mappings.scarce()) {
            Page page = candidates.removeFirst();
            if (canRise(page)) {
                promote(page);
            }
        }
    }

    private static boolean canRise(Page page) {
        return page.state == State.PRESENT && page.slow && !page.blank && page.shelf() != Shelf.SPENT && !page.pinned();
    }

    private void promote(Page hot) {
        TierLedger cxl = hot.ledger();
        TierLedger dram = placement.ledgers.getFirst();
        Account account = hot.region.account;
        Share own = account.share(dram);
        if (dram.free() > 0 && own.hasRoom()) {
            rise(hot);
            return;
        }
        boolean owed = own.settled() < own.guaranteed();
        Heat heat = placement.heat;
        if (!cxl.hasSpare() || (!owed && heat.of(hot) < MARGIN)) {
            return;
        }
        Page cold = placement.choose(
                Placement.UNWANTED,
                share -> share.ledger.equals(dram) && Placement.yields(share, account) && !(owed && share.equals(own)),
                page -> !page.blank
                        && (page.region.account.equals(account)
                                || page.region.account.share(cxl).hasRoom()));
        if (cold == null) {
            return;
        } else if ((!owed && heat.of(hot) < 2 * heat.of(cold) + MARGIN) || !hot.tryShut()) {
            placement.residency.refreshGatesAndShelf(cold);
            return;
        }
        exchanging = true;

        mover.exchange(hot, cold, () -> exchanging = false);
    }

    private void rise(Page page) {
        if (page.tryShut()) {
            placement.residency.depart(page, null, placement.ledgers.getFirst());
            mover.depart(page);
        }
    }
}

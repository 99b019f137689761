package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.policy.Heat;
import io.tiermem.core.policy.Shelf;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Decides which frame a page gets, and which page must leave for it.
 *
 * <p>DRAM and CXL are one cache, since a lease is served in either: a page takes a free frame in the tier that it
 * prefers, else in the other, else the frame of the coldest page in either. The {@link Balancer} then sorts hot from
 * cold. A tenant may take the frames of another that holds more than its guarantee, and does so first while it has less
 * than its own.
 */
public final class Placement {
    /** Demand may evict anything that is not pinned. */
    static final List<Shelf> ANY = List.of(Shelf.values());
    /** Prefetch never evicts what is itself wanted. */
    static final List<Shelf> UNWANTED = List.of(Shelf.COLD, Shelf.SPENT, Shelf.MAIN, Shelf.RECENT);

    public final Heat heat;
    final Residency residency;
    /** Fastest first. */
    public final List<TierLedger> ledgers;

    final Accounts accounts;

    /**
     * The share whose writable page was last evicted. The {@link Cleaner} writes its next victims early, and clears
     * this.
     */
    @Nullable
    Share pressed;

    private final int side;

    Placement(int side, List<TierLedger> ledgers, Accounts accounts, Residency residency) {
        this.side = side;
        this.ledgers = ledgers;
        this.accounts = accounts;
        heat = ledgers.getFirst().heat;
        this.residency = residency;
    }

    /** Returns the most pages that can be resident at once. */
    public int capacity() {
        int capacity = 0;
        for (TierLedger ledger : ledgers) {
            capacity += ledger.capacity();
        }
        return capacity;
    }

    /** Returns the number of the side that it places pages on. */
    public int side() {
        return side;
    }

    public boolean hasFreeFrame(Account account) {
        return ledgers.stream()
                .anyMatch(ledger -> ledger.free() > 0 && account.share(ledger).hasRoom());
    }

    /**
     * Finds a frame for each of some absent pages, or for none of them.
     *
     * @return the pages to move first: for each, itself if a frame was free, or else its victim, of which one stands
     *     for a whole run; null if they do not fit
     */
    @Nullable
    List<Page> reserve(List<Page> pages, Function<Page, Access> access, List<Shelf> from) {
        List<Page> first = new ArrayList<>();
        List<Shelf> left = new ArrayList<>(from);
        Deque<Page> leaving = new ArrayDeque<>(); // The pages of an evicted run whose frames are still to be had.
        for (Page page : pages) {
            if (!leaving.isEmpty() && mayInherit(page, leaving.element())) {
                residency.handOver(leaving.remove(), page);
            } else {
                Page next = reserve(page, from, left);
                if (next == null) {
                    first.reversed().forEach(this::undo);
                    return null;
                }
                first.add(next);
                if (next.run != null) {
                    next.run.pages.stream().filter(mate -> !mate.equals(next)).forEach(leaving::add);
                }
            }
            page.blank = access.apply(page) == Access.OVERWRITE;
        }
        return first;
    }

    private boolean mayInherit(Page page, Page leaving) {
        Share own = page.region.account.share(leaving.ledger());
        return (own.equals(leaving.share()) || own.hasRoom()) && (!page.region.lifelong || mayPinForLife(own));
    }

    /** Takes back a reservation whose work has not begun. */
    void undo(Page first) {
        if (first.state == State.QUEUED) {
            residency.abort(first, true);
        } else {
            first.leavesWith().forEach(residency::recall);
        }
    }

    /**
     * Reserves for one page of a batch. A shelf without victims is removed from {@code left}, so it is searched once.
     */
    private @Nullable Page reserve(Page page, List<Shelf> from, List<Shelf> left) {
        Account account = page.region.account;
        for (TierLedger ledger : page.region.preferred == Tier.CXL ? ledgers.reversed() : ledgers) {
            Share own = account.share(ledger);
            if (page.region.lifelong && !mayPinForLife(own)) {
                continue;
            } else if (ledger.free() > 0 && own.hasRoom()) {
                residency.assign(page, ledger);
                return page;
            }
            Page victim = null;
            if (own.settled() < own.guaranteed()) {
                victim = evict(
                        from,
                        share -> share.ledger.equals(ledger) && !share.equals(own) && yields(share, account),
                        page);
            }
            // A page that is pinned for life can never move, so it evicts now to get the tier that it prefers.
            if (victim == null && page.region.lifelong && ledger.tier() == page.region.preferred) {
                victim = evict(UNWANTED, share -> share.ledger.equals(ledger) && yields(share, account), page);
            }
            if (victim != null) {
                return victim;
            }
        }
        while (!left.isEmpty()) {
            Page victim = evict(
                    left.subList(0, 1),
                    share -> yields(share, account)
                            && (!page.region.lifelong || mayPinForLife(account.share(share.ledger))),
                    page);
            if (victim != null) {
                return victim;
            }
            left.removeFirst();
        }
        return null;
    }

    /** A frame that is pinned for life could never be given back, so it must not come out of another's guarantee. */
    private boolean mayPinForLife(Share own) {
        return own.forLife < own.guaranteed() || unrecallable(own.ledger) < own.ledger.capacity();
    }

    /** Returns the frames of a tier that are guaranteed or pinned for life. */
    public long unrecallable(TierLedger ledger) {
        return accounts.sum(account ->
                Math.max(account.share(ledger).forLife, account.share(ledger).guaranteed()));
    }

    /** Returns whether a tenant may take a frame from a share. */
    static boolean yields(Share share, Account taker) {
        Share own = taker.share(share.ledger);
        if (share.ledger.free() + share.ledger.freeing() < 0 || own.settled() > own.maximum()) {
            return false; // Shrinking needs the frames.
        }
        return share.equals(own) || (own.hasRoom() && share.settled() > share.guaranteed());
    }

    /** Chooses a victim among some shares and starts its departure, with the rest of its run. */
    @Nullable
    Page evict(List<Shelf> from, Predicate<Share> among, @Nullable Page nextOccupant) {
        for (Page victim; (victim = choose(from, among, this::suitsAsVictim)) != null; ) {
            if (victim.run == null) {
                boolean spills =
                        victim.region.writable() && !victim.region.discardable() && victim.shelf() != Shelf.EMPTY;
                pressed = nextOccupant != null && spills ? victim.share() : pressed;
                residency.depart(victim, nextOccupant, refuge(victim));
                return victim;
            } else if (evict(victim.run)) {
                if (nextOccupant != null) {
                    residency.handOver(victim, nextOccupant);
                }
                return victim;
            }
        }
        return null;
    }

    /** Starts the departure of a run that can leave, or returns false if a lease has just pinned a page of it. */
    boolean evict(Run run) {
        if (!run.pages.stream().allMatch(Page::tryShut)) {
            run.pages.forEach(residency::refreshGatesAndShelf);
            return false;
        }
        run.pages.forEach(page -> residency.depart(page, null, null));
        return true;
    }

    /** Returns the least wanted suitable page of some shares, with its gates shut. */
    @Nullable
    Page choose(List<Shelf> from, Predicate<Share> among, Predicate<Page> suitable) {
        for (Shelf shelf : from) {
            for (Page victim; (victim = coldest(shelf, among, suitable)) != null; ) {
                if (victim.tryShut()) {
                    return victim;
                }
            }
        }
        return null;
    }

    private @Nullable Page coldest(Shelf shelf, Predicate<Share> among, Predicate<Page> suitable) {
        Page best = null;
        for (TierLedger ledger : ledgers.reversed()) {
            for (Account account : accounts) {
                Share share = account.share(ledger);
                Page page = among.test(share)
                        ? share.shelves.victim(shelf, p -> !p.pinned() && !p.reserved() && suitable.test(p))
                        : null;
                if (page != null && (best == null || heat.of(page) < heat.of(best))) {
                    best = page;
                }
            }
        }
        return best;
    }

    private boolean suitsAsVictim(Page page) {
        return page.run != null ? page.run.followsVictim(page, heat) : canGoHome(page) || refuge(page) != null;
    }

    boolean canGoHome(Page page) {
        return !page.dirty() || (page.onHost() && page.region.stripes != null && residency.writes.hasRoom());
    }

    /** Returns the other tier, if it has a free frame for a page that is worth keeping. */
    private @Nullable TierLedger refuge(Page page) {
        if (!page.blank && page.region.usable() && (page.shelf() != Shelf.SPENT || page.dirty())) {
            for (TierLedger ledger : ledgers) {
                if (!ledger.equals(page.ledger)
                        && ledger.free() > 0
                        && page.region.account.share(ledger).hasRoom()) {
                    return ledger;
                }
            }
        }
        return null;
    }

    /** Counts a tenant's resident pages that no running plan accounts for, and that a plan could not evict. */
    public int heldOutsidePlans(Account account) {
        int[] count = {0};
        for (TierLedger ledger : ledgers) {
            count[0] += (int) account.share(ledger).forSequences;
            for (Shelf shelf : List.of(Shelf.MAIN, Shelf.RECENT)) {
                account.share(ledger)
                        .shelves
                        .forEach(
                                shelf,
                                page -> count[0] +=
                                        (page.pinned() && !page.reserved()) || (page.onHost() && !canGoHome(page))
                                                ? 1
                                                : 0);
            }
        }
        return count[0];
    }
}

package io.tiermem.core.migration;

import io.tiermem.api.Tier;
import io.tiermem.core.budget.FramePool;
import io.tiermem.core.budget.WriteBudget;
import io.tiermem.core.coherence.Coherence;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.policy.Shelf;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Every change in a page's state, with the books that go with it: ledgers, gates, shelves and mappings. */
public final class Residency {
    public final Mappings mappings;
    final WriteBudget writes;

    public Residency(Mappings mappings, WriteBudget writes) {
        this.mappings = mappings;
        this.writes = writes;
    }

    /** Gives an absent page a free frame. */
    void assign(Page page, FramePool pool) {
        assign(page, pool, pool.take());
    }

    private void assign(Page page, FramePool pool, int frame) {
        page.pool = pool;
        page.frame = frame;
        page.share().add(1);
        page.share().forLife += page.area.pinnedForLife() ? 1 : 0;
        set(page, State.QUEUED);
    }

    /**
     * Starts the departure of a page whose gates are shut.
     *
     * @param heir the page that gets its frame
     * @param target the pool that it moves to, or null to go home
     */
    void depart(Page page, @Nullable Page heir, @Nullable FramePool target) {
        page.heir = heir;
        page.target = target;
        if (target != null) {
            page.targetFrame = target.take();
            page.area.account.share(target).incoming++;
        } else if (page.dirty()) {
            writes.spend(1);
        }
        bookDeparture(page, 1);
        if (heir != null) {
            set(heir, State.WAITING);
        }
        set(page, State.LEAVING);
    }

    private static void bookDeparture(Page page, int sign) {
        if (page.heir != null && page.heir.area.pinnedForLife()) {
            page.heir.area.account.share(page.pool()).forLife += sign;
        }
        if (page.heir == null) {
            page.pool().freeing += sign;
            page.share().outgoing += sign;
        } else if (!page.heir.area.account.equals(page.area.account)) {
            page.heir.area.account.share(page.pool()).incoming += sign;
            page.share().outgoing += sign;
        }
    }

    /** Calls off a departure that has not begun. */
    void recall(Page page) {
        if (page.target == null && page.onHost() && page.dirty()) {
            writes.spend(-1);
        }
        stay(page);
    }

    /** Ends a departure with the page where it was. */
    void stay(Page page) {
        bookDeparture(page, -1);
        if (page.target != null) {
            page.target.give(page.targetFrame, false);
            page.area.account.share(page.target).incoming--;
            page.target = null;
        }
        if (page.heir != null) {
            page.heir.blank = false;
            set(page.heir, State.ABSENT);
            page.heir = null;
        }
        set(page, State.PRESENT);
    }

    /** Ends a departure that succeeded, and returns the heir, who now has the frame. */
    @Nullable
    Page leave(Page page) {
        FramePool from = page.pool();
        FramePool target = page.target;
        Page heir = page.heir;
        int frame = page.frame;
        bookDeparture(page, -1);
        forget(page);
        page.heir = null;
        page.target = null;
        if (heir == null) {
            from.give(frame, true);
        } else {
            assign(heir, from, frame);
        }
        if (target != null) {
            page.area.account.share(target).incoming--;
            assign(page, target, page.targetFrame);
            set(page, State.PRESENT);
        } else {
            page.area.evicted(page.index);
        }
        return heir;
    }

    /** Starts an exchange of frames between a page in CXL and one in DRAM, and returns the spare frame that it uses. */
    int beginExchange(Page hot, Page cold) {
        bookExchange(hot, cold, 1);
        set(hot, State.LEAVING);
        set(cold, State.LEAVING);
        return hot.pool().take();
    }

    private static void bookExchange(Page hot, Page cold, int sign) {
        hot.pool().spareInUse = sign > 0;
        if (!hot.area.account.equals(cold.area.account)) {
            hot.area.account.share(cold.pool()).incoming += sign;
            cold.area.account.share(hot.pool()).incoming += sign;
            hot.share().outgoing += sign;
            cold.share().outgoing += sign;
        }
    }

    void endExchange(Page hot, Page cold, int spare, boolean done) {
        FramePool slow = hot.pool();
        FramePool fast = cold.pool();
        bookExchange(hot, cold, -1);
        slow.give(done ? hot.frame : spare, done);
        if (done) {
            forget(hot);
            forget(cold);
            assign(hot, fast, cold.frame);
            assign(cold, slow, spare);
        }
        set(hot, State.PRESENT);
        set(cold, State.PRESENT);
    }

    /** Takes the pages of a closed region out of use, and returns what frees their frames once its addresses are gone. */
    public Runnable abandon(Area area, List<Page> pages) {
        pages.forEach(page -> depart(page, null, null));
        area.moving++;
        return () -> {
            pages.forEach(page -> {
                bookDeparture(page, -1);
                drop(page, area.reusesMemory());
            });
            area.moving--;
        };
    }

    /** Notes that an arena's region now may, or again may not, be evicted. */
    public void park(Area area, boolean parked) {
        area.parked = parked;
        area.pages().filter(page -> page.pool != null).forEach(page -> page.share().forLife += parked ? -1 : 1);
    }

    /** Frees the frame of a page that is not installed, or whose addresses are gone. */
    public void drop(Page page, boolean keepMemory) {
        FramePool from = page.pool();
        forget(page);
        from.give(page.frame, keepMemory);
    }

    private void forget(Page page) {
        set(page, State.ABSENT);
        page.share().add(-1);
        page.share().forLife -= page.area.pinnedForLife() ? 1 : 0;
        page.pool = null;
        page.failedAsSource = false;
        page.blank = false;
    }

    void set(Page page, State state) {
        boolean wasInstalled = page.installed();
        page.area.moving += moving(state) - moving(page.state);
        page.state = state;
        if (page.installed() != wasInstalled) {
            mappings.book(page, !wasInstalled);
        }
        if (state == State.PRESENT) {
            page.pool().backed(page.frame);
        }
        review(page);
    }

    private static int moving(State state) {
        return state == State.ABSENT || state == State.PRESENT ? 0 : 1;
    }

    /** Sets a page's gates and shelf after a change in its content, or in who wants it. */
    public void review(Page page) {
        boolean open = page.area.usable() && !page.hinted && page.pool != null && !page.share().recalled;
        page.gates(open && Coherence.readGate(page), open && Coherence.writeGate(page));
        if (page.pool == null) {
            return;
        }
        page.slow = page.pool.tier() == Tier.CXL && page.area.preferred != Tier.CXL;
        Shelf shelf = shelfFor(page);
        if (page.state != State.PRESENT) {
            page.share().shelves.remove(page);
        } else if (page.shelf() != shelf && !(shelf == Shelf.RECENT && page.shelf() == Shelf.MAIN)) {
            page.share().shelves.put(page, shelf);
        }
    }

    private static Shelf shelfFor(Page page) {
        if (!page.area.usable() || page.blank) {
            return Shelf.SPENT;
        } else if (page.kept > 0) {
            return Shelf.KEPT;
        } else if (page.expected > 0) {
            return Shelf.EXPECTED;
        }
        return page.spent ? Shelf.SPENT : Shelf.RECENT;
    }

    /** Marks a clean page as the next to go, unless a plan has come to want it. */
    void cool(Page page) {
        Share share = page.share();
        if (Objects.requireNonNull(page.shelf()).compareTo(Shelf.RECENT) <= 0) {
            share.shelves.put(page, Shelf.COLD);
        }
    }
}

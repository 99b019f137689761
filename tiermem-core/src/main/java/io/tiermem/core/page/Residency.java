package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.budget.WriteBudget;
import io.tiermem.core.page.Account.Share;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.policy.Shelf;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Every change in a page's state, with the books that go with it: ledgers, gates, shelves and mappings. */
public final class Residency {
    final Mappings mappings;
    final WriteBudget writes;

    private final Monitor monitor;

    /** While it is set, no gate opens, so that every lease comes to the lock and can be made to wait its turn. */
    private boolean gatesHeldShut;

    public Residency(Monitor monitor, long mappingLimit, WriteBudget writes) {
        this.monitor = monitor;
        this.writes = writes;
        mappings = new Mappings(mappingLimit);
    }

    /** Returns whether regions have taken all the kernel mappings that the process can spare. */
    public boolean outOfMappings() {
        return mappings.full();
    }

    /** Gives an absent page a free frame. */
    void assign(Page page, TierLedger ledger) {
        assign(page, ledger, ledger.take());
    }

    private void assign(Page page, TierLedger ledger, int frame) {
        page.ledger = ledger;
        page.frame = frame;
        page.share().add(1);
        page.share().forLife += page.region.pinnedForLife() ? 1 : 0;
        set(page, State.QUEUED);
    }

    /**
     * Starts the departure of a page whose gates are shut.
     *
     * @param nextOccupant the page that gets its frame
     * @param target the tier that it moves to, or null to go home
     */
    void depart(Page page, @Nullable Page nextOccupant, @Nullable TierLedger target) {
        page.nextOccupant = nextOccupant;
        page.target = target;
        if (target != null) {
            page.targetFrame = target.take();
            page.region.account.share(target).incoming++;
        } else if (page.dirty()) {
            writes.spend(1);
        }
        bookDeparture(page, 1);
        if (nextOccupant != null) {
            set(nextOccupant, State.WAITING);
        }
        set(page, State.LEAVING);
    }

    /** Promises the frame of a page that is leaving with no next occupant. */
    void handOver(Page page, Page nextOccupant) {
        bookDeparture(page, -1);
        page.nextOccupant = nextOccupant;
        bookDeparture(page, 1);
        set(nextOccupant, State.WAITING);
    }

    /** Queues a {@linkplain Page#refillable refillable} page for its bytes. */
    void refill(Page page) {
        page.blank = false;
        page.failedAsSource = false;
        set(page, State.QUEUED);
    }

    /** Ends an arrival that failed or was called off. A frame that is mapped stays, without bytes. */
    void abort(Page page, boolean keepMemory) {
        if (page.mapped) {
            page.blank = true;
            set(page, State.PRESENT);
        } else {
            drop(page, keepMemory);
        }
    }

    private static void bookDeparture(Page page, int sign) {
        if (page.nextOccupant != null && page.nextOccupant.region.pinnedForLife()) {
            page.nextOccupant.region.account.share(page.ledger()).forLife += sign;
        }
        if (page.nextOccupant == null) {
            page.ledger().noteLeaving(sign);
            page.share().outgoing += sign;
        } else if (!page.nextOccupant.region.account.equals(page.region.account)) {
            page.nextOccupant.region.account.share(page.ledger()).incoming += sign;
            page.share().outgoing += sign;
        }
    }

    /** Calls off a departure that has not begun. */
    void recall(Page page) {
        if (page.target == null && page.onHost() && page.dirty()) {
            writes.spend(-1);
        }
        stay(page, true);
    }

    /** Ends a departure that failed, with the page where it was. */
    void stay(Page page) {
        stay(page, false);
    }

    private void stay(Page page, boolean targetUntouched) {
        bookDeparture(page, -1);
        if (page.target != null) {
            page.target.give(page.targetFrame, targetUntouched);
            page.region.account.share(page.target).incoming--;
            page.target = null;
        }
        if (page.nextOccupant != null) {
            page.nextOccupant.blank = false;
            set(page.nextOccupant, State.ABSENT);
            page.nextOccupant = null;
        }
        set(page, State.PRESENT);
    }

    /** Ends a departure that succeeded, and gives the frame to the next occupant. */
    void leave(Page page) {
        TierLedger from = page.ledger();
        TierLedger target = page.target;
        Page nextOccupant = page.nextOccupant;
        int frame = page.frame;
        bookDeparture(page, -1);
        forget(page);
        page.nextOccupant = null;
        page.target = null;
        if (nextOccupant == null) {
            from.give(frame, true);
        } else {
            assign(nextOccupant, from, frame);
        }
        if (target != null) {
            page.region.account.share(target).incoming--;
            assign(page, target, page.targetFrame);
            set(page, State.PRESENT);
        } else {
            page.region.evicted(page.index);
        }
    }

    /** Starts an exchange of frames between a page in CXL and one in DRAM, and returns the spare frame that it uses. */
    int beginExchange(Page hot, Page cold) {
        bookExchange(hot, cold, 1);
        set(hot, State.LEAVING);
        set(cold, State.LEAVING);
        return hot.ledger().take();
    }

    private static void bookExchange(Page hot, Page cold, int sign) {
        hot.ledger().noteSpareInUse(sign > 0);
        if (!hot.region.account.equals(cold.region.account)) {
            hot.region.account.share(cold.ledger()).incoming += sign;
            cold.region.account.share(hot.ledger()).incoming += sign;
            hot.share().outgoing += sign;
            cold.share().outgoing += sign;
        }
    }

    void endExchange(Page hot, Page cold, int spare, boolean done) {
        TierLedger slow = hot.ledger();
        TierLedger fast = cold.ledger();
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

    /**
     * Takes the pages of a closed region out of use. Returns an action that frees their frames, to be run once the
     * region is unmapped.
     */
    Runnable abandon(RegionState region, List<Page> pages) {
        pages.forEach(page -> depart(page, null, null));
        region.moving++;
        return () -> {
            pages.forEach(page -> {
                bookDeparture(page, -1);
                drop(page, region.reusesMemory());
            });
            region.moving--;
        };
    }

    /** Unpins an arena's region that holds only zeros. It then counts against no limit, and may be evicted. */
    public void park(PageRange whole) {
        whole.region.forEachPage(page -> {
            page.content.home = Content.Home.ZEROS;
            noteSpent(page, true);
        });
        whole.region.account.claim(-whole.region.pageCount(), false);
        setParked(whole.region, true);
        releaseLifelongPin(whole);
    }

    /** Returns false if a parked region has a page outside its tier or on the move, where a pin would keep it. */
    public boolean canUnpark(RegionState region) {
        monitor.assertHeld();
        return region.usable()
                && region.pages()
                        .noneMatch(page -> page.state == State.LEAVING
                                || (page.ledger != null && page.ledger.tier() != region.preferred));
    }

    /** Counts a parked region's frames as pinned for life again. The caller then pins it. */
    public void unpark(RegionState region) {
        setParked(region, false);
    }

    public void noteLifelongPin(RegionState region) {
        monitor.assertHeld();
        region.pinReleased = false;
    }

    /** Removes the pin that an allocator has on an arena's region, if it has one. */
    public void releaseLifelongPin(PageRange whole) {
        monitor.assertHeld();
        if (whole.region.lifelong && !whole.region.pinReleased) {
            whole.region.pinReleased = true;
            whole.unpin(Page.HOST);
        }
    }

    private void setParked(RegionState region, boolean parked) {
        monitor.assertHeld();
        region.parked = parked;
        region.pages().filter(page -> page.ledger != null).forEach(page -> page.share().forLife += parked ? -1 : 1);
    }

    /** Frees the frame of a page that is not installed, or whose addresses are gone. */
    void drop(Page page, boolean keepMemory) {
        TierLedger from = page.ledger();
        forget(page);
        from.give(page.frame, keepMemory);
    }

    private void forget(Page page) {
        set(page, State.ABSENT);
        page.share().add(-1);
        page.share().forLife -= page.region.pinnedForLife() ? 1 : 0;
        page.ledger = null;
        page.mapped = false;
        page.run = null;
        page.failedAsSource = false;
        page.blank = false;
    }

    void set(Page page, State state) {
        boolean wasInstalled = page.installed();
        page.region.moving += moving(state) - moving(page.state);
        page.state = state;
        if (moving(state) == 0) {
            page.batch = null;
        }
        if (page.installed() != wasInstalled) {
            mappings.book(page, !wasInstalled);
        }
        if (state == State.PRESENT) {
            page.ledger().noteBacked(page.frame);
        }
        refreshGatesAndShelf(page);
    }

    private static int moving(State state) {
        return state == State.ABSENT || state == State.PRESENT ? 0 : 1;
    }

    /** Sets a page's gates and shelf after a change in its content, or in who wants it. */
    void refreshGatesAndShelf(Page page) {
        monitor.assertHeld();
        boolean open =
                !gatesHeldShut && page.region.usable() && !page.hinted && page.ledger != null && !page.share().recalled;
        page.gates(open && Coherence.readGate(page), open && Coherence.writeGate(page));
        if (page.ledger == null) {
            return;
        }
        page.slow = page.ledger.tier() == Tier.CXL && page.region.preferred != Tier.CXL;
        Shelf shelf = shelfFor(page);
        if (page.state != State.PRESENT) {
            page.share().shelves.remove(page);
        } else if (page.shelf() != shelf && !(shelf == Shelf.RECENT && page.shelf() == Shelf.MAIN)) {
            page.share().shelves.put(page, shelf);
        }
    }

    /** Shuts the gates of all resident pages, until {@link #allowOpenGates}. Each opens again at its next lease. */
    void holdGatesShut(Accounts accounts) {
        gatesHeldShut = true;
        for (Account account : accounts) {
            account.shares().forEach(share -> share.forEachPage(page -> page.gates(false, false)));
        }
    }

    void allowOpenGates() {
        gatesHeldShut = false;
    }

    /** Notes whether a page's last user was a plan that will not need it for a whole pass. */
    public void noteSpent(Page page, boolean spent) {
        page.spent = spent;
        refreshGatesAndShelf(page);
    }

    /** Notes that an upcoming step of a plan needs a page. */
    public void noteExpected(Page page) {
        page.expected++;
        refreshGatesAndShelf(page);
    }

    /** Notes that the step which expected a page has been taken or skipped. */
    public void noteStepPassed(Page page) {
        page.expected--;
        noteSpent(page, true);
    }

    /** Notes that a hint now expects a page, or no longer does. */
    public void noteHinted(Page page, boolean hinted) {
        page.hinted = hinted;
        page.expected += hinted ? 1 : -1;
        noteSpent(page, page.spent && !hinted);
    }

    /** Notes whether a page was and is in the fixed set of a plan that has a new layout, or has stopped. */
    public void noteLayout(Page page, boolean wasKept, boolean kept, boolean running) {
        page.kept += (kept ? 1 : 0) - (wasKept ? 1 : 0);
        noteSpent(page, running && (page.spent || wasKept));
    }

    /** Returns whether no transfer is using any copy of a range's first page. */
    public boolean atRest(PageRange part) {
        monitor.assertHeld();
        return Coherence.atRest(part.region.table(Page.HOST).page(part.firstPage).content);
    }

    /** Pins the copies of a range's first page for a {@linkplain Coherence#writeInPlace write in place}. */
    public List<Page> pinCopies(PageRange part) {
        monitor.assertHeld();
        return Coherence.writeInPlace(
                part.region.table(Page.HOST).page(part.firstPage).content, this::refreshGatesAndShelf);
    }

    private static Shelf shelfFor(Page page) {
        if (!page.region.usable() || page.blank) {
            return Shelf.SPENT;
        } else if (page.kept > 0) {
            return Shelf.KEPT;
        } else if (page.expected > 0) {
            boolean onlyHinted = page.hinted && page.expected == 1;
            return onlyHinted && page.onHost() && page.neverWritten() && !page.dirty() ? Shelf.EMPTY : Shelf.EXPECTED;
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

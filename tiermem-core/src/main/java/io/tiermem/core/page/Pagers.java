package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;

/** The pagers of all sides, and what concerns them together. */
public final class Pagers {
    private final Monitor monitor;
    private final Residency residency;
    private final List<Pager> pagers = new ArrayList<>();

    /** Whether something waits for pins to go. It is set before the pins are looked at, so no unpin is missed. */
    private volatile boolean watchingPins;

    public Pagers(
            Platform platform,
            Monitor monitor,
            Residency residency,
            Scratch scratch,
            Accounts accounts,
            long timeoutNanos) {
        this.monitor = monitor;
        this.residency = residency;
        var precedence = new Precedence(residency, accounts, timeoutNanos);
        List<List<TierLedger>> sides = new ArrayList<>(List.of(new ArrayList<>()));
        for (TierLedger ledger : accounts.ledgers) {
            var _ = ledger.tier() == Tier.HBM
                    ? sides.add(List.of(ledger))
                    : sides.getFirst().add(ledger);
        }
        for (List<TierLedger> ledgers : sides) {
            var placement = new Placement(pagers.size(), List.copyOf(ledgers), accounts, residency);
            pagers.add(new Pager(platform, monitor, placement, scratch, precedence, this::fail));
        }
        pagers.stream().skip(1).forEach(device -> device.drainThrough(host()));
    }

    public Pager host() {
        return pagers.getFirst();
    }

    /** Returns the host's pager, and then the devices'. */
    public List<Pager> all() {
        return Collections.unmodifiableList(pagers);
    }

    /** Says whether closing a lease must run the step. */
    public void watchPins(boolean watching) {
        watchingPins = watching;
    }

    /** Removes the pins of a lease, and tells whatever may care. It needs no lock. */
    public void unpin(int side, List<PageRange> ranges) {
        boolean due = false;
        for (int i = 0; i < ranges.size(); i++) {
            PageRange range = ranges.get(i);
            due |= range.unpin(side) && host().nominate(range);
        }
        if (due || watchingPins) {
            monitor.requestStep();
        }
    }

    /** Does the same for a range that lies in one page. */
    public void unpin(PageRange range, Page page) {
        boolean slow = page.slow;
        page.unpin(range.access != Access.READ);
        if ((slow && host().nominate(range)) || watchingPins) {
            monitor.requestStep();
        }
    }

    /** Notes that a region's bytes can no longer be trusted. */
    public void fail(RegionState region, TierMemException why) {
        region.failure = why;
        retire(region, () -> why);
    }

    /** Shuts the pages of a region that is no longer usable, and fails the requests for them. */
    void retire(RegionState region, Supplier<RuntimeException> why) {
        monitor.assertHeld();
        region.forEachPage(residency::refreshGatesAndShelf);
        pagers.forEach(pager -> pager.failRequestsFor(region, why));
    }
}

package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.budget.LeaseCounts;
import io.tiermem.core.events.Events;
import io.tiermem.core.lease.OpenLeases.Origin;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.page.Request;
import io.tiermem.core.policy.Heat;
import io.tiermem.core.prefetch.Loop;
import io.tiermem.core.prefetch.Scheduler;
import io.tiermem.core.region.Borrowers;
import io.tiermem.core.region.Limits;
import io.tiermem.core.sync.Monitor;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Pins and unpins ranges on one side, for any tenant. Call it without the lock. */
public final class Leases {
    public final int side;
    public final long timeoutNanos;
    final Pagers pagers;
    final OpenLeases open;

    private final Platform platform;
    private final Monitor monitor;
    private final Pager pager;
    private final Scheduler scheduler;
    private final Limits limits;
    private final Borrowers borrowers;
    private final Timeouts timeouts;
    private final Heat heat;
    private final boolean checked;

    /** If leases are {@code checked}, their segments of writable memory become unusable when they close. */
    public Leases(
            Platform platform,
            Monitor monitor,
            Pagers pagers,
            Pager pager,
            Scheduler scheduler,
            Limits limits,
            Borrowers borrowers,
            Timeouts timeouts,
            OpenLeases open,
            long timeoutNanos,
            boolean checked) {
        this.platform = platform;
        this.monitor = monitor;
        this.pagers = pagers;
        this.pager = pager;
        this.scheduler = scheduler;
        this.limits = limits;
        this.borrowers = borrowers;
        this.timeouts = timeouts;
        this.open = open;
        this.timeoutNanos = timeoutNanos;
        side = pager.side;
        this.checked = checked && side == Page.HOST; // A device's leases have no segments.
        heat = pager.placement.heat;
    }

    /** Pins the page of a range that lies in one, if that is resident, and counts no hit. */
    @Nullable
    Page tryPinOnlyPage(PageRange range) {
        return range.tryPinOnlyPage(side, heat);
    }

    /** Pins a range without the lock, if all of it is resident. After a failure the caller must take the lock. */
    boolean tryPin(Account account, PageRange range) {
        boolean pinned = range.tryPin(side, heat);
        if (pinned) {
            account.traffic.countHits(range.countedPages());
        }
        return pinned;
    }

    /** Pins all of some ranges without the lock, or none of them. */
    boolean tryPin(Account account, List<PageRange> ranges) {
        int pinned = 0;
        long pages = 0;
        for (; pinned < ranges.size() && ranges.get(pinned).tryPin(side, heat); pinned++) {
            pages += ranges.get(pinned).countedPages();
        }
        if (pinned == 0 || pinned < ranges.size()) {
            ranges.subList(0, pinned).forEach(range -> range.unpin(side));
            return false;
        }
        account.traffic.countHits(pages);
        return true;
    }

    /** Pins some ranges once they are resident, or throws with nothing pinned. */
    public void pin(Account account, List<PageRange> ranges, long timeoutNanos) {
        if (!tryPin(account, ranges)) {
            pinUnderLock(account, ranges, timeoutNanos, scheduler::touch);
        }
    }

    /**
     * Pins some ranges without trying for a hit first. {@code note} gets their pages, under the lock, before any is
     * moved.
     */
    void pinUnderLock(Account account, List<PageRange> ranges, long timeoutNanos, Consumer<Collection<Page>> note) {
        long start = platform.nanoTime();
        Signal signal = platform.newSignal();
        Request request = request(account, ranges, note, _ -> Monitor.afterUnlock(signal::fire));
        if (!request.ended()) {
            Events.Span stall = stall(ranges);
            if (side == Page.HOST && monitor.read(() -> crowdedOut(request))) {
                var _ = borrowers.reclaimSlabs(
                        account, () -> !crowdedOut(request), signal, start + Math.max(0, timeoutNanos));
            }
            Monitor.await(signal, Math.max(0, timeoutNanos) - (platform.nanoTime() - start));
            if (Thread.currentThread().isInterrupted()) {
                cancel(request, Timeouts::interrupted);
            } else {
                timeOut(request, timeoutNanos);
            }
            account.traffic.countStall(platform.nanoTime() - start);
            stall.end(request.failure());
        }
        RuntimeException failure = request.failure();
        if (failure instanceof TierMemException e) {
            throw new TierMemException(e.reason(), String.valueOf(e.getMessage()), e); // This has the caller's stack.
        } else if (failure != null) {
            throw failure;
        }
    }

    /** Returns whether a request can get its frames only if KV caches give some back, as after a reservation. */
    private boolean crowdedOut(Request request) {
        return limits.onlySlabsInTheWay(request.account, request.unclaimedPages());
    }

    private Events.Span stall(List<PageRange> ranges) {
        PageRange first = ranges.getFirst();
        return Events.stall(
                platform,
                new Events.Subject(first.region.account.name, first.region.name, first.offset),
                ranges.stream().mapToLong(PageRange::byteSize).sum(),
                side != Page.HOST);
    }

    /**
     * Asks for some ranges to be pinned. {@code onEnd} runs under the lock when they are, or the request has failed.
     */
    private Request request(
            Account account, List<PageRange> ranges, Consumer<Collection<Page>> note, Consumer<Request> onEnd) {
        long pages = PageRange.countPages(ranges);
        return monitor.get(() -> {
            limits.requireLeasable(pager, account, ranges, pages, "this lease");
            var request = new Request(account, side, ranges, onEnd);
            note.accept(request.pages());
            pager.submit(request);
            return request;
        });
    }

    Request request(Account account, List<PageRange> ranges, Consumer<Request> onEnd) {
        return request(account, ranges, scheduler::touch, onEnd);
    }

    void timeOut(Request request, long timeoutNanos) {
        cancel(request, () -> open.withOrigins(timeouts.explain(pager, request, timeoutNanos)));
    }

    /** Fails a request, unless it has ended. The exception is made under the lock. */
    void cancel(Request request, Supplier<RuntimeException> why) {
        if (!request.ended()) {
            monitor.run(() -> pager.cancel(request, why.get()));
        }
    }

    /**
     * Makes the lease for some ranges that are pinned, and whose guards are entered.
     *
     * @param holder the tenant that must close it, or null if the runtime holds it for itself
     */
    Lease grant(@Nullable Account holder, List<PageRange> ranges, @Nullable Runnable onClose) {
        return grant(holder, open.origin(holder), ranges, onClose);
    }

    /** Makes a lease that was asked for earlier, perhaps on another thread. */
    Lease grant(@Nullable Account holder, @Nullable Origin origin, List<PageRange> ranges, @Nullable Runnable onClose) {
        LeaseCounts counts = holder == null ? null : holder.traffic.leases;
        if (counts != null) {
            counts.add(0, 1);
        }
        Runnable closing = origin == null ? onClose : open.keep(origin, onClose);
        for (int i = 0; checked && i < ranges.size(); i++) {
            if (ranges.get(i).region.writable()) {
                return new WritableLease(this, counts, ranges, closing);
            }
        }
        return new PinLease(this, counts, ranges, closing);
    }

    /**
     * Grants a user's lease on a range that lies in one resident page, and whose guard is entered. Returns null for any
     * other. It does what {@link #tryPin} and {@link #grant} do, without their lists and loops.
     */
    @Nullable
    Lease tryGrantOnePage(LeaseCounts counts, PageRange range) {
        Page page = open.tracing ? null : tryPinOnlyPage(range);
        if (page == null) {
            return null;
        }
        counts.add(range.countedPages(), 1);
        return checked && range.region.writable()
                ? new WritableLease(this, counts, range, page)
                : new PinLease(this, counts, range, page);
    }

    CompletableFuture<Lease> leaseAsync(Account account, @Nullable Account holder, List<PageRange> ranges) {
        return AsyncLease.start(platform, this, account, holder, ranges);
    }

    void hint(PageRange range) {
        scheduler.hint(range);
        monitor.requestStep();
    }

    Plan plan(Account account, List<List<PageRange>> steps) {
        if (steps.isEmpty()) {
            throw new TierMemException(Reason.BAD_INPUT, "A plan has no steps; give it at least one");
        }
        List<PageRange> all = steps.stream().flatMap(List::stream).toList();
        long largest = steps.stream().mapToLong(PageRange::countPages).max().orElseThrow();
        Loop loop = monitor.get(() -> {
            limits.requireLeasable(pager, account, all, largest, "the plan's largest step");
            return scheduler.add(account, steps);
        });
        return new LoopPlan(monitor, this, scheduler, account, steps, loop);
    }
}

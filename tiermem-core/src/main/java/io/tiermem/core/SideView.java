package io.tiermem.core;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Side;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Slice;
import io.tiermem.core.policy.Heat;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** One side as one tenant sees it. It checks arguments, and grants hits without the lock. */
class SideView implements Side {
    final Engine engine;
    final Account account;
    final SideEngine side;
    private final Heat heat;

    SideView(Engine engine, Account account, SideEngine side) {
        this.engine = engine;
        this.account = account;
        this.side = side;
        heat = side.placement.heat;
    }

    @Override
    public final Lease lease(Range range) {
        Slice slice = slice(range);
        if (slice.guard() == null && slice.tryPin(side.number, heat)) {
            account.hits.add(slice.countedPages());
            return PinLease.of(this, List.of(slice), null);
        }
        return lease(List.of(slice), engine.options.timeoutNanos());
    }

    @Override
    public final Lease lease(List<? extends Range> ranges) {
        return lease(slices(ranges), engine.options.timeoutNanos());
    }

    @Override
    public final Lease lease(List<? extends Range> ranges, Duration timeout) {
        return lease(slices(ranges), TimeUnit.NANOSECONDS.convert(timeout));
    }

    private Lease lease(List<Slice> slices, long timeoutNanos) {
        WritableLease.enter(slices);
        try {
            pin(slices, timeoutNanos);
        } catch (RuntimeException e) {
            WritableLease.exit(slices);
            throw e;
        }
        return PinLease.of(this, slices, null);
    }

    final void pin(List<Slice> slices, long timeoutNanos) {
        if (!tryPin(slices)) {
            engine.acquire(this, slices, timeoutNanos, side.scheduler::touch);
        }
    }

    /** Pins all the ranges without the lock, or none. After a failure the caller takes the lock, which wakes waiters. */
    final boolean tryPin(List<Slice> slices) {
        int pinned = 0;
        long pages = 0;
        for (; pinned < slices.size() && slices.get(pinned).tryPin(side.number, heat); pinned++) {
            pages += slices.get(pinned).countedPages();
        }
        if (pinned == 0 || pinned < slices.size()) {
            slices.subList(0, pinned).forEach(slice -> slice.unpin(side.number));
            return false;
        }
        account.hits.add(pages);
        return true;
    }

    @Override
    public final CompletableFuture<Lease> leaseAsync(List<? extends Range> ranges) {
        try {
            return AsyncLease.start(this, slices(ranges));
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    @Override
    public final void prefetch(Range range) {
        if (range instanceof Slice slice && slice.area.account.equals(account)) {
            side.scheduler.hint(slice);
            engine.monitor.kick();
        }
    }

    @Override
    public final Plan plan(List<? extends List<? extends Range>> steps) {
        List<List<Slice>> slices = steps.stream().map(this::slices).toList();
        return engine.monitor.get(() -> new LoopPlan(this, slices));
    }

    final List<Slice> slices(List<? extends Range> ranges) {
        Slice[] slices = new Slice[ranges.size()];
        int count = 0;
        for (Range range : ranges) {
            slices[count++] = slice(range);
        }
        return List.of(slices);
    }

    final Slice slice(Range range) {
        if (range instanceof Slice slice && slice.area.account.equals(account)) {
            return slice;
        }
        throw new IllegalArgumentException(
                "The range " + range + " belongs to another runtime or tenant; lease it from the one that made it");
    }
}

package io.tiermem.core.stream;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.events.Events;
import io.tiermem.core.lease.StepLeases;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.DeviceCopies;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * A stream. Acquiring a step takes three moves: it claims places on the stage, leases the pages under them together
 * with the ranges that have no place, and waits for the copies. One deadline covers them all.
 */
final class StreamPlan implements Plan {
    /** A step's places, the ranges that it leases for them, and what ends both. */
    private record Claim(Visit visit, List<PageRange> ranges, Runnable release) {}

    private final Streams runtime;
    private final Platform platform;
    private final Monitor monitor;
    private final Account account;
    private final List<List<PageRange>> steps;
    private final Stage stage;
    private final Feeder feeder;
    private final Shares shares;
    private boolean closed;

    StreamPlan(Streams runtime, Account account, List<List<PageRange>> steps) {
        this.runtime = runtime;
        this.account = account;
        this.steps = steps;
        platform = runtime.platform();
        monitor = runtime.monitor();
        List<List<Extent>> extents = steps.stream()
                .map(step -> step.stream()
                        .filter(range -> !range.region.writable() && range.byteSize() > 0)
                        .map(Extent::of)
                        .distinct()
                        .toList())
                .toList();
        List<List<PageRange>> writable = steps.stream()
                .map(step ->
                        step.stream().filter(range -> range.region.writable()).toList())
                .toList();
        long pageSize = platform.pageSize();
        long pages = Layout.pagesFor(extents.stream().flatMap(List::stream).toList(), pageSize);
        stage = new Stage(runtime.regions(), account, runtime.copies(), pages, pageSize);
        feeder = new Feeder(stage, extents, DeviceCopies.BATCH_PAGES * pageSize);
        shares = monitor.get(() -> {
            stage.region.requireUsable(); // The tenant may have closed meanwhile.
            return new Shares(runtime, account, stage, extents, writable);
        });
    }

    @Override
    public int steps() {
        return steps.size();
    }

    @Override
    public Lease acquire(int step) {
        List<PageRange> asked = steps.get(step);
        long start = platform.nanoTime();
        Claim claim = monitor.get(() -> claim(step, asked));
        Lease lease = pin(claim, asked);
        try {
            awaitCopies(claim.visit, asked, runtime.leases().timeoutNanos - (platform.nanoTime() - start));
            return lease;
        } catch (RuntimeException e) {
            lease.close();
            throw e;
        }
    }

    private Claim claim(int step, List<PageRange> asked) {
        requireUsable(asked);
        Runnable endStep = shares.take(step);
        Layout changed = shares.layOut();
        if (changed != null) {
            feeder.follow(changed);
        }
        Visit visit = feeder.take(step);
        List<PageRange> ranges = new ArrayList<>();
        for (PageRange range : asked) {
            Long position = visit.positions.get(Extent.of(range));
            ranges.add(position == null ? range : stage.range(position, range.byteSize()));
        }
        // Padding can make a step larger on the stage than at its stable addresses.
        if (PageRange.countPages(ranges) > account.limit(runtime.pager().placement.ledgers)) {
            feeder.release(visit);
            return new Claim(new Visit(step, 0, Map.of(), 1), asked, () -> monitor.run(endStep));
        }
        return new Claim(
                visit,
                ranges,
                () -> monitor.run(() -> {
                    endStep.run();
                    feeder.release(visit);
                }));
    }

    private Lease pin(Claim claim, List<PageRange> asked) {
        try {
            return StepLeases.take(runtime.leases(), account, claim.ranges, claim.release);
        } catch (IllegalStateException e) {
            monitor.run(() -> requireUsable(asked)); // The caller knows the stream, but not its stage.
            throw e;
        }
    }

    private void requireUsable(List<PageRange> asked) {
        if (closed) {
            throw new IllegalStateException("The stream is closed");
        }
        runtime.limits().requireLeasable(runtime.pager(), account, asked, 0, "this step");
    }

    private void awaitCopies(Visit visit, List<PageRange> asked, long nanos) {
        Signal signal = platform.newSignal();
        if (monitor.get(() -> startCopies(visit, signal))) {
            return;
        }
        long start = platform.nanoTime();
        PageRange first = asked.getFirst();
        var subject = new Events.Subject(account.name, first.region.name, first.offset);
        Events.Span stall = Events.stall(
                platform, subject, asked.stream().mapToLong(PageRange::byteSize).sum(), true);
        Monitor.await(signal, nanos);
        account.traffic.countStall(platform.nanoTime() - start);
        try {
            monitor.run(() -> requireArrived(visit, asked));
            stall.end(null);
        } catch (RuntimeException e) {
            stall.end(e);
            throw e;
        }
    }

    /** Counts the step's hits and misses, and returns whether all its bytes are there already. */
    private boolean startCopies(Visit visit, Signal signal) {
        feeder.complete(visit, signal);
        long missing = pages(visit.pending);
        account.traffic.countMisses(missing);
        account.traffic.countHits(pages(visit.chunks()) - missing);
        feeder.feed();
        return missing == 0;
    }

    private long pages(Collection<Chunk> chunks) {
        return Math.ceilDiv(
                chunks.stream().mapToLong(chunk -> chunk.bytes().byteSize()).sum(), platform.pageSize());
    }

    private void requireArrived(Visit visit, List<PageRange> asked) {
        requireUsable(asked);
        if (visit.failure instanceof TierMemException e) {
            throw new TierMemException(e.reason(), String.valueOf(e.getMessage()), e); // This has the caller's stack.
        } else if (visit.failure != null) {
            throw visit.failure;
        } else if (!visit.pending.isEmpty()) {
            throw Thread.currentThread().isInterrupted()
                    ? new TierMemException(
                            Reason.CANCELLED,
                            "The thread was interrupted while it waited for a lease",
                            new InterruptedException())
                    : new TierMemException(
                            Reason.TIMEOUT,
                            "Step " + visit.step + " of a stream timed out after "
                                    + TimeUnit.NANOSECONDS.toMillis(runtime.leases().timeoutNanos)
                                    + " ms: it has room in "
                                    + runtime.limits().describe(runtime.pager(), account)
                                    + " but a transfer has not delivered; check the drive or device, or allow more time");
        }
    }

    @Override
    public void close() {
        monitor.run(() -> {
            if (!closed) {
                closed = true;
                feeder.follow(null);
                feeder.fail(new IllegalStateException("The stream is closed"));
                shares.close();
            }
        });
        runtime.regions().close(stage.region, true);
    }
}

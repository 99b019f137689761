package io.tiermem.core.kv;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.memory.Loads;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Slabs;
import io.tiermem.core.kv.memory.Waits;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.sync.WaitQueue;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The sequences that wait for frames. Whoever frees frames gives them to the waiters, and wakes only those.
 *
 * <p>While a request waits, smaller ones may overtake it. Once it has waited for the cache's deadline, new requests
 * queue behind it. A sequence that already holds frames never has to, since the earlier request may be waiting for
 * those. One that lacks only HBM holds up only those for the same device. Prefetches that have not started are called
 * off for any waiter that lacks frames on the host.
 */
final class AdmissionQueue {
    /** How often the waiters are tried again. Nothing tells the cache when its owner's budget gains room. */
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** One request. Its attempt takes all the frames that it needs, or none. */
    private record Waiter(
            long number,
            long arrivedAt,
            int blocks,
            @Nullable DeviceFrames hbm,
            BooleanSupplier attempt,
            Runnable wake) {
        boolean lacksHostFrames() {
            return hbm == null || hbm.lackedHostFrames();
        }

        /** Returns whether a later request would take what this one waits for. */
        boolean competesWith(Waiter later) {
            return lacksHostFrames() || (hbm != null && later.hbm != null && later.hbm.room.side() == hbm.room.side());
        }
    }

    private final Platform platform;
    private final Monitor monitor;
    private final Waits waits;
    private final Keys keys;
    private final Slabs slabs;
    private final Memory memory;
    private final Loads loads;
    private final @Nullable WriteWaits writeWaits;
    private final long patienceNanos;
    /** Requests of callers that may already hold frames, as for a fork. */
    private final WaitQueue<Waiter> growing;
    /** Requests for new sequences. */
    private final WaitQueue<Waiter> opening;

    private final Alarm retry;
    private long arrivals;

    /** The count of {@link Memory#openings} when the queue was last tried, or -1 to have it tried again. */
    private long triedAt = -1;

    private boolean servedSinceStep;
    private boolean servedSinceRetry;
    private volatile boolean closed;

    @SuppressWarnings("NullAway") // The alarm rings only after the constructor.
    AdmissionQueue(
            Platform platform,
            Monitor monitor,
            Waits waits,
            Keys keys,
            Slabs slabs,
            Memory memory,
            Loads loads,
            @Nullable WriteWaits writeWaits) {
        this.platform = platform;
        this.monitor = monitor;
        this.waits = waits;
        this.keys = keys;
        this.slabs = slabs;
        this.memory = memory;
        this.loads = loads;
        this.writeWaits = writeWaits;
        patienceNanos = Math.min(waits.deadlineNanos, waits.timeoutNanos / 2);
        growing = new WaitQueue<>(monitor, Waiter::number);
        opening = new WaitQueue<>(monitor, Waiter::number);
        retry = monitor.alarm(this::retry);
    }

    boolean closed() {
        return closed;
    }

    void requireOpen() {
        if (closed) {
            throw new IllegalStateException("The KV cache is closed");
        }
    }

    void requireFits(int blocks, @Nullable DeviceFrames hbm) {
        if (blocks > memory.capacity) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "A sequence of " + describe(blocks) + " cannot fit in a KV cache whose memory holds "
                            + describe(memory.capacity) + "; raise its memory, or lower the sequence's length");
        } else if (hbm != null) {
            hbm.requireFits(blocks, "A sequence of " + (long) blocks * keys.blockTokens() + " tokens");
        }
    }

    private String describe(long blocks) {
        return blocks * keys.blockTokens() + " tokens (" + Sizes.format(blocks * keys.blockBytes()) + ")";
    }

    /**
     * Waits until an attempt succeeds, or throws. Call it without the lock.
     *
     * @param blocks how many frames the sequence is to have
     * @param hbm the sequence's reservation on a device, if it has one
     * @param isNew false if the caller may already hold frames
     */
    void await(int blocks, @Nullable DeviceFrames hbm, boolean isNew, BooleanSupplier attempt) {
        WaitQueue<Waiter> queue = isNew ? opening : growing;
        var waiter = new AtomicReference<Waiter>();
        boolean admitted = false;
        try {
            admitted = waits.awaitEvent(
                    wake -> {
                        requireOpen();
                        var arrival = new Waiter(arrivals++, platform.nanoTime(), blocks, hbm, attempt, wake);
                        waiter.set(arrival);
                        arrive(queue, arrival);
                    },
                    waits.timeoutNanos);
        } finally {
            Waiter own = waiter.get();
            if (!admitted && own != null) {
                admitted = monitor.get(() -> {
                    triedAt = -1; // Those behind it may go now.
                    return !queue.remove(own);
                });
            }
        }
        requireOpen();
        if (!admitted) {
            throw monitor.read(() -> timedOut(hbm));
        }
    }

    private void arrive(WaitQueue<Waiter> queue, Waiter waiter) {
        if (isEmpty()) {
            slabs.forgetRefusal();
        }
        serve();
        if (!(queue.equals(opening) ? tryNew(waiter) : tryServe(waiter))) {
            queue.add(waiter);
            if (!retry.isSet()) {
                retry.set(RETRY_NANOS);
            }
        }
    }

    /** Has the next step try the queue, as HBM can become free while every frame stays in use on the host. */
    void noteFreedHbm() {
        triedAt = -1;
    }

    /** Returns whether frames may be taken without queueing, which is while it is open and nobody waits. */
    boolean mayOvertake() {
        return !closed && isEmpty();
    }

    private boolean isEmpty() {
        return growing.isEmpty() && opening.isEmpty();
    }

    void step() {
        serve();
        if (writeWaits != null) {
            writeWaits.update(!isEmpty() && !slabs.growing(), servedSinceStep);
        }
        servedSinceStep = false;
    }

    /**
     * Tries the front of each queue. An attempt walks a whole chain, so this does nothing unless memory has changed.
     */
    private void serve() {
        while (!isEmpty() && triedAt != memory.openings()) {
            triedAt = memory.openings();
            growing.serveFront(this::tryServe);
            opening.serveFront(this::tryNew);
        }
    }

    private void retry() {
        if (isEmpty()) {
            return;
        }
        slabs.forgetRefusal();
        triedAt = -1;
        if (!servedSinceRetry) {
            growing.serveAll(this::tryServe);
            opening.serveAll(this::tryNew);
        }
        servedSinceRetry = false;
        retry.set(RETRY_NANOS);
    }

    private boolean tryNew(Waiter waiter) {
        return !behindOverdue(growing, waiter) && !behindOverdue(opening, waiter) && tryServe(waiter);
    }

    /**
     * Returns whether an earlier request in a queue has waited too long to be overtaken. One that is larger than all
     * the memory which the cache could borrow holds nobody up.
     */
    private boolean behindOverdue(WaitQueue<Waiter> queue, Waiter waiter) {
        Waiter first = queue.first();
        if (first == null || first.number >= waiter.number) {
            return false;
        }
        long overdueBefore = platform.nanoTime() - patienceNanos;
        return first.arrivedAt - overdueBefore <= 0
                && queue.front()
                        .anyMatch(earlier -> earlier.number < waiter.number
                                && earlier.arrivedAt - overdueBefore <= 0
                                && earlier.competesWith(waiter)
                                && earlier.blocks <= slabs.count());
    }

    private boolean tryServe(Waiter waiter) {
        boolean served = waiter.attempt.getAsBoolean();
        if (!served && !slabs.growing() && waiter.lacksHostFrames()) {
            long before = memory.openings();
            loads.abandonHints();
            served = memory.openings() != before && waiter.attempt.getAsBoolean();
        }
        if (served) {
            servedSinceStep = true;
            servedSinceRetry = true;
            waiter.wake.run();
        }
        return served;
    }

    /** Refuses all further requests, and wakes those that wait. */
    void close() {
        closed = true;
        retry.clear();
        for (WaitQueue<Waiter> queue : List.of(growing, opening)) {
            queue.serveAll(waiter -> {
                waiter.wake.run();
                return true;
            });
        }
    }

    private TierMemException timedOut(@Nullable DeviceFrames hbm) {
        int others = growing.size() + opening.size();
        String cause = hbm != null && !hbm.lackedHostFrames()
                ? hbm.room.describeShortage()
                : "other sequences, leases and transfers pin " + describe(memory.pinned()) + " of its "
                        + describe(slabs.count()) + "; close some, or raise "
                        + (slabs.count() < memory.capacity ? "the budget that it borrows from" : "its memory");
        return new TierMemException(
                Reason.TIMEOUT,
                "The KV cache had no room for " + TimeUnit.NANOSECONDS.toMillis(waits.timeoutNanos)
                        + " ms: the request waited in the queue" + (others > 0 ? " with " + others + " more" : "")
                        + ", as " + cause);
    }
}

package io.tiermem.core.kv;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.policy.Policy;
import java.util.function.IntFunction;

import io.tiermem.api.Lease;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.events.Events;
import io.tiermem.core.migration.Monitor;
import io.tiermem.core.migration.Watches;
import io.tiermem.core.page.Access;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Wires the parts of a cache together.
 *
 * <p>One {@link Monitor} guards all their books. After each change it runs a step that starts transfers and wakes
 * waiters. Transfers run outside it and hold a reference to their frame, and a lease on it, until they really end. The
 * lock may be held while the runtime's is taken, and never the other way round.
 */
final class Parts {
    /** What a transfer does, outside the lock. */
    interface Work {
        CompletableFuture<Boolean> start(List<MemorySegment> frames);
    }

    /** The end of a transfer, told under the lock. */
    interface Ending {
        void accept(boolean done, @Nullable Throwable failure);
    }

    final Host host;
    final Platform platform;
    final Keys keys;
    final long deadlineNanos;
    final Monitor monitor;
    final Memory memory;
    final Catalog catalog;
    final Loads loads = new Loads(this);
    final Line line = new Line(this);
    final Counters counters = new Counters();

    /** The sequences that are open or being opened. */
    final Set<Sequence> sequences = new LinkedHashSet<>();

    @Nullable
    Disk disk;

    @Nullable
    PoolLink pool;

    boolean closed;

    private final Watches watches = new Watches();

    Parts(Host host, Keys keys, Frames frames, long deadlineNanos, long lifetimeMillis, IntFunction<Policy<BlockKey>> policies) {
        this.host = host;
        this.keys = keys;
        this.deadlineNanos = deadlineNanos;
        platform = host.platform();
        monitor = new Monitor(this::step, this::soon);
        catalog = new Catalog(this, lifetimeMillis);
        memory = new Memory(frames, policies.apply(frames.capacity), catalog::leftMemory);
    }

    private void step() {
        do {
            loads.step();
            if (disk != null) {
                disk.step();
            }
            if (pool != null) {
                pool.step();
            }
        } while (watches.fire());
    }

    void soon(Runnable action) {
        var _ = platform.after(0, action);
    }

    void requireOpen() {
        if (closed) {
            throw new IllegalStateException("The KV cache is closed");
        }
    }

    /** Waits for a condition that is tested under the lock until it first holds, and returns whether it did. */
    boolean await(BooleanSupplier condition, long nanos) {
        boolean met = watches.await(monitor, Events.kvSignal(platform), condition, nanos);
        if (!met && Thread.currentThread().isInterrupted()) {
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it waited for the KV cache");
        }
        return met;
    }

    /** Waits for a condition, until some count has stood still for a while. */
    boolean awaitProgress(BooleanSupplier condition, Supplier<Long> progress, long nanos) {
        for (long before = -1, now; (now = monitor.get(progress)) > before; before = now) {
            if (await(condition, nanos)) {
                return true;
            }
        }
        return false;
    }

    /** Starts work on the bytes of some frames, under a lease on the host. Needs the lock. */
    void transfer(List<Frame> frames, Access access, Executor thread, Work work, Ending ending) {
        frames.forEach(memory::retain);
        var _ = host.side()
                .leaseAsync(frames.stream().map(frame -> frame.range(access)).toList())
                .whenComplete((lease, refusal) -> {
                    if (refusal != null) {
                        soon(() -> end(frames, ending, false, refusal));
                    } else {
                        thread.execute(() -> run(frames, lease, work, ending));
                    }
                });
    }

    private void run(List<Frame> frames, Lease lease, Work work, Ending ending) {
        var _ = CompletableFuture.completedFuture(frames)
                .thenCompose(
                        leased -> work.start(leased.stream().map(Frame::bytes).toList()))
                .whenComplete((done, failure) -> {
                    lease.close();
                    end(frames, ending, failure == null && done, failure);
                });
    }

    private void end(List<Frame> frames, Ending ending, boolean done, @Nullable Throwable failure) {
        monitor.run(() -> {
            ending.accept(done, cause(failure));
            frames.forEach(memory::release);
        });
    }

    static @Nullable Throwable cause(@Nullable Throwable failure) {
        return failure instanceof CompletionException wrapper ? wrapper.getCause() : failure;
    }
}

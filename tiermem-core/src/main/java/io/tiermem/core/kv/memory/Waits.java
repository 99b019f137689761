package io.tiermem.core.kv.memory;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.events.Events;
import io.tiermem.core.sync.Monitor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** The waits of a cache's callers. They end early on an interrupt, and Flight Recorder shows them as stalls. */
public final class Waits {
    /** How long a request waits for blocks from the folder or the pool. */
    public final long deadlineNanos;

    /** How long anything else is waited for. */
    public final long timeoutNanos;

    private final Platform platform;
    private final Monitor monitor;

    public Waits(Platform platform, Monitor monitor, long deadlineNanos, long timeoutNanos) {
        this.platform = platform;
        this.monitor = monitor;
        this.deadlineNanos = deadlineNanos;
        this.timeoutNanos = timeoutNanos;
    }

    /**
     * Waits for one event. Unlike a condition, it is not tested again at each change.
     *
     * @param subscribe runs under the lock, and is given what to run when the event has happened
     * @return whether it happened in time
     */
    public boolean awaitEvent(Consumer<Runnable> subscribe, long nanos) {
        Signal signal = Events.kvSignal(platform);
        var happened = new AtomicBoolean();
        monitor.run(() -> subscribe.accept(() -> {
            happened.set(true);
            Monitor.afterUnlock(signal::fire);
        }));
        if (!happened.get()) {
            Monitor.await(signal, nanos);
        }
        return unlessInterrupted(happened.get());
    }

    /** Waits for a condition that is tested under the lock after every change, and returns whether it held. */
    public boolean await(BooleanSupplier condition, long nanos) {
        return unlessInterrupted(monitor.await(Events.kvSignal(platform), condition, nanos));
    }

    /** Waits for a condition, and gives up once the {@code progress} count has not risen for {@code nanos}. */
    public boolean awaitProgress(BooleanSupplier condition, Supplier<Long> progress, long nanos) {
        for (long before = -1, now = monitor.read(progress); now > before; now = monitor.read(progress)) {
            if (await(condition, nanos)) {
                return true;
            }
            before = now;
        }
        return false;
    }

    private static boolean unlessInterrupted(boolean met) {
        if (!met && Thread.currentThread().isInterrupted()) {
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it waited for the KV cache");
        }
        return met;
    }
}

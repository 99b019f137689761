package io.tiermem.core.sync;

import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * A lock, and a step that runs under it after every change. The step only updates state and decides what is to be done.
 * Whatever needs a system call, such as starting a job or waking a thread, goes through {@link #afterUnlock}.
 *
 * <p>A thread that must not wait calls {@link #requestStep}, which runs the step if the lock is free and otherwise
 * leaves it to the holder. No thread runs more than two steps in a row; a further one goes to a new thread.
 */
public final class Monitor {
    private static final int MOST_STEPS_IN_A_ROW = 2;
    private static final ThreadLocal<Holder> HOLDER = ThreadLocal.withInitial(Holder::new);

    /** How many locks one thread holds, of any monitor, and what it has put off until it holds none. */
    private static final class Holder {
        int locks;
        final Queue<Runnable> deferred = new ArrayDeque<>();
        private boolean running;

        /** An action often takes a lock and puts off another action. The outermost call runs that one too. */
        void runDeferred() {
            if (locks > 0 || running || deferred.isEmpty()) {
                return;
            }
            running = true;
            try {
                Failures.drain(deferred, Runnable::run);
            } finally {
                running = false;
            }
        }
    }

    private record Watch(BooleanSupplier condition, Signal signal) {}

    private final ReentrantLock lock = new ReentrantLock();
    private final Platform platform;
    private final Runnable step;
    private final List<Watch> watches = new ArrayList<>();
    private final AtomicBoolean passedOn = new AtomicBoolean();
    private volatile boolean stepDue;

    public Monitor(Platform platform, Runnable step) {
        this.platform = platform;
        this.step = step;
    }

    /**
     * Runs an action once this thread holds no monitor, which may be at once. Such actions run one after another and
     * never nested, so an action must not wait for anything that a monitor's step would start.
     */
    public static void afterUnlock(Runnable action) {
        Holder holder = HOLDER.get();
        holder.deferred.add(action);
        holder.runDeferred();
    }

    public static boolean anyHeld() {
        return HOLDER.get().locks > 0;
    }

    public void assertHeld() {
        if (!lock.isHeldByCurrentThread()) {
            throw new AssertionError("This method needs the lock");
        }
    }

    /** Makes a change under the lock. The step follows. */
    public void run(Runnable change) {
        var _ = get(() -> {
            change.run();
            return true;
        });
    }

    /** Makes a change under the lock and returns its result. The step follows. */
    public <T> T get(Supplier<T> change) {
        return read(() -> {
            stepDue = true;
            return change.get();
        });
    }

    /**
     * Runs code under the lock and returns its result. No step is asked for, so the code must not make work for one.
     */
    public <T> T read(Supplier<T> query) {
        Holder holder = HOLDER.get();
        lock.lock();
        holder.locks++;
        try {
            return query.get();
        } finally {
            holder.locks--;
            lock.unlock();
            catchUp(holder);
        }
    }

    /** Has the step run soon, without waiting for the lock. */
    public void requestStep() {
        stepDue = true;
        catchUp(HOLDER.get());
    }

    private void catchUp(Holder holder) {
        try {
            for (int steps = 0; stepDue && !lock.isHeldByCurrentThread(); steps++) {
                if (steps == MOST_STEPS_IN_A_ROW) {
                    passOn(holder);
                    return;
                } else if (!tryStep(holder)) {
                    return;
                }
            }
        } finally {
            holder.runDeferred();
        }
    }

    private boolean tryStep(Holder holder) {
        if (!lock.tryLock()) {
            return false;
        }
        holder.locks++;
        try {
            stepDue = false;
            do {
                step.run();
            } while (!watches.isEmpty() && watches.removeIf(Monitor::wakeIfMet));
            return true;
        } finally {
            holder.locks--;
            lock.unlock();
        }
    }

    private void passOn(Holder holder) {
        if (passedOn.compareAndSet(false, true)) {
            holder.deferred.add(() -> platform.after(0, () -> {
                passedOn.set(false);
                requestStep();
            }));
        }
    }

    /**
     * Waits until a condition has held once, the time has passed or the thread is interrupted, and returns whether it
     * held. The condition runs under the lock after every change, so this is for rare waits, such as a flush. Requests
     * wait in a {@link WaitQueue}.
     */
    public boolean await(Signal signal, BooleanSupplier condition, long nanos) {
        var watch = new Watch(condition, signal);
        if (get(() -> condition.getAsBoolean() || !watches.add(watch))) {
            return true;
        }
        await(signal, nanos);
        return get(() -> !watches.remove(watch));
    }

    /** Waits for a signal, up to a time or an interrupt. An interrupted thread keeps its flag. */
    public static void await(Signal signal, long nanos) {
        try {
            signal.await(Math.max(0, nanos));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private static boolean wakeIfMet(Watch watch) {
        boolean met = watch.condition.getAsBoolean();
        if (met) {
            afterUnlock(watch.signal::fire);
        }
        return met;
    }

    /** Returns an alarm whose action runs under this lock. */
    public Alarm alarm(Runnable action) {
        return new Alarm(this, platform, action);
    }
}

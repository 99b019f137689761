package io.tiermem.sim;

import io.tiermem.api.spi.Signal;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The kernels of one GPU, which run in order. A failure drops the rest, until someone has waited for it. */
final class KernelQueue {
    private record Kernel(long nanos, Runnable code) {}

    private final Clock clock;
    private final Deque<Kernel> queue = new ArrayDeque<>();
    private final List<Signal> waiters = new ArrayList<>();
    private @Nullable Throwable failure;

    KernelQueue(Clock clock) {
        this.clock = clock;
    }

    synchronized void launch(long nanos, Runnable code) {
        if (failure == null) {
            queue.add(new Kernel(nanos, code));
            if (queue.size() == 1) {
                start(queue.element());
            }
        }
    }

    private void start(Kernel kernel) {
        clock.after(kernel.nanos, () -> clock.execute(() -> ended(attempt(kernel.code))));
    }

    private static @Nullable Throwable attempt(Runnable code) {
        try {
            code.run();
            return null;
        } catch (RuntimeException | Error e) {
            return e;
        }
    }

    private synchronized void ended(@Nullable Throwable thrown) {
        queue.remove();
        if (thrown != null) {
            failure = thrown;
            queue.clear();
        }
        if (queue.isEmpty()) {
            waiters.forEach(Signal::fire);
            waiters.clear();
        } else {
            start(queue.element());
        }
    }

    /** Returns a signal that fires once no kernel is left. */
    synchronized Signal idle() {
        Signal signal = clock.newSignal();
        if (queue.isEmpty()) {
            signal.fire();
        } else {
            waiters.add(signal);
        }
        return signal;
    }

    /** Throws what a kernel threw, once. */
    synchronized void rethrow() {
        Throwable thrown = failure;
        failure = null;
        if (thrown instanceof Error error) {
            throw error;
        } else if (thrown instanceof RuntimeException exception) {
            throw exception;
        }
    }
}

package io.tiermem.sim;

import io.tiermem.api.spi.Signal;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A clock that jumps from event to event, on the thread that waits. */
final class VirtualClock extends Clock {
    /** Held while events run, so that a second thread cannot skip past one that the first has begun. */
    private final Object driver = new Object();

    @Override
    long now() {
        return eventTime;
    }

    @Override
    void execute(Runnable work) {
        work.run();
    }

    @Override
    Signal newSignal() {
        return new Signal() {
            private volatile boolean fired;

            @Override
            public void fire() {
                fired = true;
            }

            @Override
            public void await(long timeoutNanos) throws InterruptedException {
                if (Thread.interrupted()) {
                    throw new InterruptedException();
                }
                run(timeoutNanos, () -> fired);
            }
        };
    }

    /** Runs events until the condition holds or the time has passed. */
    private void run(long nanos, BooleanSupplier done) {
        synchronized (driver) {
            long end = now() + Math.min(nanos, FOREVER);
            while (!done.getAsBoolean()) {
                Event event = next(end);
                if (event == null) {
                    return;
                }
                event.action().run();
            }
        }
    }

    private synchronized @Nullable Event next(long end) {
        Event event = !events.isEmpty() && events.first().time() <= end ? events.pollFirst() : null;
        eventTime = Math.max(now(), event == null ? end : event.time());
        return event;
    }
}

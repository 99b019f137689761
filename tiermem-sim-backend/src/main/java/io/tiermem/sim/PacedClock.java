package io.tiermem.sim;

import static java.util.concurrent.TimeUnit.NANOSECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.tiermem.api.spi.Signal;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A clock that runs each event when the wall clock reaches it. Its threads end by themselves once it is idle. */
final class PacedClock extends Clock {
    private final long start = System.nanoTime();
    private final Executor threads = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            1,
            SECONDS,
            new SynchronousQueue<>(),
            Thread.ofPlatform().daemon().name("tiermem-emulator-", 0).factory());
    private boolean pacing;
    private @Nullable Thread pacer;

    @Override
    long now() {
        return System.nanoTime() - start;
    }

    @Override
    synchronized Event at(long time, Runnable action) {
        Event event = super.at(time, action);
        if (!pacing) {
            pacing = true;
            threads.execute(this::pace);
        } else if (pacer != null) {
            LockSupport.unpark(pacer);
        }
        return event;
    }

    private void pace() {
        while (true) {
            Event first;
            long early;
            synchronized (this) {
                if (events.isEmpty()) {
                    pacing = false;
                    pacer = null;
                    return;
                }
                pacer = Thread.currentThread();
                first = events.first();
                early = first.time() - now();
                if (early <= 0) {
                    events.remove(first);
                    eventTime = first.time();
                }
            }
            if (early <= 0) {
                first.action().run();
            } else {
                LockSupport.parkNanos(Math.min(early, SECONDS.toNanos(1))); // The event may be called off meanwhile.
            }
        }
    }

    @Override
    void execute(Runnable work) {
        threads.execute(work);
    }

    @Override
    Signal newSignal() {
        var fired = new CountDownLatch(1);
        return new Signal() {
            @Override
            public void fire() {
                fired.countDown();
            }

            @Override
            public void await(long timeoutNanos) throws InterruptedException {
                var _ = fired.await(timeoutNanos, NANOSECONDS);
            }
        };
    }
}

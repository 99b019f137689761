package io.tiermem.cli.report;

import io.tiermem.api.Stats;
import io.tiermem.planner.Timeline;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Fills a timeline from a thread of its own. The timeline may be read once this has closed. */
public final class Sampler implements AutoCloseable {
    private static final long SHORTEST_PAUSE = TimeUnit.MILLISECONDS.toNanos(2);

    /** A sample holds the runtime's lock, for longer the more pages there are. The pause is this many times that. */
    private static final int PAUSE_FACTOR = 50;

    private final Timeline timeline;
    private final Supplier<Stats> source;
    private final Thread thread;
    private volatile boolean closed;

    public Sampler(Timeline timeline, Supplier<Stats> source) {
        this.timeline = timeline;
        this.source = source;
        sample();
        thread = Thread.ofPlatform().name("tiermem-report").daemon().start(this::run);
    }

    private void run() {
        // The cheapest sample so far, since a busy machine makes any one of them look dear.
        for (long cost = Long.MAX_VALUE; !closed; ) {
            long start = System.nanoTime();
            sample();
            cost = Math.min(cost, System.nanoTime() - start);
            LockSupport.parkNanos(Math.max(SHORTEST_PAUSE, PAUSE_FACTOR * cost));
        }
    }

    private synchronized void sample() {
        if (!closed) {
            Stats stats = source.get();
            timeline.add(System.nanoTime(), stats);
        }
    }

    @Override
    public synchronized void close() {
        sample();
        closed = true;
        LockSupport.unpark(thread);
    }
}

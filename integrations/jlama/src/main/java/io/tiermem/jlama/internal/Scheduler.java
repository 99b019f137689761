package io.tiermem.jlama.internal;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.RequestQueue;
import io.tiermem.jlama.internal.Footprint.Need;
import io.tiermem.jlama.internal.RunningMemory.Share;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Runs one model's requests. A queued one gets a thread of its own once there is memory for it, or its turn. */
final class Scheduler implements AutoCloseable {
    /** An answer may keep others waiting for memory for this many tokens. */
    private static final int LEAST_TURN = 64;

    final RequestQueue queue;
    private final Supplier<Sequence> sequences;
    private final Footprint footprint;
    private final RunningMemory memory;
    private final @Nullable ModelCache cache;
    private final Set<Thread> threads = new HashSet<>();

    Scheduler(
            ModelFolder folder,
            Supplier<Sequence> sequences,
            Footprint footprint,
            RunningMemory memory,
            @Nullable ModelCache cache) {
        this.sequences = sequences;
        this.footprint = footprint;
        this.memory = memory;
        this.cache = cache;
        queue = new RequestQueue(new Prompts(folder), folder.config()::contextLength, this::queued);
    }

    private void queued(Job job) {
        if (cache != null) {
            cache.prefetch(job.audience(), job.tokens(0, job.promptLength()));
        }
        startWaiting();
    }

    /** Starts the waiting requests for which there is room. */
    synchronized void startWaiting() {
        for (Job job = takeNext(); job != null; job = takeNext()) {
            start(job, memory.join(needOf(job), true));
        }
    }

    private @Nullable Job takeNext() {
        return queue.start(job -> memory.admits(needOf(job)));
    }

    private Need needOf(Job job) {
        return footprint.toStart(job.length());
    }

    /** A long conversation gets a longer turn, since after parking it may have to be computed again. */
    private static int endOfTurn(Job job) {
        return job.length() + Math.max(LEAST_TURN, job.length() / 4);
    }

    /** What a token frees, or a cancellation at the front of the queue, may let another request start. */
    private synchronized void afterToken(Job job, Share share, AtomicInteger turnEnd) {
        startWaiting();
        if (job.wantsMore() && job.length() >= turnEnd.get() && giveWay(share)) {
            turnEnd.set(endOfTurn(job));
        }
    }

    /** Lets one request that waits for memory go before a running one, and returns whether there was any. */
    private boolean giveWay(Share share) {
        Job next = queue.start(_ -> true);
        if (next == null) {
            return share.giveWayToParked();
        }
        start(next, share.giveWayTo(needOf(next)));
        return true;
    }

    private void start(Job job, Share share) {
        try {
            threads.add(
                    Thread.ofPlatform().name("tiermem-jlama-request").daemon().start(() -> serve(job, share)));
        } catch (OutOfMemoryError e) {
            share.close();
            job.fail(e);
        }
    }

    private void serve(Job job, Share share) {
        try {
            try (share) {
                var turnEnd = new AtomicInteger(endOfTurn(job));
                var sampler = new Sampler(job.request(), job.seed());
                var call = new QueuedCall(job, sampler, () -> afterToken(job, share, turnEnd));
                var continuation = new Continuation(call, share, footprint, cache);
                while (job.wantsMore() && runOnce(continuation)) {
                    queue.countParked();
                    share.park(needOf(job), job::wantsMore);
                    turnEnd.set(endOfTurn(job));
                }
            } finally {
                flushSoon();
            }
            job.finish();
        } catch (Throwable e) {
            job.fail(e);
        } finally {
            synchronized (this) {
                threads.remove(Thread.currentThread());
                startWaiting();
            }
        }
    }

    /** Runs a call on this thread, at once. */
    void run(DirectCall call) {
        try (Share share = memory.join(Need.NOTHING, false)) {
            var _ = runOnce(new Continuation(call, share, footprint, cache));
        } finally {
            flushSoon();
            startWaiting();
        }
    }

    private boolean runOnce(Continuation continuation) {
        try (Sequence sequence = sequences.get()) {
            return continuation.run(sequence);
        }
    }

    private void flushSoon() {
        if (cache != null) {
            cache.flushSoon();
        }
    }

    /** Cancels the queued requests, and waits until they have saved what they computed. */
    @Override
    public void close() {
        queue.close();
        List<Thread> running;
        synchronized (this) {
            running = List.copyOf(threads);
        }
        running.forEach(Uninterruptibles::joinUninterruptibly);
    }
}

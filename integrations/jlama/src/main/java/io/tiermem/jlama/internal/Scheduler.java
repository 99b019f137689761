package io.tiermem.jlama.internal;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.RequestQueue;
import io.tiermem.jlama.internal.Footprint.Need;
import io.tiermem.jlama.internal.RunningMemory.Share;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Runs one model's requests. A queued one gets a thread of its own once there is memory for it. */
final class Scheduler implements AutoCloseable {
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
            start(job);
        }
    }

    private @Nullable Job takeNext() {
        return queue.start(job -> memory.admits(needOf(job)));
    }

    private Need needOf(Job job) {
        return footprint.toStart(job.length());
    }

    private void start(Job job) {
        Share share = memory.join(needOf(job), true);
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
                // What a token frees, or a cancellation at the front of the queue, may let another request start.
                var call = new QueuedCall(job, new Sampler(job.request(), job.seed()), this::startWaiting);
                var continuation = new Continuation(call, share, footprint, cache);
                while (job.wantsMore() && runOnce(continuation)) {
                    queue.countParked();
                    share.park(needOf(job), job::wantsMore);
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

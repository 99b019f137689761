package io.tiermem.inference.internal;

import io.tiermem.api.KvCache;
import io.tiermem.api.TierMemException;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** Flushes a cache in the background. One flush runs at a time, and one more serves all requests made meanwhile. */
final class Flusher implements AutoCloseable {
    private final KvCache cache;
    private final RareWarning warning = new RareWarning("Some conversations may not survive a restart");
    private final ThreadPoolExecutor executor = new ThreadPoolExecutor(
            1,
            1,
            0,
            TimeUnit.SECONDS,
            new ArrayBlockingQueue<>(1),
            work -> Threads.daemon("tiermem-kv-flush", work),
            new ThreadPoolExecutor.DiscardPolicy());

    Flusher(KvCache cache) {
        this.cache = cache;
    }

    void soon() {
        executor.execute(this::now);
    }

    private void now() {
        try {
            cache.flush();
        } catch (TierMemException | IllegalStateException e) {
            warning.log(e);
        }
    }

    /** Ends the flushes, finished or not: the cache flushes when it closes. */
    @Override
    public void close() {
        executor.shutdownNow();
        executor.close();
    }
}

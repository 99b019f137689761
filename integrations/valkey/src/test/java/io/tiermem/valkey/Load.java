package io.tiermem.valkey;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.valkey.servers.LocalServer;
import java.util.List;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;

/** Threads that write and read a few blocks. Closing fails if one of them saw wrong bytes or a foreign exception. */
final class Load implements AutoCloseable {
    static final int BLOCKS = 6;

    private static final int ENOUGH = 20;

    private final AtomicInteger hits = new AtomicInteger();
    private final Queue<Throwable> failures = new ConcurrentLinkedQueue<>();
    private final List<CompletableFuture<Void>> threads;
    private volatile boolean closed;

    Load(Blocks blocks) {
        threads = IntStream.range(0, 3)
                .mapToObj(seed -> CompletableFuture.runAsync(
                        () -> run(blocks, new SplittableRandom(seed)), Thread.ofPlatform()::start))
                .toList();
    }

    void awaitHits() {
        int wanted = hits.get() + ENOUGH;
        LocalServer.await("hits", () -> hits.get() >= wanted);
    }

    void awaitFailures() {
        int wanted = failures.size() + ENOUGH;
        LocalServer.await("failures", () -> failures.size() >= wanted);
    }

    List<Throwable> failures() {
        return List.copyOf(failures);
    }

    private void run(Blocks blocks, SplittableRandom random) {
        while (!closed) {
            BlockKey key = Blocks.key(random.nextInt(BLOCKS));
            try {
                if (random.nextBoolean()) {
                    blocks.write(key);
                } else if (blocks.read(key)) {
                    hits.incrementAndGet();
                }
            } catch (CompletionException e) {
                assertThat(e).hasCauseInstanceOf(TierMemException.class);
                failures.add(e.getCause());
                LockSupport.parkNanos(10_000_000);
            }
        }
    }

    @Override
    public void close() {
        closed = true;
        threads.forEach(CompletableFuture::join);
    }
}

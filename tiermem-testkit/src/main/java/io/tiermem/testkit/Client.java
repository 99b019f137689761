package io.tiermem.testkit;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** An open pool, with calls that wait. A block's bytes follow from its key, so every hit is checked. */
final class Client {
    /** The longest that a test waits for anything. */
    static final Duration PATIENCE = Duration.ofSeconds(60);

    final Pool pool;
    private final int blockBytes;
    private boolean closed;

    Client(Pool pool, int blockBytes) {
        this.pool = pool;
        this.blockBytes = blockBytes;
    }

    static <T> T await(CompletableFuture<T> call) throws ExecutionException, InterruptedException {
        try {
            return call.get(PATIENCE.toSeconds(), TimeUnit.SECONDS);
        } catch (TimeoutException e) {
            throw new AssertionError("A future did not complete in " + PATIENCE.toSeconds() + " seconds", e);
        }
    }

    MemorySegment empty() {
        return Arena.ofAuto().allocate(blockBytes);
    }

    MemorySegment content(BlockKey key) {
        byte[] bytes = new byte[blockBytes];
        new SplittableRandom(Arrays.hashCode(key.bytes())).nextBytes(bytes);
        return Arena.ofAuto().allocateFrom(JAVA_BYTE, bytes);
    }

    /** Writes blocks one after another, and fails if the pool declines one. */
    void store(List<BlockKey> keys) throws ExecutionException, InterruptedException {
        for (BlockKey key : keys) {
            assertTrue(await(pool.write(key, content(key), null)), "A pool with room declined a block");
        }
    }

    /** Says whether a read hits, and fails if it gives other bytes. */
    boolean has(BlockKey key) throws ExecutionException, InterruptedException {
        MemorySegment into = empty();
        boolean hit = await(pool.read(key, into));
        if (hit) {
            assertEquals(-1, into.mismatch(content(key)), "A read gave a wrong byte at this offset");
        }
        return hit;
    }

    int hits(List<BlockKey> keys) throws ExecutionException, InterruptedException {
        int hits = 0;
        for (BlockKey key : keys) {
            hits += has(key) ? 1 : 0;
        }
        return hits;
    }

    int lookup(List<BlockKey> chain) throws ExecutionException, InterruptedException {
        return await(pool.lookup(chain));
    }

    /** Closes the pool only once, since it need not allow more. */
    void close() {
        if (!closed) {
            closed = true;
            pool.close();
        }
    }
}

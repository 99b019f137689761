package io.tiermem.testkit;

import static io.tiermem.testkit.Client.await;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeout;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The tests that every {@link Pool} must pass. Extend it in your own tests, and say how to open the pool.
 *
 * {@snippet :
 * class MyPoolTest extends PoolContract {
 *     @TempDir Path folder;
 *
 *     @Override
 *     protected Pool open(long blockBytes) {
 *         return new MyPool(folder, blockBytes);
 *     }
 * }
 * }
 *
 * <p>The store needs room for 16 MiB, in up to 1,000 blocks. A pool may always miss, but one that has room and nothing
 * else to do is expected to keep what it is given. Each test uses random keys and tenants, so the store need not be
 * empty; the blocks are left in it.
 */
public abstract class PoolContract {
    private static final int SMALL = 1001;
    private static final int LARGE = 300_001;

    private final SplittableRandom random = new SplittableRandom();
    private final long tenant = random.nextLong();
    private final List<Client> clients = new ArrayList<>();

    /** Is called by a subclass. */
    protected PoolContract() {}

    /**
     * Opens a pool, which the test closes. Within one test every call has the same block size, and must give a new
     * client of the same store, as another process would get.
     */
    protected abstract Pool open(long blockBytes) throws Exception;

    /**
     * Puts the store out of reach, and returns what brings it back, with or without its blocks. The test of an outage
     * is skipped unless this is overridden.
     */
    protected AutoCloseable cutOff() throws Exception {
        return Assumptions.abort("Override cutOff() to test an outage");
    }

    /** Returns the passwords and tokens that the pool was given. No error and no {@code toString} may show one. */
    protected List<String> secrets() {
        return List.of();
    }

    /** Closes the pools that a test has left open. */
    @AfterEach
    public final void closePools() {
        clients.forEach(Client::close);
    }

    /** A block of any size is a miss until it is written, and then reaches another client whole. */
    @ParameterizedTest
    @ValueSource(ints = {1, SMALL, 256 << 10, (256 << 10) + 1, (2 << 20) + 7})
    public void anotherClientReadsWhatWasWritten(int blockBytes) throws Exception {
        Client writer = client(blockBytes);
        Client reader = client(blockBytes);
        List<BlockKey> keys = keys(tenant, 2);
        assertEquals(0, reader.hits(keys), "Hits before any write");
        writer.store(keys);
        assertEquals(2, reader.hits(keys), "Hits of another client");
        assertEquals(2, writer.hits(keys), "Hits of the writer");
    }

    /** Closing leaves the blocks in the store. */
    @Test
    public void blocksOutliveTheirWriter() throws Exception {
        Client writer = client(SMALL);
        List<BlockKey> keys = keys(tenant, 5);
        writer.store(keys);
        writer.close();
        assertEquals(5, client(SMALL).hits(keys), "Hits after the writer closed");
    }

    /** Keys that differ in one bit name different blocks. */
    @Test
    public void everyPartOfAKeyCounts() throws Exception {
        Client client = client(SMALL);
        List<BlockKey> others = new ArrayList<>();
        for (long bit : new long[] {1, Long.MIN_VALUE}) {
            others.add(new BlockKey(tenant ^ bit, 0, 0, 0, 0));
            others.add(new BlockKey(tenant, bit, 0, 0, 0));
            others.add(new BlockKey(tenant, 0, bit, 0, 0));
            others.add(new BlockKey(tenant, 0, 0, bit, 0));
            others.add(new BlockKey(tenant, 0, 0, 0, bit));
        }
        client.store(List.of(new BlockKey(tenant, 0, 0, 0, 0)));
        assertEquals(0, client.hits(others), "Hits under keys that were not written");
        client.store(others);
        assertEquals(others.size(), client.hits(others), "Hits under similar keys");
    }

    /** A lookup counts up to the first gap, in a chain as long as the pool says that it can hold. */
    @Test
    public void aLookupCountsTheLeadingBlocks() throws Exception {
        Client client = client(SMALL);
        int length = Math.min(600, client.pool.longestChain());
        assertTrue(length > 0, "longestChain() must be positive");
        List<BlockKey> chain = keys(tenant, 2000);
        int gap = length / 2;
        client.store(chain.subList(0, gap));
        client.store(chain.subList(gap + 1, length));
        assertEquals(0, client.lookup(List.of()), "The count of an empty chain");
        assertEquals(0, client.lookup(chain.subList(gap, length)), "The count of a chain without its first block");
        assertEquals(gap, client.lookup(chain), "The count of a chain with a gap");
        client.store(chain.subList(gap, gap + 1));
        assertEquals(length, client.lookup(chain.subList(0, length)), "The count of a whole chain");
        assertEquals(length, client(SMALL).lookup(chain), "Another client's count of a longer chain");
    }

    /** Several threads may each have many calls under way on one pool. */
    @Test
    public void callsOverlapFreely() throws Exception {
        Client client = client(SMALL);
        List<Callable<Integer>> users = new ArrayList<>();
        for (int user = 0; user < 8; user++) {
            List<BlockKey> keys = keys(tenant, 25);
            users.add(() -> {
                for (var write : keys.stream()
                        .map(key -> client.pool.write(key, client.content(key), null))
                        .toList()) {
                    assertTrue(await(write), "A pool with room declined a block");
                }
                return Math.min(client.lookup(keys), client.hits(keys));
            });
        }
        try (var threads = Executors.newCachedThreadPool()) {
            for (Future<Integer> hits : threads.invokeAll(users)) {
                assertEquals(25, hits.get(), "Hits of one thread");
            }
        }
    }

    /** While two writers store different bytes under one key, a read misses or gives one of the two whole. */
    @Test
    public void racingWritersNeverMixTheirBytes() throws Exception {
        Client first = client(LARGE);
        Client second = client(LARGE);
        MemorySegment ones = first.empty().fill((byte) 1);
        MemorySegment twos = second.empty().fill((byte) 2);
        MemorySegment found = first.empty();
        for (BlockKey key : keys(tenant, 20)) {
            var writes = CompletableFuture.allOf(first.pool.write(key, ones, null), second.pool.write(key, twos, null));
            long end = System.nanoTime() + Client.PATIENCE.toNanos();
            for (boolean last = false; !last; ) {
                last = writes.isDone() || System.nanoTime() - end > 0;
                if (await(first.pool.read(key, found.fill((byte) 0)))) {
                    assertTrue(found.mismatch(ones) < 0 || found.mismatch(twos) < 0, "A read gave neither block");
                }
            }
            await(writes);
            assertTrue(await(first.pool.write(key, ones, null)), "The pool declined a key that it was given before");
            assertTrue(await(second.pool.read(key, found)), "A block was missing after a write that raced with none");
        }
    }

    /** A pool stays inside a segment, leaves a written one unchanged, and lets go of both when the future completes. */
    @Test
    public void aSegmentIsOnlyBorrowed() throws Exception {
        Client client = client(LARGE);
        MemorySegment slab = Arena.ofAuto().allocate(3L * LARGE);
        MemorySegment frame = slab.asSlice(LARGE, LARGE);
        List<BlockKey> keys = keys(tenant, 10);
        for (BlockKey key : keys) {
            assertTrue(await(client.pool.write(key, frame.copyFrom(client.content(key)), null)), "A write failed");
            assertEquals(-1, frame.mismatch(client.content(key)), "A write changed its segment at this offset");
            frame.fill((byte) 0);
        }
        for (BlockKey key : keys) {
            assertTrue(await(client.pool.read(key, frame)), "A block was lost when its segment was reused");
            assertEquals(-1, frame.mismatch(client.content(key)), "A read was incomplete at this offset");
            frame.fill((byte) 0);
        }
        assertEquals(keys.size(), client.hits(keys), "Hits after the segment was reused");
        assertArrayEquals(new byte[3 * LARGE], slab.toArray(JAVA_BYTE), "A read wrote late, or outside its segment");
    }

    /** A block is a miss after its lifetime, and can be written again. */
    @Test
    public void aBlockEndsWithItsLifetime() throws Exception {
        Client client = client(SMALL);
        List<BlockKey> keys = keys(tenant, 3);
        BlockKey brief = keys.getLast();
        client.store(keys.subList(0, 1));
        assertTrue(await(client.pool.write(keys.get(1), client.content(keys.get(1)), Duration.ofDays(1))));
        await(client.pool.write(brief, client.content(brief), Duration.ofMillis(50)));
        Thread.sleep(300);
        assertFalse(client.has(brief), "A block outlived its lifetime");
        assertEquals(2, client.hits(keys), "Hits of blocks that have not expired");
        assertTrue(client.lookup(keys) >= 2, "A lookup missed a block that has not expired");
        client.store(List.of(brief));
        assertTrue(client.has(brief), "An expired block could not be written again");
    }

    /** Any client can delete a tenant's blocks, which harms no other tenant and no later write. */
    @Test
    public void deleteRemovesOneTenantWhoeverWroteIt() throws Exception {
        Client writer = client(SMALL);
        Client deleter = client(SMALL);
        await(deleter.pool.delete(tenant));
        List<BlockKey> doomed = keys(tenant, 20);
        List<BlockKey> kept = keys(tenant ^ 1, 20);
        writer.store(doomed);
        writer.store(kept);
        assertEquals(20, writer.hits(doomed), "Hits before the deletion");
        await(deleter.pool.delete(tenant));
        assertEquals(0, writer.hits(doomed), "Hits of the deleted tenant");
        assertEquals(0, writer.lookup(doomed), "The count of the deleted tenant");
        assertEquals(20, writer.hits(kept), "Hits of another tenant");
        writer.store(doomed);
        assertEquals(20, deleter.hits(doomed), "Hits of blocks written after the deletion");
    }

    /** Calls that are under way at the close, or come after it, neither throw nor hang. */
    @Test
    public void everyFutureCompletesOnClose() throws Exception {
        Client client = client(SMALL);
        List<CompletableFuture<?>> calls = new ArrayList<>();
        for (BlockKey key : keys(tenant, 100)) {
            calls.add(client.pool.write(key, client.content(key), null));
            calls.add(client.pool.read(key, client.empty()));
        }
        client.close();
        calls.addAll(oneOfEachCall(client));
        for (CompletableFuture<?> call : calls) {
            try {
                await(call);
            } catch (ExecutionException e) {
                assertProper(e);
            }
        }
    }

    /** In an outage every call returns at once and its future fails. Afterwards the same client works again. */
    @Test
    @SuppressWarnings("try") // The outage ends with the block.
    public void anOutageFailsCallsUntilThePoolReconnects() throws Exception {
        Client client = client(SMALL);
        client.store(keys(tenant, 1));
        try (AutoCloseable _ = cutOff()) {
            for (var call : assertTimeout(Duration.ofSeconds(2), () -> oneOfEachCall(client), "A call waited")) {
                assertProper(assertThrows(ExecutionException.class, () -> await(call), "A call passed in an outage"));
            }
        }
        List<BlockKey> keys = keys(tenant, 1);
        long end = System.nanoTime() + Client.PATIENCE.toNanos();
        while (true) {
            try {
                client.store(keys);
                assertEquals(1, client.hits(keys), "Hits after the outage");
                return;
            } catch (ExecutionException e) {
                assertProper(e);
                assertTrue(System.nanoTime() - end < 0, () -> "The pool did not reconnect: " + e.getCause());
                Thread.sleep(20);
            }
        }
    }

    /** A pool's {@code toString} names it, without secrets. */
    @Test
    public void itHasANameForLogs() throws Exception {
        Pool pool = client(SMALL).pool;
        assertNotEquals(Objects.toIdentityString(pool), pool.toString(), "The pool has no toString() of its own");
        assertNoSecret(pool.toString());
    }

    private Client client(int blockBytes) throws Exception {
        clients.add(new Client(open(blockBytes), blockBytes));
        return clients.getLast();
    }

    private List<BlockKey> keys(long owner, int count) {
        return Stream.generate(() ->
                        new BlockKey(owner, random.nextLong(), random.nextLong(), random.nextLong(), random.nextLong()))
                .limit(count)
                .toList();
    }

    private List<CompletableFuture<?>> oneOfEachCall(Client client) {
        BlockKey key = keys(tenant, 1).getFirst();
        return List.of(
                client.pool.lookup(List.of(key)),
                client.pool.read(key, client.empty()),
                client.pool.write(key, client.content(key), null),
                client.pool.delete(tenant));
    }

    private void assertProper(ExecutionException failure) {
        assertInstanceOf(TierMemException.class, failure.getCause(), "A future failed with another exception");
        for (Throwable cause = failure.getCause(); cause != null; cause = cause.getCause()) {
            assertNoSecret(cause.toString());
        }
    }

    private void assertNoSecret(String text) {
        assertFalse(secrets().stream().anyMatch(text::contains), "An error or a name shows a secret");
    }
}

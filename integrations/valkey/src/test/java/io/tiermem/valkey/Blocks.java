package io.tiermem.valkey;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import io.tiermem.valkey.servers.LocalServer;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** A pool, with numbered blocks whose bytes follow from their keys. */
record Blocks(Pool pool, int bytes) implements AutoCloseable {
    /** Six stripes, of unequal lengths. */
    static final int STRIPED = 300_001;

    Blocks(String uri, int bytes) {
        this(new ValkeyProvider().open(uri, bytes), bytes);
    }

    static BlockKey key(int number) {
        return key(1, number);
    }

    static BlockKey key(long tenant, int number) {
        var random = new SplittableRandom(number);
        return new BlockKey(tenant, random.nextLong(), random.nextLong(), random.nextLong(), random.nextLong());
    }

    static List<BlockKey> chain(int length) {
        return IntStream.range(0, length).mapToObj(Blocks::key).toList();
    }

    static TierMemException failure(CompletableFuture<?> call) {
        Throwable thrown = catchThrowable(call::join);
        assertThat(thrown).hasCauseInstanceOf(TierMemException.class);
        return (TierMemException) thrown.getCause();
    }

    MemorySegment empty() {
        return Arena.ofAuto().allocate(bytes);
    }

    MemorySegment content(BlockKey key) {
        byte[] content = new byte[bytes];
        new SplittableRandom(key.hashCode()).nextBytes(content);
        return Arena.ofAuto().allocateFrom(JAVA_BYTE, content);
    }

    boolean write(BlockKey key) {
        return pool.write(key, content(key), null).join();
    }

    /** Says whether it was a hit, and fails if that gave other bytes. */
    boolean read(BlockKey key) {
        MemorySegment into = empty();
        boolean hit = pool.read(key, into).join();
        if (hit) {
            assertThat(into.mismatch(content(key))).as("the first wrong byte").isEqualTo(-1);
        }
        return hit;
    }

    String name(BlockKey key, int stripe) {
        return new Format(bytes).name(key, stripe);
    }

    void awaitService() {
        LocalServer.await("the pool", () -> write(key(-1)) && read(key(-1)));
    }

    @Override
    public void close() {
        pool.close();
    }
}

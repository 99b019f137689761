package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;

/** An attachment whose blocks follow from their numbers, so that every hit is checked. */
final class PoolBlocks implements AutoCloseable {
    final Pool pool;
    private final MemorySegment expected;
    private final MemorySegment found;

    PoolBlocks(String uri, int blockBytes) {
        pool = new SharedPoolProvider().open(uri, blockBytes);
        expected = Arena.ofAuto().allocate(blockBytes, 8);
        found = Arena.ofAuto().allocate(blockBytes, 8);
    }

    static String uri(Path file, int blockBytes, int slots) {
        return "shm:" + file + "?size=" + new PoolLayout(blockBytes, slots).bytes();
    }

    /** Opens the file once more, as a writer that claims parts and then stands still. */
    static PoolMemory stalled(String uri, int blockBytes) {
        return PoolFile.attach(PoolUri.parse(uri), blockBytes);
    }

    static BlockKey key(long tenant, long number) {
        return new BlockKey(tenant, 1, 2, 3, number);
    }

    static List<BlockKey> chain(long tenant, int count) {
        return IntStream.range(0, count).mapToObj(number -> key(tenant, number)).toList();
    }

    /** It is cheap to make, so that a writer spends its time in the pool. */
    MemorySegment block(long tenant, long number) {
        expected.fill((byte) (1 + Math.floorMod(number + 31 * tenant, 255)));
        for (long offset = 0; offset + 8 <= expected.byteSize(); offset += 4096) {
            expected.set(JAVA_LONG, offset, tenant << 56 ^ number << 24 ^ offset);
        }
        return expected;
    }

    boolean write(long tenant, long number) {
        return write(tenant, number, null);
    }

    boolean write(long tenant, long number, Duration lifetime) {
        return pool.write(key(tenant, number), block(tenant, number), lifetime).join();
    }

    void writeAll(long tenant, int from, int to) {
        for (int number = from; number < to; number++) {
            assertThat(write(tenant, number)).isTrue();
        }
    }

    boolean has(long tenant, long number) {
        boolean hit = pool.read(key(tenant, number), found).join();
        if (hit && found.mismatch(block(tenant, number)) >= 0) {
            throw new AssertionError("Wrong bytes in block " + number + " of tenant " + tenant);
        }
        return hit;
    }

    long count(long tenant, int from, int to) {
        return IntStream.range(from, to).filter(number -> has(tenant, number)).count();
    }

    @Override
    public void close() {
        pool.close();
    }
}

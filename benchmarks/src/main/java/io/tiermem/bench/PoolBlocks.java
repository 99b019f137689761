package io.tiermem.bench;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.ServiceLoader;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/** Numbered blocks of seeded random bytes in a pool, and memory to read them into. */
final class PoolBlocks implements AutoCloseable {
    /** Sixteen tokens of Llama 3.1 8B in BF16. */
    static final long BLOCK_BYTES = 2 << 20;

    private static final long WARM_UP_NANOS = 2_000_000_000;

    private final Pool pool;
    private final int count;
    private final long blockBytes;
    private final Arena arena = Arena.ofShared();
    private final MemorySegment memory;

    PoolBlocks(String uri, int count, long blockBytes) {
        this.count = count;
        this.blockBytes = blockBytes;
        memory = arena.allocate(count * blockBytes, 4096);
        pool = ServiceLoader.load(Pool.Provider.class).stream()
                .map(ServiceLoader.Provider::get)
                .filter(provider -> provider.serves(uri.substring(0, uri.indexOf(':'))))
                .findFirst()
                .orElseThrow()
                .open(uri, blockBytes);
    }

    MemorySegment memory() {
        return memory;
    }

    MemorySegment block(int index) {
        return memory.asSlice(index * blockBytes, blockBytes);
    }

    void write() {
        var random = new SplittableRandom(0);
        for (long word = 0; word < memory.byteSize() / Long.BYTES; word++) {
            memory.setAtIndex(JAVA_LONG, word, random.nextLong());
        }
        for (int index = 0; index < count; index++) {
            require(pool.write(key(index), block(index), null).join(), "declined a block");
        }
    }

    /** Asks for all of them at once, and waits. */
    void read() {
        var reads = IntStream.range(0, count)
                .mapToObj(index -> pool.read(key(index), block(index)))
                .toList();
        require(reads.stream().filter(CompletableFuture::join).count() == count, "lost a block");
    }

    /** Clears the memory, reads, and compares every byte. */
    void check() {
        memory.fill((byte) 0);
        read();
        var random = new SplittableRandom(0);
        for (long word = 0; word < memory.byteSize() / Long.BYTES; word++) {
            require(memory.getAtIndex(JAVA_LONG, word) == random.nextLong(), "gave other bytes");
        }
    }

    /** Warms up several ways to fill the memory, runs them in turns, and returns each one's median bytes a second. */
    double[] speeds(int rounds, List<Runnable> ways) {
        for (Runnable way : ways) {
            for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOS; ) {
                way.run();
            }
        }
        double[][] speeds = new double[ways.size()][rounds];
        for (int round = 0; round < rounds; round++) {
            for (int turn = 0; turn < ways.size(); turn++) {
                int way = (round + turn) % ways.size();
                long start = System.nanoTime();
                ways.get(way).run();
                speeds[way][round] = (double) memory.byteSize() * 1e9 / (double) (System.nanoTime() - start);
            }
        }
        return IntStream.range(0, ways.size())
                .mapToDouble(way -> Report.median(speeds[way]))
                .toArray();
    }

    @Override
    public void close() {
        pool.close();
        arena.close();
    }

    private void require(boolean condition, String problem) {
        if (!condition) {
            throw new IllegalStateException(pool + " " + problem + "; report this as a bug");
        }
    }

    private static BlockKey key(int index) {
        var random = new SplittableRandom(index);
        return new BlockKey(1, random.nextLong(), random.nextLong(), random.nextLong(), random.nextLong());
    }
}

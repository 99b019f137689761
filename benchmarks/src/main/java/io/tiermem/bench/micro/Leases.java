package io.tiermem.bench.micro;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.TierMem;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Leases on resident pages. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@SuppressWarnings("NullAway.Init") // JMH calls open().
public class Leases {
    /** Larger than the CPU's caches, as weights are. */
    public static final int BYTES = 256 << 20;

    private final Lock lock = new ReentrantReadWriteLock().readLock();
    private TieredMemory memory;
    private Region region;
    private Range page;
    private Range writable;
    private MemorySegment plain;

    @Setup
    public void open() throws IOException {
        byte[] bytes = new byte[BYTES];
        new Random(1).nextBytes(bytes);
        Path file = Files.write(Files.createTempFile("leases", null), bytes);
        memory = TierMem.builder().dram(BYTES + TieredMemory.PAGE_SIZE).build();
        region = memory.map(file);
        Files.delete(file);
        memory.lease(region).close();
        page = region.slice(0, TieredMemory.PAGE_SIZE);
        writable = memory.allocate(Long.BYTES).forWrite();
        plain = Arena.ofAuto().allocate(BYTES, 4096).copyFrom(MemorySegment.ofArray(bytes));
    }

    @TearDown
    public void close() {
        memory.close();
    }

    /** Returns the lease, so that the compiler cannot do away with it. */
    @Benchmark
    public Lease lease() {
        try (Lease lease = memory.lease(page)) {
            return lease;
        }
    }

    @Benchmark
    public void confinedWrite() {
        try (Lease lease = memory.lease(writable).confine()) {
            lease.segment().set(JAVA_LONG, 0, 1);
        }
    }

    @Benchmark
    public void sharedWrite() {
        try (Lease lease = memory.lease(writable)) {
            lease.segment().set(JAVA_LONG, 0, 1);
        }
    }

    @Benchmark
    public Lock readLock() {
        lock.lock();
        try {
            return lock;
        } finally {
            lock.unlock();
        }
    }

    @Benchmark
    public long scanLeased() {
        try (Lease lease = memory.lease(region)) {
            return sum(lease.segment());
        }
    }

    @Benchmark
    public long scanPlain() {
        return sum(plain);
    }

    private static long sum(MemorySegment segment) {
        long sum = 0;
        for (long i = 0, count = segment.byteSize() / Long.BYTES; i < count; i++) {
            sum += segment.getAtIndex(JAVA_LONG, i);
        }
        return sum;
    }
}

package io.tiermem.bench.micro;

import io.tiermem.TierMem;
import io.tiermem.api.Allocator;
import io.tiermem.api.TieredMemory;
import io.tiermem.arrow.ArrowAllocators;
import java.util.concurrent.TimeUnit;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.IntVector;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/** Makes an Arrow vector of 1 KiB, sets a value and closes it, on tiermem and on both of Arrow's own allocators. */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@SuppressWarnings("NullAway.Init") // JMH calls open().
public class AllocationOfVectors {
    private static final String OPENS = "--add-opens=java.base/java.nio=ALL-UNNAMED";
    private static final String MALLOC = "-Darrow.allocation.manager.type=Unsafe";
    /** With their validity bits, this many ints fill 1 KiB. Arrow would round a few more up to 2 KiB. */
    private static final int VALUES = 248;

    /** The allocator that the fork's flags choose. */
    @State(Scope.Benchmark)
    public static class Default {
        BufferAllocator root;

        @Setup
        public void open() {
            root = new RootAllocator();
        }

        @TearDown
        public void close() {
            root.close();
        }
    }

    /** A runtime with the defaults. */
    @State(Scope.Benchmark)
    public static class Tiered {
        TieredMemory memory;
        Allocator allocator;
        BufferAllocator root;

        @Setup
        public void open() {
            memory = TierMem.builder().dram("64MiB").build();
            allocator = memory.allocator("arrow");
            root = ArrowAllocators.create(allocator);
        }

        @TearDown
        public void close() {
            root.close();
            allocator.close();
            memory.close();
        }
    }

    @Benchmark
    @Fork(jvmArgsAppend = {OPENS, MALLOC})
    public int onTierMem(Tiered arrow) {
        return use(arrow.root);
    }

    @Benchmark
    @Fork(jvmArgsAppend = {OPENS, MALLOC})
    public int onMalloc(Default arrow) {
        return use(arrow.root);
    }

    /** Netty runs at its best, as in {@link AllocationOfBuffers}. */
    @Benchmark
    @Fork(
            jvmArgsAppend = {
                OPENS,
                "-Darrow.allocation.manager.type=Netty",
                "-Dio.netty.noUnsafe=false",
                "-Dio.netty.leakDetection.level=disabled",
                "-Djmh.executor=CUSTOM",
                "-Djmh.executor.class=io.tiermem.bench.micro.AllocationOfBuffers$NettyThreads"
            })
    public int onNetty(Default arrow) {
        return use(arrow.root);
    }

    private static int use(BufferAllocator root) {
        try (var vector = new IntVector("values", root)) {
            vector.allocateNew(VALUES);
            vector.set(0, 42);
            return vector.get(0);
        }
    }
}

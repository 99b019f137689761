package io.tiermem.bench.micro;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.tiermem.TierMem;
import io.tiermem.api.Allocator;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.TieredMemory;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Threads;
import org.openjdk.jmh.infra.Blackhole;

/**
 * Two threads share an allocator, or one has it beside a busy thread. Each keeps 16 buffers open, and replaces the oldest with a new one.
 *
 * <p>Netty runs at its best: on its own kind of thread, without leak detection, and with sizes that its thread caches
 * hold. Its buffers are not zeroed; ours are, by the first lease.
 */
@State(Scope.Thread)
@Threads(2)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@Fork(
        jvmArgsAppend = {
            "-Dio.netty.leakDetection.level=disabled",
            "-Djmh.executor=CUSTOM",
            "-Djmh.executor.class=io.tiermem.bench.micro.AllocationOfBuffers$NettyThreads"
        })
public class AllocationOfBuffers {
    private static final int OPEN = 16;
    private static final int SIZES = 1024;

    /** The threads that JMH runs on. */
    public static final class NettyThreads extends ThreadPoolExecutor {
        public NettyThreads(int count, String name) {
            super(count, count, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), new DefaultThreadFactory(name, true));
        }
    }

    /** A runtime with the defaults. */
    @State(Scope.Benchmark)
    @SuppressWarnings("NullAway.Init") // JMH calls open().
    public static class Checked {
        TieredMemory memory;
        Allocator allocator;

        TierMem builder() {
            return TierMem.builder().dram("64MiB");
        }

        @Setup
        public void open() {
            memory = builder().build();
            allocator = memory.allocator("buffers");
        }

        @TearDown
        public void close() throws InterruptedException {
            // JMH does not wait for the other thread to close its buffers.
            for (int millis = 0; millis < 10_000 && allocator.allocatedBytes() > 0; millis++) {
                Thread.sleep(1);
            }
            allocator.close();
            memory.close();
        }
    }

    /** A runtime whose leases, like Netty's addresses, are not checked for use after close. */
    @State(Scope.Benchmark)
    public static class Unchecked extends Checked {
        @Override
        TierMem builder() {
            return super.builder().checkedLeases(false);
        }
    }

    /** A thread that computes all the while, as an engine's would. */
    @State(Scope.Benchmark)
    public static class BusyThread {
        private final Thread thread = Thread.ofPlatform().daemon().unstarted(() -> {
            while (!Thread.currentThread().isInterrupted()) {
                Blackhole.consumeCPU(10_000);
            }
        });

        @Setup
        public void start() {
            thread.start();
        }

        @TearDown
        public void stop() {
            thread.interrupt();
        }
    }

    private final int[] sizes = AllocationSizes.mixed(SIZES, 32 << 10);
    private final Region[] regions = new Region[OPEN];
    private final ByteBuf[] byteBufs = new ByteBuf[OPEN];
    private int turn;

    @TearDown(Level.Iteration)
    public void closeRegions() {
        Arrays.stream(regions).filter(Objects::nonNull).forEach(Region::close);
    }

    @Benchmark
    public Region buffer(Checked shared) {
        int place = ++turn & (OPEN - 1);
        if (regions[place] != null) {
            regions[place].close();
        }
        regions[place] = shared.allocator.allocate(sizes[turn & (SIZES - 1)]);
        return regions[place];
    }

    @Benchmark
    public ByteBuf netty() {
        int place = ++turn & (OPEN - 1);
        if (byteBufs[place] != null) {
            byteBufs[place].release();
        }
        byteBufs[place] = PooledByteBufAllocator.DEFAULT.directBuffer(sizes[turn & (SIZES - 1)]);
        return byteBufs[place];
    }

    @Benchmark
    public void bufferWritten(Checked shared) {
        try (Lease lease = shared.memory.lease(buffer(shared).forWrite()).confine()) {
            lease.segment().set(JAVA_LONG, 0, turn);
        }
    }

    /** Any thread may use this lease's segment, so closing it stops them all. */
    @Benchmark
    public void bufferWrittenShared(Checked shared) {
        try (Lease lease = shared.memory.lease(buffer(shared).forWrite())) {
            lease.segment().set(JAVA_LONG, 0, turn);
        }
    }

    @Benchmark
    public void bufferWrittenUnchecked(Unchecked shared) {
        bufferWrittenShared(shared);
    }

    @Benchmark
    public void nettyWritten() {
        netty().setLongLE(0, turn);
    }

    @Benchmark
    @Threads(1)
    public void bufferWrittenBesideBusy(Checked shared, BusyThread busy) {
        bufferWritten(shared);
    }

    @Benchmark
    @Threads(1)
    public void nettyWrittenBesideBusy(BusyThread busy) {
        nettyWritten();
    }
}

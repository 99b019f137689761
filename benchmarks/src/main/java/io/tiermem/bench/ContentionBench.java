package io.tiermem.bench;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Bursts of virtual threads that wait for memory. docs/performance.md has the method. */
@Command(name = "contention", description = "Thousands of threads that wait for leases or KV, against a semaphore.")
final class ContentionBench extends Bench {
    private static final int ROUNDS = 3;
    private static final int NO_SEMAPHORE = Integer.MAX_VALUE;

    /** A semaphore that admits more than fits keeps the memory busy, and lets leases of one page share its read. */
    private static final int LOOSE_PERMITS = 200;

    private static final int FRAMES = 16;
    private static final int FILE_PAGES = 64;
    private static final int LEASE_MILLIS = 5;

    private static final KvIdentity MODEL = KvIdentity.of("benchmark", "unwritten");
    private static final int BLOCK_TOKENS = 16;
    private static final int BLOCK_BYTES = 16 << 10;
    private static final int PROMPT_BLOCKS = 16;
    private static final int SEQUENCES = 64;
    private static final int REQUEST_MILLIS = 20;

    @Option(
            names = "--waiters",
            description = "The threads in a burst. A fifth and twice as many show the scaling. Default: 5000.")
    private int waiters = 5000;

    private final AtomicLong failed = new AtomicLong();

    /** Runs a burst on a runtime of its own, and returns the seconds that it took. */
    private interface Burst {
        double seconds(int threads, int permits);
    }

    private interface Waiter {
        void run(int number) throws InterruptedException;
    }

    private record Ratios(double overSemaphore, double perWaiterAt10x) {}

    @Override
    void measure(Path folder, Report report) throws IOException {
        if (waiters < 5 || waiters > 500_000) {
            throw new IllegalArgumentException("--waiters is " + waiters + "; give from 5 to 500000");
        }
        requireDisk(folder, FILE_PAGES * PAGE_SIZE);
        Path file = writeNoise(folder.resolve("pages"));
        Ratios leases = compare("lease", (threads, permits) -> leases(file, threads, permits), FRAMES, report);
        Ratios kv = compare("kv", this::requests, SEQUENCES, report);
        report.put("waiters", waiters);
        report.atMost("waiters_time_over_semaphore", Math.max(leases.overSemaphore, kv.overSemaphore), 1.2);
        report.atMost("time_per_waiter_at_10x", Math.max(leases.perWaiterAt10x, kv.perWaiterAt10x), 1.3);
        report.atMost("failed_waiters", (double) failed.get(), 0);
        report.put("failed_waiters", failed.get()); // It keeps its verdict, and is printed as an exact integer.
    }

    /** The baseline is the faster of two semaphores: one admits as many waiters as fit in memory, and one is loose. */
    private Ratios compare(String name, Burst burst, int fitting, Report report) {
        int few = waiters / 5;
        for (int permits : new int[] {fitting, LOOSE_PERMITS, NO_SEMAPHORE}) {
            var _ = burst.seconds(few, permits); // This warms the compiler.
        }
        double[][] rounds = new double[5][ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            rounds[0][round] = burst.seconds(waiters, fitting);
            rounds[1][round] = burst.seconds(waiters, LOOSE_PERMITS);
            rounds[2][round] = burst.seconds(waiters, NO_SEMAPHORE);
            rounds[3][round] = burst.seconds(few, NO_SEMAPHORE);
            rounds[4][round] = burst.seconds(10 * few, NO_SEMAPHORE);
            say("%s: %d waiters took %.2f s, and %.2f s behind a semaphore"
                    .formatted(name, waiters, rounds[2][round], Math.min(rounds[0][round], rounds[1][round])));
        }
        double[] seconds = Arrays.stream(rounds).mapToDouble(Report::median).toArray();
        report.put(name + "_tight_semaphore_seconds", seconds[0]);
        report.put(name + "_loose_semaphore_seconds", seconds[1]);
        report.put(name + "_seconds", seconds[2]);
        report.put(name + "_seconds_at_1x", seconds[3]);
        report.put(name + "_seconds_at_10x", seconds[4]);
        return new Ratios(seconds[2] / Math.min(seconds[0], seconds[1]), seconds[4] / (10 * seconds[3]));
    }

    /** Each waiter holds one page of a file that is four times the budget. */
    private double leases(Path file, int threads, int permits) {
        try (TieredMemory memory = TierMem.builder().dram(FRAMES * PAGE_SIZE).build();
                Region region = memory.map(file)) {
            return time(threads, permits, number -> {
                try (Lease _ = memory.lease(region.slice((number % FILE_PAGES) * PAGE_SIZE, 1))) {
                    Thread.sleep(LEASE_MILLIS);
                }
            });
        }
    }

    /** Each waiter serves a prompt that no other shares. */
    private double requests(int threads, int permits) {
        long bytes = (long) SEQUENCES * PROMPT_BLOCKS * BLOCK_BYTES;
        try (TieredMemory memory = TierMem.builder().dram(2 * bytes).build();
                KvCache cache = memory.kvCache(BLOCK_TOKENS, BLOCK_BYTES)
                        .memory(bytes + "B")
                        .build()) {
            return time(threads, permits, number -> {
                int[] prompt = new int[PROMPT_BLOCKS * BLOCK_TOKENS];
                Arrays.fill(prompt, number);
                try (KvSequence sequence = cache.open(MODEL, prompt, prompt.length)) {
                    sequence.append(prompt);
                    memory.lease(sequence.blocks()).close();
                    Thread.sleep(REQUEST_MILLIS);
                    sequence.commit();
                }
            });
        }
    }

    private double time(int threads, int permits, Waiter waiter) {
        var gate = new Semaphore(permits);
        long start = System.nanoTime();
        try (var executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int index = 0; index < threads; index++) {
                int number = index;
                executor.execute(() -> {
                    gate.acquireUninterruptibly();
                    try {
                        waiter.run(number);
                    } catch (InterruptedException | RuntimeException | Error e) {
                        if (failed.getAndIncrement() == 0) {
                            say("A waiter failed: " + e);
                        }
                    } finally {
                        gate.release();
                    }
                });
            }
        }
        return (System.nanoTime() - start) / 1e9;
    }

    private static Path writeNoise(Path file) throws IOException {
        var random = new SplittableRandom(1);
        byte[] page = new byte[(int) PAGE_SIZE];
        try (var channel = FileChannel.open(file, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
            for (int index = 0; index < FILE_PAGES; index++) {
                random.nextBytes(page);
                for (ByteBuffer bytes = ByteBuffer.wrap(page); bytes.hasRemaining(); ) {
                    channel.write(bytes);
                }
            }
            channel.force(true);
        }
        return file;
    }
}

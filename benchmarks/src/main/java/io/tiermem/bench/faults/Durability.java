package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.Model.require;
import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.sim.Fault;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * Checks that a flush tells the truth. Under faults, a cache commits more blocks than its memory holds into a folder
 * whose quota holds them all. Whenever a flush returns, all of them must be there, and a later cache must find them.
 */
final class Durability {
    private static final KvIdentity IDENTITY = KvIdentity.of("weights", "durable");
    private static final int BLOCKS = 2;
    private static final int REQUESTS = 12;

    private final World world;
    private final SplittableRandom random;
    private final Consumer<Object> trace;
    private final Tenant owner;

    /** Whether the flush after the last request returned. */
    private boolean confirmed;

    /** Whether a flush returned after the one that was made to fail in {@link #reuseAndFlush}. */
    private boolean repaired;

    Durability(World world, SplittableRandom random, Consumer<Object> trace) {
        this.world = world;
        this.random = random;
        this.trace = trace;
        owner = world.tenants.getLast();
    }

    private KvCache build(String folder) {
        return owner.kvCache(1, PAGE / 4)
                .memory(5 * PAGE + "B")
                .folder(Path.of(folder), 100 * PAGE + "B")
                .deadline(Duration.ofMillis(1))
                .build();
    }

    private static int[] prompt(int request) {
        int[] tokens = new int[BLOCKS];
        Arrays.fill(tokens, request);
        return tokens;
    }

    void commitAndFlush() {
        try (KvCache cache = build("durable")) {
            for (int request = 0; request < REQUESTS; request++) {
                trace.accept("commit request " + request);
                troubleTheDrive();
                commit(cache, request);
                boolean last = request == REQUESTS - 1;
                if ((last || random.nextInt(4) == 0) && flushes(cache)) {
                    confirmed = last;
                    require(cache.stats().inFolder() == (request + 1L) * BLOCKS, "a flush returned with blocks lost");
                }
            }
        }
    }

    /**
     * A hit makes the next flush rewrite the record of a block that is already durable. If that write fails, the flush
     * after it must repair the record.
     */
    void reuseAndFlush() {
        trace.accept("reuse a flushed request");
        try (KvCache cache = build("reused")) {
            commit(cache, 0);
            cache.flush();
            cache.open(IDENTITY, prompt(0), BLOCKS).close();
            world.faulty = true;
            world.machine.inject(Fault.error(Tier.NVME));
            repaired = !flushes(cache) && flushes(cache);
        }
    }

    private void commit(KvCache cache, int request) {
        try (KvSequence sequence = cache.open(IDENTITY, prompt(request), BLOCKS)) {
            sequence.append(prompt(request));
            owner.lease(sequence.blocks()).close();
            sequence.commit();
        }
    }

    /** The world's own faults seldom last long enough to lose a block, so this adds bursts of them. */
    private void troubleTheDrive() {
        int kind = random.nextInt(12);
        if (kind < 2) {
            world.faulty = true;
            Fault fault = kind == 0 ? Fault.error(Tier.NVME) : Fault.stall(Tier.NVME, Duration.ofMillis(2));
            IntStream.range(0, 10).forEach(_ -> world.machine.inject(fault));
        }
    }

    private boolean flushes(KvCache cache) {
        try {
            cache.flush();
            return true;
        } catch (TierMemException e) {
            trace.accept("the flush threw " + e.reason());
            return false;
        }
    }

    /** Runs once the faults have stopped. A drive that corrupts what it has confirmed may still cost blocks. */
    void checkReopened() {
        requireStored("durable", confirmed ? REQUESTS : 0);
        requireStored("reused", repaired ? 1 : 0);
    }

    private void requireStored(String folder, int requests) {
        try (KvCache cache = build(folder)) {
            for (int request = 0; request < requests && !world.corrupting; request++) {
                try (KvSequence sequence = cache.open(IDENTITY, prompt(request), BLOCKS)) {
                    require(sequence.length() == BLOCKS, "a flushed block is gone");
                }
            }
        }
    }
}

package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.Model.require;
import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Tenant;
import io.tiermem.api.TierMemException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.Consumer;

/**
 * Checks that a flush tells the truth. Under faults, a cache commits more blocks than its memory holds into a folder
 * whose quota holds them all. Whenever a flush returns, all of them must be there, and a later cache must find them.
 */
final class Durability {
    private static final KvIdentity IDENTITY = KvIdentity.of("weights", "durable");
    private static final int BLOCKS = 3;
    private static final int REQUESTS = 12;

    private final World world;
    private final SplittableRandom random;
    private final Consumer<Object> trace;
    private final Tenant owner;

    /** How many requests a flush has confirmed. */
    private int durable;

    Durability(World world, SplittableRandom random, Consumer<Object> trace) {
        this.world = world;
        this.random = random;
        this.trace = trace;
        owner = world.tenants.getLast();
    }

    private KvCache build() {
        return owner.kvCache(1, PAGE / 4)
                .memory(2 * PAGE + "B")
                .folder(Path.of("durable"), 100 * PAGE + "B")
                .deadline(Duration.ofMillis(1))
                .build();
    }

    private static int[] prompt(int request) {
        int[] tokens = new int[BLOCKS];
        Arrays.fill(tokens, request);
        return tokens;
    }

    void commitAndFlush() {
        try (KvCache cache = build()) {
            for (int request = 0; request < REQUESTS; request++) {
                trace.accept("commit request " + request);
                try (KvSequence sequence = cache.open(IDENTITY, prompt(request), BLOCKS)) {
                    sequence.append(prompt(request));
                    owner.lease(sequence.blocks()).close();
                    sequence.commit();
                }
                if (random.nextInt(4) == 0 && flushes(cache)) {
                    durable = request + 1;
                    require(cache.stats().inFolder() == (long) durable * BLOCKS, "a flush returned with blocks lost");
                }
            }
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

    /** Runs once the faults have stopped. A drive that corrupts what it has confirmed, or fills up later, may still cost blocks. */
    void checkReopened() {
        try (KvCache cache = build()) {
            for (int request = 0; request < durable && !world.corrupting && !world.filling; request++) {
                try (KvSequence sequence = cache.open(IDENTITY, prompt(request), BLOCKS)) {
                    require(sequence.length() == BLOCKS, "a flushed block is gone");
                }
            }
        }
    }
}

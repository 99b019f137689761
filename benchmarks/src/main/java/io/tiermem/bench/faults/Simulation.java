package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.Model.require;
import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Reservation;
import io.tiermem.api.Stats;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.bench.faults.Model.Buffer;
import io.tiermem.bench.faults.Model.Held;
import io.tiermem.bench.faults.Model.Part;
import io.tiermem.bench.faults.Model.Use;
import io.tiermem.sim.Fault;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.ToLongBiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One run of the production core on a random emulated machine, on one thread: random work under faults against a {@link
 * Model}, then a calm in which everything must work again. The seed decides all of it.
 */
public final class Simulation {
    private static final int STEPS = 250;
    private static final int FILE_BYTES = 20 * PAGE + 77;
    static final String UNMAPPED = "could not be mapped again";

    /**
     * How a run went.
     *
     * @param fingerprint a hash of each step, its result and its time
     * @param trace those steps, if there was a violation
     */
    public record Outcome(
            long seed,
            @Nullable String violation,
            long faults,
            long leases,
            long blocks,
            long slices,
            int fingerprint,
            String trace) {}

    private record Pending(int side, List<Part> parts, CompletableFuture<Lease> future) {}

    private final SplittableRandom random;
    private final World world;
    private final Model model;
    private final Conversations conversations;
    private final Durability durability;

    /** The share of the steps, in percent, that go to the KV cache. */
    private final int cacheShare;

    private final List<Buffer> buffers = new ArrayList<>();
    private final List<Pending> pending = new ArrayList<>();
    private final Map<Tenant, Reservation> reservations = new LinkedHashMap<>();
    private final StringBuilder trace = new StringBuilder();

    /** One seed in three also leases slices. */
    private @Nullable Lookups lookups;

    private Simulation(long seed) {
        random = new SplittableRandom(seed);
        world = new World(random);
        model = new Model(world, random);
        conversations = new Conversations(world, random, this::note);
        durability = new Durability(world, random, this::note);
        cacheShare = List.of(0, 0, 40, 90).get(random.nextInt(4));
    }

    /** Writes the file that the runs map. */
    public static Path writeFile(Path folder) throws IOException {
        return Files.write(folder.resolve("weights"), fileBytes());
    }

    private static byte[] fileBytes() {
        byte[] bytes = new byte[FILE_BYTES];
        new SplittableRandom(0).nextBytes(bytes);
        return bytes;
    }

    public static Outcome run(long seed, Path file) {
        var run = new Simulation(seed);
        String violation = null;
        try {
            run.storm(file, seed);
            run.calm(file);
        } catch (RuntimeException | AssertionError e) {
            violation = e instanceof AssertionError
                    ? e.getMessage()
                    : e + " at " + List.of(e.getStackTrace()).subList(0, 1);
        }
        String trace = run.trace.toString().replace(file.toString(), "file");
        return new Outcome(
                seed,
                violation,
                run.world.machine.faultsInjected(),
                run.model.leases,
                run.conversations.hits,
                run.lookups == null ? 0 : run.lookups.checked(),
                trace.hashCode(),
                violation == null ? "" : trace);
    }

    private void note(Object event) {
        trace.append(world.machine.elapsed().toNanos())
                .append(' ')
                .append(event)
                .append('\n');
    }

    private void storm(Path file, long seed) {
        for (Tenant tenant : world.tenants) {
            buffers.add(new Buffer(
                    tenant, tenant.map(file), MemorySegment.ofArray(fileBytes()).asReadOnly()));
        }
        if (seed % 3 == 1) {
            lookups = new Lookups(world, List.copyOf(buffers), random, this::note);
        }
        int faultsFrom = random.nextInt(STEPS * 5 / 4) / 2;
        int lossAt = world.gpus > 0 && random.nextInt(8) == 0 ? random.nextInt(STEPS) : -1;
        for (int step = 0; step < STEPS; step++) {
            if (step == faultsFrom && step < STEPS / 2) {
                world.startFaults(random);
                if (world.corrupting && cacheShare > 0) {
                    world.machine.inject(Fault.bitFlip(), 0.2); // Few blocks are read back, so many must be damaged.
                }
            }
            if (step == lossAt) {
                world.loseGpu(random.nextInt(world.gpus));
            }
            try {
                if (cacheShare == 0 && step == STEPS / 2) {
                    durability.commitAndFlush();
                } else if (cacheShare == 0 && step == 3 * STEPS / 4) {
                    durability.reuseAndFlush();
                } else if (lookups != null && random.nextBoolean()) {
                    lookups.step();
                } else if (random.nextInt(100) < cacheShare) {
                    conversations.step();
                } else {
                    step();
                }
            } catch (TierMemException e) {
                judge(e);
            }
            collect();
            while (model.held.size() > random.nextInt(5)) {
                model.close(pick(model.held));
            }
            model.checkBooks(FILE_BYTES, cacheShare > 0 ? Conversations.QUOTA : 0);
        }
    }

    /** Accepts an error only if something has happened that explains it. */
    private void judge(TierMemException e) {
        note(e.reason());
        boolean explained = switch (e.reason()) {
            case TIMEOUT, NO_CAPACITY, BAD_INPUT -> true;
            case DAMAGED -> world.corrupting;
            case UNAVAILABLE -> world.lostSide > 0;
            // The runtime wraps any exception that an adapter did not mean to throw.
            case IO -> world.faulty && !String.valueOf(e.getMessage()).contains("A transfer failed");
            default -> false;
        };
        require(explained, "an error without a cause: " + e.getMessage());
    }

    private void step() {
        int kind = random.nextInt(100);
        Buffer buffer = random.nextInt(3) == 0 ? buffers.getLast() : pick(buffers);
        int side = random.nextInt(world.gpus + 1);
        if (kind < 7) {
            int size = 1 + random.nextInt(10 * PAGE * world.scale);
            note("allocate " + size);
            buffers.add(new Buffer(buffer.owner, buffer.owner.allocate(size), MemorySegment.ofArray(new byte[size])));
        } else if (kind < 10 && !buffer.expected.isReadOnly()) {
            note("free " + buffer.region);
            buffers.remove(buffer);
            buffer.closed = true;
            buffer.region.close();
        } else if (kind < 14) {
            changeALimit(buffer.owner);
        } else if (kind < 22) {
            world.machine.advance(Duration.ofNanos(random.nextInt(400_000)));
        } else if (kind < 27) {
            note("hint on " + side + " " + buffer.region);
            World.side(buffer.owner, side).prefetch(buffer.region);
        } else if (kind < 31 && !pending.isEmpty()) {
            note("cancel " + pick(pending).future.cancel(true));
        } else if (kind < 43) {
            followPlan(buffer, side, side > 0 && random.nextBoolean());
        } else {
            lease(buffer, side, kind < 58);
        }
    }

    private void changeALimit(Tenant tenant) {
        Tier tier = pick(world.tiers);
        long bytes = (2L + random.nextInt(tier == Tier.NVME ? 200 : 20))
                * PAGE
                * world.scale
                * (tier == Tier.HBM && world.scale > 1 ? 3 : 1);
        note("limit " + tier + " " + bytes);
        if (tier == Tier.DRAM && cacheShare > 0 && random.nextBoolean()) {
            reserve(tenant, (long) random.nextInt(6) * PAGE);
        } else if (random.nextBoolean()) {
            world.memory.resize(tier, bytes);
        } else {
            tenant.quota(tier, (long) random.nextInt(5) * PAGE, bytes);
        }
    }

    private void reserve(Tenant tenant, long bytes) {
        note("reserve " + bytes);
        reservations.computeIfAbsent(tenant, _ -> tenant.reserve(0)).resize(bytes);
    }

    /**
     * Every third step of a plan on writable memory writes. A stream's steps do not end where pages do, and its last lease
     * may stay open while other work goes on.
     */
    private void followPlan(Buffer buffer, int side, boolean stream) {
        boolean file = buffer.expected.isReadOnly();
        int stride = PAGE * (file ? 1 : world.scale) + (stream ? 45 : 0);
        List<Part> steps = IntStream.range(0, Math.ceilDiv(buffer.size(), stride))
                .mapToObj(i -> new Part(
                        buffer,
                        i * stride,
                        Math.min(stride, buffer.size() - i * stride),
                        file || i % 3 != 1 ? Use.READ : i % 2 == 0 ? Use.WRITE : Use.OVERWRITE))
                .toList();
        List<List<Range>> ranges =
                steps.stream().map(part -> List.of(part.range())).toList();
        Map<Integer, Plan> plans = stream ? buffer.streams : buffer.plans;
        Plan plan = plans.computeIfAbsent(
                side,
                _ -> stream
                        ? World.device(buffer.owner, side).stream(ranges)
                        : World.side(buffer.owner, side).plan(ranges));
        buffer.writers.set(side);
        for (int step = random.nextInt(steps.size()), left = 1 + random.nextInt(8); left > 0; left--, step++) {
            Part part = steps.get(step % steps.size());
            note((stream ? "stream on " : "step on ") + side + " " + part);
            var held = new Held(side, List.of(part), plan.acquire(step % steps.size()), !(stream && file));
            model.granted(held);
            if (!stream || left > 1) {
                model.close(held);
            }
        }
        if (random.nextInt(4) == 0) {
            note("close the plan");
            plans.remove(side);
            plan.close();
        }
    }

    private void lease(Buffer first, int side, boolean async) {
        List<Part> parts = new ArrayList<>(List.of(part(first, side, async)));
        Buffer second = pick(buffers);
        if (second.owner.equals(first.owner) && random.nextInt(3) == 0) {
            parts.add(part(second, side, async));
        }
        List<Range> ranges = parts.stream().map(Part::range).toList();
        note((async ? "ask on " : "lease on ") + side + " " + parts);
        if (async) {
            pending.add(new Pending(side, parts, World.side(first.owner, side).leaseAsync(ranges)));
        } else {
            Duration patience = Duration.ofNanos(random.nextInt(6) == 0 ? random.nextInt(150_000) : 3_000_000);
            model.granted(new Held(side, parts, World.side(first.owner, side).lease(ranges, patience)));
        }
    }

    /** An asynchronous overwrite would leave its bytes open to any value between its grant and our noticing it. */
    private Part part(Buffer buffer, int side, boolean async) {
        int offset = random.nextInt(buffer.size());
        Use use = buffer.expected.isReadOnly()
                ? Use.READ
                : pick(List.of(Use.READ, Use.READ, Use.WRITE, async ? Use.WRITE : Use.OVERWRITE));
        if (use != Use.READ) {
            buffer.writers.set(side);
        }
        return new Part(
                buffer, offset, random.nextInt(Math.min(3 * PAGE * world.scale, buffer.size() - offset) + 1), use);
    }

    private void collect() {
        for (Pending one : pending.stream().filter(each -> each.future.isDone()).toList()) {
            pending.remove(one);
            if (!one.future.isCompletedExceptionally()) {
                note("got " + one.parts);
                model.granted(new Held(one.side, one.parts, one.future.resultNow()));
            } else if (!one.future.isCancelled() && one.future.exceptionNow() instanceof TierMemException e) {
                judge(e);
            } else if (!one.future.isCancelled()) {
                require(
                        one.parts.stream().anyMatch(part -> part.buffer().closed),
                        "a lease failed with " + one.future.exceptionNow());
            }
        }
    }

    private void calm(Path file) {
        note("calm");
        world.machine.stopFaults();
        world.machine.advance(Duration.ofMillis(20));
        collect();
        require(pending.isEmpty(), "a lease has outlived its deadline");
        List.copyOf(model.held).forEach(model::close);
        if (lookups != null) {
            lookups.closeLeases();
        }
        conversations.settle();
        reservations.values().forEach(Reservation::close);
        requireNone(Stats::reserved, "reserved with no reservation open");
        world.machine.advance(Duration.ofMillis(20));
        requireNone(Stats::pinned, "pinned with no lease open");
        for (Tier tier : world.tiers) {
            world.memory.resize(tier, 1 << 20);
        }
        for (Tier tier : world.tiers) {
            world.tenants.forEach(tenant -> tenant.quota(tier, 0, Long.MAX_VALUE));
        }
        world.memory.resize(
                Tier.DRAM, Math.max(World.BUDGET * world.scale, world.tiers.contains(Tier.NVME) ? 0 : 1 << 20));
        for (int side = world.gpus; side >= 0; side--) {
            for (Buffer buffer : side == world.lostSide ? List.<Buffer>of() : buffers) {
                readAll(buffer, side);
            }
        }
        world.memory.resize(Tier.DRAM, 1 << 20);
        for (Buffer buffer : buffers.subList(0, world.tenants.size())) {
            for (int side : List.copyOf(buffer.streams.keySet())) {
                checkStream(buffer, side);
            }
        }
        if (cacheShare > 0) {
            conversations.checkProgress();
        } else {
            durability.checkReopened();
        }
        if (lookups != null) {
            lookups.checkProgress();
        }
        note("overtake");
        new Overtakers(world, random).check(file);
        world.memory.close();
        world.machine.advance(Duration.ofMillis(20));
        requireNone(Stats::used, "in use after closing");
    }

    /** A stream of the file that has lived through the faults must work again. */
    private void checkStream(Buffer file, int side) {
        try {
            if (side != world.lostSide) {
                followPlan(file, side, true);
                List.copyOf(model.held).forEach(model::close);
            }
        } catch (TierMemException e) {
            require(String.valueOf(e.getMessage()).contains(UNMAPPED), "a stream has not recovered: " + e.getMessage());
        }
    }

    /** Every page must come back, unless a fault destroyed its only copy. */
    private void readAll(Buffer buffer, int side) {
        for (int offset = 0; offset < buffer.size(); offset += PAGE * world.scale) {
            var part = new Part(buffer, offset, Math.min(PAGE * world.scale, buffer.size() - offset), Use.READ);
            note("read on " + side + " " + part);
            try {
                var held = new Held(
                        side, List.of(part), World.side(buffer.owner, side).lease(part.range()));
                model.granted(held);
                model.close(held);
            } catch (TierMemException e) {
                boolean destroyed = switch (e.reason()) {
                    case DAMAGED -> world.corrupting;
                    case UNAVAILABLE ->
                        world.lostSide > 0 && buffer.writers.get(world.lostSide) && !buffer.expected.isReadOnly();
                    case IO -> world.faulty && String.valueOf(e.getMessage()).contains(UNMAPPED);
                    default -> false;
                };
                require(destroyed, "no progress after the faults stopped: " + e.getMessage());
            }
        }
    }

    private void requireNone(ToLongBiFunction<Stats, Tier> bytes, String what) {
        Stats stats = world.memory.stats();
        for (Tier tier : Tier.values()) {
            require(bytes.applyAsLong(stats, tier) == 0, tier + " has bytes " + what);
        }
    }

    private <T> T pick(List<T> items) {
        return items.get(random.nextInt(items.size()));
    }
}

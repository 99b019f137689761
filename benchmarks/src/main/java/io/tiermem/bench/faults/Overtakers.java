package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.Model.require;
import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Side;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** Checks that no waiter is passed for ever: a lease must be granted although short ones that overlap keep coming. */
final class Overtakers {
    private static final int QUOTA_PAGES = 4;

    private final World world;
    private final SplittableRandom random;

    Overtakers(World world, SplittableRandom random) {
        this.world = world;
        this.random = random;
    }

    /** Runs once the faults have stopped, and the budgets have room. */
    void check(Path file) {
        try (Tenant tenant = world.memory.tenant("overtaken")) {
            for (Tier tier : world.tiers) {
                tenant.quota(tier, 0, tier == Tier.CXL ? 0 : (long) QUOTA_PAGES * PAGE);
            }
            int side = random.nextInt(world.gpus + 1);
            Side other = World.side(tenant, side == world.lostSide ? 0 : side);
            Region weights = tenant.map(file);
            Range rest = weights.slice(PAGE, (long) QUOTA_PAGES * PAGE);
            race(other, weights.slice(0, 1), other, rest, "a large lease");
            if (!other.equals(tenant)) {
                Region shared = tenant.allocate(PAGE);
                race(other, shared, tenant, shared.forWrite(), "a writer");
                race(tenant, shared.forWrite(), other, shared, "a reader");
            }
        }
    }

    private void race(Side busy, Range small, Side patient, Range wanted, String who) {
        Duration hold = Duration.ofNanos(20_000 + random.nextInt(100_000));
        Lease held = busy.lease(small);
        CompletableFuture<Lease> waiter = patient.leaseAsync(List.of(wanted));
        while (!waiter.isDone()) {
            CompletableFuture<Lease> next = busy.leaseAsync(List.of(small));
            world.machine.advance(hold);
            held.close();
            while (!next.isDone() && !waiter.isDone()) {
                world.machine.advance(hold);
            }
            if (!next.cancel(true)) {
                held = next.join();
            }
        }
        held.close();
        require(!waiter.isCompletedExceptionally(), who + " was passed until it timed out");
        waiter.join().close();
    }
}

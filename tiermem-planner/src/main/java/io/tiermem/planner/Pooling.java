package io.tiermem.planner;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.Region;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * Runs the runtime's tenants through the same seeded demand twice: held to equal shares of the memory, and with those
 * shares guaranteed but lent while unused. A tenant holds a base, allocates up to its peak for a burst, and frees that
 * afterwards. In each period it writes to pages at random, as many as it holds; what does not fit goes to scratch.
 */
public final class Pooling {
    /** The pages of a tenant at its peak. Results are shares, so the scale does not matter. */
    public static final int PEAK = 40;

    public static final int PERIODS = 100;

    /** Memory is enough when at most this share of the accesses read from scratch. */
    public static final double ENOUGH = 0.01;

    /**
     * The demand.
     *
     * @param base the share of its peak that a tenant holds between bursts
     * @param busy the chance of a burst in each period
     * @param together the chance that a tenant follows the common schedule in a period, and not its own
     */
    public record Demand(int tenants, double base, double busy, double together, long seed) {}

    /** The share of the accesses that page, with a memory of this share of the sum of the peaks. */
    public record Paging(double capacity, double fixed, double pooled) {
        /** Returns the share of the paging that pooling removes. */
        public double cut() {
            return fixed == 0 ? 0 : 1 - pooled / fixed;
        }
    }

    /** The memory that each way needs, and the mean demand, as shares of the sum of the peaks. */
    public record Result(double meanDemand, double fixedNeeds, double pooledNeeds, List<Paging> paging) {
        public double saving() {
            return 1 - pooledNeeds / fixedNeeds;
        }
    }

    private record Setup(int share, boolean pooled) {}

    private final Demand demand;
    private final int base;
    private final boolean[][] bursts;
    private final Map<Setup, Double> runs = new HashMap<>();
    private long accesses;

    private Pooling(Demand demand) {
        this.demand = demand;
        base = Math.clamp(Math.round(demand.base * PEAK), 1, PEAK);
        bursts = new boolean[PERIODS][demand.tenants];
        var random = new SplittableRandom(demand.seed);
        for (boolean[] period : bursts) {
            boolean common = random.nextDouble() < demand.busy;
            for (int tenant = 0; tenant < period.length; tenant++) {
                boolean own = random.nextDouble() < demand.busy;
                period[tenant] = random.nextDouble() < demand.together ? common : own;
                accesses += period[tenant] ? PEAK : base;
            }
        }
    }

    public static Result compare(Demand demand) {
        if (demand.tenants > 32) {
            throw Errors.badInput("cannot emulate " + demand.tenants + " tenants; give up to 32");
        }
        var pooling = new Pooling(demand);
        List<Paging> paging = new ArrayList<>();
        for (int share = PEAK * 4 / 10; share < PEAK; share += PEAK / 5) {
            paging.add(new Paging((double) share / PEAK, pooling.paging(share, false), pooling.paging(share, true)));
        }
        double mean = (double) pooling.accesses / PERIODS / demand.tenants / PEAK;
        return new Result(mean, pooling.needs(false), pooling.needs(true), List.copyOf(paging));
    }

    /** Bisects for the least memory that is enough, from what the runs so far have shown. */
    private double needs(boolean pooled) {
        int low = 1;
        int high = PEAK;
        for (int share = PEAK - 1; share > 0 && low == 1; share--) {
            Double known = runs.get(new Setup(share, pooled));
            if (known != null && known <= ENOUGH) {
                high = share;
            } else if (known != null) {
                low = share + 1;
            }
        }
        while (low < high) {
            int middle = (low + high) / 2;
            if (paging(middle, pooled) <= ENOUGH) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        return (double) high / PEAK;
    }

    private double paging(int share, boolean pooled) {
        return runs.computeIfAbsent(new Setup(share, pooled), this::run);
    }

    private double run(Setup setup) {
        long share = setup.share * PAGE_SIZE;
        try (TieredMemory memory = TierMem.builder()
                .backend(EmulatedMachine.builder().countOnly().build())
                .dram(share * demand.tenants)
                .scratch(Path.of("scratch"))
                .checkedLeases(false)
                .build()) {
            List<User> users = new ArrayList<>();
            for (int i = 0; i < demand.tenants; i++) {
                users.add(new User(
                        memory.tenant("tenant " + i).quota(Tier.DRAM, share, setup.pooled ? Long.MAX_VALUE : share)));
            }
            var random = new SplittableRandom(demand.seed);
            for (boolean[] period : bursts) {
                for (int i = 0; i < period.length; i++) {
                    users.get(i).burst(period[i]);
                }
                for (int turn = 0; turn < PEAK; turn++) {
                    for (User user : users) {
                        user.write(turn, random);
                    }
                }
            }
            return (double) memory.stats().bytesRead(Tier.NVME) / PAGE_SIZE / accesses;
        }
    }

    private final class User {
        private final Tenant tenant;
        private final Region lasting;
        private @Nullable Region extra;

        User(Tenant tenant) {
            this.tenant = tenant;
            lasting = filled(base);
        }

        private Region filled(int pages) {
            Region region = tenant.allocate(pages * PAGE_SIZE);
            for (int page = 0; page < pages; page++) {
                write(region, page);
            }
            return region;
        }

        void burst(boolean on) {
            if (on && extra == null && base < PEAK) {
                extra = filled(PEAK - base);
            } else if (!on && extra != null) {
                extra.close();
                extra = null;
            }
        }

        void write(int turn, SplittableRandom random) {
            int pages = extra == null ? base : PEAK;
            if (turn < pages) {
                int page = random.nextInt(pages);
                write(extra != null && page >= base ? extra : lasting, page >= base ? page - base : page);
            }
        }

        private void write(Region region, int page) {
            tenant.lease(region.slice(page * PAGE_SIZE, 1).forWrite()).close();
        }
    }
}

package io.tiermem.bench;

import static io.tiermem.bench.RoutedModel.EXPERTS;

import io.tiermem.TierMem;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.SliceStats;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Decodes with Qwen3-30B-A3B's experts on an emulated GPU that holds a quarter of them, over DRAM that holds them all.
 * The routing is skewed and nothing is hinted, so the engine waits for every miss.
 */
final class DeviceExperts implements AutoCloseable {
    private static final int LAYERS = 48;
    private static final int USED = 8;
    /** An expert has a matrix for its gate, one up and one down, each in a tensor of all the layer's experts. */
    private static final int MATRICES = 3;

    private static final long WEIGHTS_IN_MATRIX = 2048 * 768;
    private static final int WARM_TOKENS = 96;
    private static final int TIMED_TOKENS = 64;

    /** @param shareOfFloor the time that the missed bytes need on the link, over the time that the engine waited */
    record Result(double shareOfFloor, double missRate) {}

    private final EmulatedMachine machine =
            EmulatedMachine.builder().countOnly().build();
    private final long matrixBytes;
    private final TieredMemory memory;
    private final Region file;
    private final SliceCache cache;
    private final List<List<Set<Integer>>> routing;

    private DeviceExperts(double bitsPerWeight) {
        matrixBytes = Math.round(WEIGHTS_IN_MATRIX * bitsPerWeight / Byte.SIZE);
        long bytes = matrixBytes * MATRICES * EXPERTS * LAYERS;
        memory = TierMem.builder()
                .backend(machine)
                .hbm(bytes / 4)
                .dram(2 * bytes)
                .build();
        file = memory.map(machine.file(bytes));
        cache = memory.devices().getFirst().sliceCache();
        var random = new SplittableRandom(1);
        routing = Stream.generate(() -> RoutedModel.seeded(random, WARM_TOKENS + TIMED_TOKENS, USED))
                .limit(LAYERS)
                .toList();
    }

    static Result measure(double bitsPerWeight) {
        try (var model = new DeviceExperts(bitsPerWeight)) {
            return model.measure();
        }
    }

    private Result measure() {
        List<Integer> all = IntStream.range(0, EXPERTS).boxed().toList();
        for (int layer = 0; layer < LAYERS; layer++) {
            var _ = compute(cache.leaseOnce(slices(layer, all)), all.size());
        }
        var _ = decode(0, WARM_TOKENS);
        SliceStats before = cache.stats();
        long fromDisk = memory.stats().bytesRead(Tier.NVME);
        Duration waited = decode(WARM_TOKENS, WARM_TOKENS + TIMED_TOKENS);
        if (memory.stats().bytesRead(Tier.NVME) != fromDisk) {
            throw new IllegalStateException("the experts came from NVMe, not from DRAM");
        }
        double misses = (double) (cache.stats().misses() - before.misses());
        double floorNanos = misses * matrixBytes * 1e9 / Profile.PCIE_5_X16.bandwidth();
        return new Result(floorNanos / waited.toNanos(), misses / (TIMED_TOKENS * LAYERS * USED * MATRICES));
    }

    /** Returns all the time that some tokens took outside their kernels. */
    private Duration decode(int firstToken, int endToken) {
        Duration start = machine.elapsed();
        Duration computing = Duration.ZERO;
        for (int token = firstToken; token < endToken; token++) {
            for (int layer = 0; layer < LAYERS; layer++) {
                computing = computing.plus(
                        compute(cache.lease(slices(layer, routing.get(layer).get(token))), USED));
            }
        }
        return machine.elapsed().minus(start).minus(computing);
    }

    /** Runs one kernel over all the experts of a lease, at the speed of HBM, closes it, and returns the kernel's time. */
    private Duration compute(SliceLease experts, int count) {
        try (experts) {
            long[] addresses = IntStream.range(0, count * MATRICES)
                    .mapToLong(experts::address)
                    .toArray();
            var time =
                    Duration.ofNanos(Math.round(1e9 * addresses.length * matrixBytes / Profile.H100_HBM.bandwidth()));
            machine.run(0, time, gpu -> {
                for (long address : addresses) {
                    var _ = gpu.read(address, matrixBytes);
                }
            });
            return time;
        }
    }

    private List<Range> slices(int layer, Collection<Integer> experts) {
        List<Range> slices = new ArrayList<>();
        for (int expert : experts) {
            for (long tensor = (long) layer * MATRICES; tensor < (layer + 1L) * MATRICES; tensor++) {
                slices.add(file.slice((tensor * EXPERTS + expert) * matrixBytes, matrixBytes));
            }
        }
        return slices;
    }

    @Override
    public void close() {
        memory.close();
    }
}

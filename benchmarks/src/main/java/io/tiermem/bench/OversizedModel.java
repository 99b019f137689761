package io.tiermem.bench;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.planner.LayerLoop;
import io.tiermem.sim.EmulatedMachine;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiFunction;
import java.util.stream.IntStream;

/** Weights that live in CXL memory and loop through a smaller emulated GPU. Their bytes are only counted. */
final class OversizedModel implements AutoCloseable {
    static final long WEIGHTS = 140_000_000_000L;
    static final long HBM = 80_000_000_000L;
    static final int LAYERS = 80;

    private static final long LAYER = WEIGHTS / LAYERS;
    private static final int WARM_PASSES = 1;
    private static final int TIMED_PASSES = 3;
    private static final int FETCHES = 3 * LAYERS;

    private final EmulatedMachine machine;
    private final TieredMemory memory;
    private final Device gpu;
    private final Plan plan;
    private final Duration declaredAt;
    private final SplittableRandom random = new SplittableRandom(1);

    /** The loop is {@link Device#stream} or {@link Device#plan}. */
    OversizedModel(BiFunction<Device, List<List<Range>>, Plan> loop) {
        machine = EmulatedMachine.builder().countOnly().build();
        memory = TierMem.builder()
                .backend(machine)
                .hbm(HBM)
                .dram("64MiB")
                .cxl("160GB")
                .build();
        gpu = memory.devices().getFirst();
        Region weights = onHost(WEIGHTS);
        declaredAt = machine.elapsed();
        plan = loop.apply(
                gpu,
                IntStream.range(0, LAYERS)
                        .mapToObj(layer -> List.of(weights.slice(layer * LAYER, LAYER)))
                        .toList());
    }

    /** Returns a file that the host has read, so that CXL holds it. */
    private Region onHost(long bytes) {
        Region region = memory.map(machine.file(bytes));
        for (long at = 0; at < bytes; at += LAYER) {
            memory.lease(region.slice(at, Math.min(LAYER, bytes - at))).close();
        }
        return region;
    }

    /** Returns the time from declaring the loop to the end of its first pass, which fills HBM. Call it first. */
    double secondsForFirstPass(Duration computePerLayer) {
        var _ = passes(1, computePerLayer);
        return machine.elapsed().minus(declaredAt).toNanos() / 1e9;
    }

    double secondsPerPass(Duration computePerLayer) {
        passes(WARM_PASSES, computePerLayer);
        long fromDisk = memory.stats().bytesRead(Tier.NVME);
        double seconds = passes(TIMED_PASSES, computePerLayer);
        if (memory.stats().bytesRead(Tier.NVME) != fromDisk) {
            throw new IllegalStateException("the weights came from NVMe, not from CXL");
        }
        return seconds;
    }

    private double passes(int count, Duration computePerLayer) {
        return new LayerLoop(machine, plan)
                .secondsPerPass(
                        count,
                        (layer, _) -> machine.run(0, computePerLayer, device -> device.read(layer.address(), LAYER)));
    }

    /**
     * Returns the p99 of leases on pages that the GPU has never had. Each comes in a step of the plan: while the next
     * steps are being fetched, or after they have arrived.
     */
    double demandMicros(int pages, boolean loaded) {
        long size = pages * PAGE_SIZE;
        double[] micros = new double[FETCHES];
        try (Region cold = onHost(FETCHES * size)) {
            for (int taken = 0, step = 0; taken < FETCHES; step++) {
                if (step == 4 * FETCHES) {
                    throw new IllegalStateException("the plan's background traffic is not as the benchmark needs it");
                }
                try (Lease _ = plan.acquire(step % LAYERS)) {
                    machine.advance(Duration.ofNanos(random.nextLong(1_000_000)).plusMillis(loaded ? 0 : 100));
                    if (moving() == loaded) {
                        micros[taken] = microsToLease(cold.slice(taken * size, size));
                        taken++;
                    }
                    machine.advance(Duration.ofMillis(12));
                }
            }
        }
        Arrays.sort(micros);
        return micros[Math.ceilDiv(99 * FETCHES, 100) - 1];
    }

    /** Returns whether pages are arriving on the GPU. */
    private boolean moving() {
        long before = gpu.stats().bytesWritten(Tier.HBM);
        machine.advance(Duration.ofNanos(200_000));
        return gpu.stats().bytesWritten(Tier.HBM) > before;
    }

    private double microsToLease(Range range) {
        Duration start = machine.elapsed();
        gpu.lease(range).close();
        return machine.elapsed().minus(start).toNanos() / 1e3;
    }

    @Override
    public void close() {
        memory.close();
    }
}

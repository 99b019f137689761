package io.tiermem.examples;

import io.tiermem.TierMem;
import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.sim.EmulatedMachine;
import java.time.Duration;
import java.util.stream.IntStream;

/** Runs 32 GB of weights on an emulated GPU that may hold 24 GB, with no GPU, no file and little memory. */
public final class LargerThanHbm {
    private static final int LAYERS = 32;
    private static final long LAYER = 1_000_000_000;
    private static final int TENSORS = 8;
    private static final long TENSOR = LAYER / TENSORS;

    private LargerThanHbm() {}

    public static void main(String[] args) {
        EmulatedMachine machine = EmulatedMachine.builder().countOnly().build();
        try (var memory =
                TierMem.builder().backend(machine).hbm("24GB").dram("40GB").build()) {
            Device gpu = memory.devices().getFirst();
            Region weights = memory.map(machine.file(LAYERS * LAYER));
            Plan plan = gpu.stream(IntStream.range(0, LAYERS)
                    .mapToObj(layer -> IntStream.range(0, TENSORS)
                            .mapToObj(tensor -> weights.slice(layer * LAYER + tensor * TENSOR, TENSOR))
                            .toList())
                    .toList());
            for (int token = 0; token < 4; token++) {
                Duration start = machine.elapsed();
                long copied = gpu.stats().bytesWritten(Tier.HBM);
                for (int layer = 0; layer < LAYERS; layer++) {
                    try (Lease lease = plan.acquire(layer)) {
                        machine.run(0, Duration.ofMillis(5), device -> {
                            for (int tensor = 0; tensor < TENSORS; tensor++) {
                                device.read(lease.address(tensor), TENSOR); // It holds only during this lease.
                            }
                        });
                    }
                }
                System.out.printf(
                        "%d MB copied to the GPU in %d ms (emulated)%n",
                        (gpu.stats().bytesWritten(Tier.HBM) - copied) / 1_000_000,
                        machine.elapsed().minus(start).toMillis());
            }
        }
    }
}

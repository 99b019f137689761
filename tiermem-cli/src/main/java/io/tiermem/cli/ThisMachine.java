package io.tiermem.cli;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.planner.Hardware;
import io.tiermem.shim.HostCheck;
import io.tiermem.shim.HostCheck.Finding;
import io.tiermem.sim.Profile;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Measures this host's memory and drive for the planner, in about a second. */
public final class ThisMachine {
    /** What one processor is assumed to do with an engine's vector kernels. */
    private static final double FLOPS_OF_A_PROCESSOR = 50e9;

    /** The bytes of quantized weights that one is assumed to decode with in a second, if memory keeps up. */
    private static final double SPEED_OF_A_PROCESSOR = 5e9;

    /** More than the processors' caches hold. */
    private static final long MOST_PROBE_BYTES = 256 << 20;

    private static final int ROUNDS = 3;

    private ThisMachine() {}

    /** Returns the host, with the most DRAM that {@code generate} takes by default, and the drive of a writable folder. */
    public static Hardware measure(Path folder) {
        List<Finding> findings = HostCheck.run(folder, -1, null);
        double drive = speed(findings, "NVMe");
        int processors = Runtime.getRuntime().availableProcessors();
        long available = DefaultBudget.available();
        double memory = readSpeed(Math.min(MOST_PROBE_BYTES, available / 8), processors);
        Profile dram = Profile.DDR5
                .withCapacity(DefaultBudget.most(available))
                .withBandwidth(Math.min(memory, processors * SPEED_OF_A_PROCESSOR));
        Profile nvme =
                Profile.NVME_GEN5.withCapacity(folder.toFile().getTotalSpace()).withBandwidth(drive);
        return new Hardware(Map.of(Tier.DRAM, dram, Tier.NVME, nvme), 1, null, processors * FLOPS_OF_A_PROCESSOR, null);
    }

    private static double speed(List<Finding> findings, String name) {
        // A host without real tiers has one finding, which says so.
        Finding found = findings.stream()
                .filter(finding -> finding.name().equals(name))
                .findFirst()
                .orElse(findings.getFirst());
        if (!found.available()) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "--here cannot measure this machine (" + found.detail() + "); give --dram and --nvme instead");
        }
        return found.bytesPerSecond();
    }

    /** Returns the bytes a second that all processors read together, each comparing two parts of a zeroed buffer. */
    private static double readSpeed(long bytes, int processors) {
        long part = bytes / processors / 2;
        try (Arena arena = Arena.ofShared()) {
            MemorySegment buffer = arena.allocate(bytes);
            long best = Long.MAX_VALUE;
            for (int round = 0; round < ROUNDS; round++) {
                long start = System.nanoTime();
                IntStream.range(0, processors).parallel().forEach(i -> {
                    var _ = buffer.asSlice(2L * i * part, part).mismatch(buffer.asSlice((2L * i + 1) * part, part));
                });
                best = Math.min(best, System.nanoTime() - start);
            }
            return 1e9 * bytes / best;
        }
    }
}

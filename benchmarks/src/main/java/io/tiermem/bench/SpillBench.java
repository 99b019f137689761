package io.tiermem.bench;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.TierMem;
import io.tiermem.api.Sizes;
import io.tiermem.api.TieredMemory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Writable memory that is larger than its budget. docs/performance.md has the method. */
@Command(name = "spill", description = "Writing and reading four times the budget against fio; skew; tenants.")
final class SpillBench extends Bench {
    private static final int ROUNDS = 3;

    /** They make the frames, and move enough pages for the compiler to finish. */
    private static final int WARM_UP_SWEEPS = 3;

    @Option(names = "--dram", description = "The budget. Default: 1GiB.")
    private String dram = "1GiB";

    @Override
    void measure(Path folder, Report report) throws Exception {
        Fio.require();
        long budget = Math.max(Sizes.parse(dram) & -(4 * Sweep.CHUNK), 16 * Sweep.CHUNK);
        long data = 4 * budget;
        requireDisk(folder, 10 * budget);
        // Before anything else has grown the heap or the process.
        report.atMost("untouched_144tb_emulated_bytes", (double) AddressSpace.untouchedCost(), 100e6);

        double[][] speeds = new double[6][ROUNDS];
        try (TieredMemory memory =
                TierMem.builder().dram(budget).scratch(folder).build()) {
            for (int i = 0; i < WARM_UP_SWEEPS; i++) {
                var _ = Sweep.over(memory, data);
            }
            for (int round = 0; round < ROUNDS; round++) {
                Path file = folder.resolve("fio");
                speeds[0][round] = Fio.freshWrite(file, data);
                speeds[1][round] = Fio.bandwidth("read", List.of(file));
                Files.delete(file);
                Sweep sweep = Sweep.over(memory, data);
                speeds[2][round] = sweep.writeSpeed();
                speeds[3][round] = sweep.readSpeed();
                say("tiermem writes %.2f GB/s and reads %.2f GB/s"
                        .formatted(sweep.writeSpeed() / 1e9, sweep.readSpeed() / 1e9));
                CheckedFio checked = CheckedFio.measure(file, data);
                speeds[4][round] = checked.writeSpeed();
                speeds[5][round] = checked.readSpeed();
            }
        }
        report.atLeast("write_over_fio", Report.median(speeds[2]) / Report.median(speeds[0]), 0.85);
        report.atLeast("read_over_fio", Report.median(speeds[3]) / Report.median(speeds[1]), 0.85);
        report.put("write_over_checked_fio", Report.median(speeds[2]) / Report.median(speeds[4]));
        report.put("read_over_checked_fio", Report.median(speeds[3]) / Report.median(speeds[5]));
        report.atLeast("skewed_hits_over_best", Skew.hitsOverBest(folder, (int) (budget / 4 / PAGE_SIZE)), 0.93);
        report.atMost("time_per_byte_at_10x", scaling(folder, budget / 4), 1.2);
        report.atMost("rebalance_over_copy", Rebalance.overCopy(folder), 1.0);
        report.put("write_bytes_per_second", (long) Report.median(speeds[2]));
        report.put("read_bytes_per_second", (long) Report.median(speeds[3]));
        report.put("fio_write_bytes_per_second", (long) Report.median(speeds[0]));
        report.put("fio_read_bytes_per_second", (long) Report.median(speeds[1]));
        report.put("checked_fio_write_bytes_per_second", (long) Report.median(speeds[4]));
        report.put("checked_fio_read_bytes_per_second", (long) Report.median(speeds[5]));
        report.put("budget_bytes", budget);
    }

    /** Grows the budget with the data, so that the same share spills and every table is ten times as large. */
    private static double scaling(Path folder, long budget) {
        double[] seconds = new double[2];
        for (int i = 0; i < 2; i++) {
            long scaled = i == 0 ? budget : 10 * budget;
            try (TieredMemory memory =
                    TierMem.builder().dram(scaled).scratch(folder).build()) {
                var _ = Sweep.over(memory, scaled);
                double[] rounds = new double[ROUNDS];
                for (int round = 0; round < ROUNDS; round++) {
                    rounds[round] = Sweep.over(memory, 4 * scaled).seconds() / (4 * scaled);
                }
                seconds[i] = Report.median(rounds);
                say("%s of data: %.2f s/GB".formatted(Sizes.format(4 * scaled), seconds[i] * 1e9));
            }
        }
        return seconds[1] / seconds[0];
    }
}

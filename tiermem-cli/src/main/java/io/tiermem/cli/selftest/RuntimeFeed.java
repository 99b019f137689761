package io.tiermem.cli.selftest;

import io.tiermem.TierMem;
import io.tiermem.api.Device;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.shim.cuda.GpuProbe;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.IntToLongFunction;
import java.util.function.ObjDoubleConsumer;

/** Feeds a GPU from a mapped file through tiermem, with enough DRAM for all the weights, as its peers have. */
record RuntimeFeed(TieredMemory memory, IntFunction<Lease> leases) implements Feed {
    static void run(Job job, GpuProbe probe, ObjDoubleConsumer<String> figures) {
        Schedule schedule = job.schedule();
        try (TieredMemory memory = TierMem.builder()
                        .dram(schedule.byteSize() * 3 / 2 + schedule.budget() / 2)
                        .hbm(schedule.budget())
                        .gpus(Job.GPU)
                        .build();
                Region weights = memory.map(Path.of(job.file()))) {
            Device device = memory.devices().getFirst();
            List<List<Range>> steps = schedule.steps().stream()
                    .map(step -> step.stream()
                            .map(span -> weights.slice(span.offset(), span.byteSize()))
                            .toList())
                    .toList();
            if (job.part() == Part.EXPERTS_CACHE) {
                try (SliceCache cache = device.sliceCache()) {
                    new RuntimeFeed(memory, step -> cache.lease(steps.get(step))).measure(job, probe, figures);
                }
            } else {
                try (Plan plan = job.part() == Part.MODEL_STREAM ? device.stream(steps) : device.plan(steps)) {
                    new RuntimeFeed(memory, plan::acquire).measure(job, probe, figures);
                }
            }
            Mismatch.unless(memory.stats().peak(Tier.HBM) <= schedule.budget(), "it took more HBM than its budget");
        }
    }

    @Override
    public void use(int step, Consumer<IntToLongFunction> kernel) {
        try (Lease lease = leases.apply(step)) {
            kernel.accept(lease::address);
        }
    }

    @Override
    public Map<String, Long> counters() {
        return new TreeMap<>(Map.of(
                "copied", memory.stats().bytesWritten(Tier.HBM),
                "drive", memory.stats().bytesRead(Tier.NVME)));
    }
}

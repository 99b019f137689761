package io.tiermem.cli.selftest;

import io.tiermem.api.Sizes;
import io.tiermem.cli.selftest.SelfTest.Check;
import io.tiermem.cli.selftest.SelfTest.Status;
import io.tiermem.shim.DriveCosts;
import io.tiermem.shim.cuda.CopyCosts;
import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.shim.cuda.MappingCosts;
import java.io.Serializable;
import java.nio.file.Path;
import java.util.function.ObjDoubleConsumer;

/**
 * One measurement and its sizes.
 *
 * @param room the bytes of each side's memory in which to time the driver's calls
 * @param rounds how often to repeat what is timed
 * @param file holds the weights, if the part reads a file
 */
record Job(Part part, long room, int rounds, String file, Schedule schedule) implements Serializable {
    /** The GPU that is measured. {@code CUDA_VISIBLE_DEVICES} can make it any. */
    static final int GPU = 0;

    /** Measures in this process, giving each figure as soon as it is known. */
    Check run(ObjDoubleConsumer<String> figures) {
        try (GpuProbe probe = GpuProbe.open(GPU, Long.BYTES)) {
            return new Check(part.title(), Status.PASSED, measure(probe, figures));
        } catch (UnsupportedOperationException e) {
            return new Check(part.title(), Status.SKIPPED, String.valueOf(e.getMessage()));
        } catch (RuntimeException e) {
            return new Check(part.title(), Status.FAILED, SelfTest.why(e));
        }
    }

    private String measure(GpuProbe probe, ObjDoubleConsumer<String> figures) {
        var drive = new DriveCosts(Path.of(file), Math.min(room, schedule.byteSize()), figures);
        switch (part) {
            case MAPPING -> new MappingCosts(probe, room, rounds, figures).mapping();
            case PINNING -> new MappingCosts(probe, room, rounds, figures).pinning();
            case OVERLAP -> new MappingCosts(probe, room, rounds, figures).overlap();
            case PEER -> new MappingCosts(probe, room, rounds, figures).peer();
            case COPIES -> new CopyCosts(probe, room, rounds, figures).copies();
            case BATCHES -> new CopyCosts(probe, room, rounds, figures).batches();
            case DRIVE_READS -> {
                return drive.toHost();
            }
            case RING_READS -> {
                return drive.throughRing(probe, GPU);
            }
            case DIRECT_READS -> {
                return drive.throughCuFile(probe, GPU);
            }
            case MODEL_MEMCPY -> new PinnedLayers(probe, schedule).measure(this, probe, figures);
            case EXPERTS_MEMCPY -> new PinnedExperts(probe, schedule).measure(this, probe, figures);
            case MODEL_MANAGED, EXPERTS_MANAGED -> {
                var feed = new ManagedFeed(probe, schedule, part == Part.MODEL_MANAGED);
                figures.accept(part.key() + "_budget_bytes", (double) probe.freeMemory());
                feed.measure(this, probe, figures);
            }
            case MODEL_STREAM, MODEL_PLAN, EXPERTS_CACHE -> RuntimeFeed.run(this, probe, figures);
        }
        return part.hasPasses()
                ? schedule.steps().size() + " steps over " + Sizes.format(schedule.byteSize()) + " in "
                        + Sizes.format(schedule.budget()) + " of HBM"
                : "timed in " + Sizes.format(room);
    }
}

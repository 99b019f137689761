package io.tiermem.cli.selftest;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.cli.selftest.SelfTest.Check;
import io.tiermem.cli.selftest.SelfTest.Status;
import io.tiermem.trace.Routing;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.ObjDoubleConsumer;
import org.jspecify.annotations.Nullable;

/** Runs every {@link Part} that has room and time, and gathers their figures. No part depends on another's success. */
final class Measurements {
    /** This leaves the self-test's other checks 80 seconds of its five minutes. */
    private static final Duration MOST_TIME = Duration.ofSeconds(220);

    private static final Duration MOST_PART_TIME = Duration.ofSeconds(35);

    /** Runs a job for at most some time. */
    interface Runner {
        Check run(Job job, Duration limit, ObjDoubleConsumer<String> figures);
    }

    private final Scale scale;
    private final Runner runner;
    private final Consumer<String> progress;
    private final Map<String, Double> figures = Collections.synchronizedMap(new LinkedHashMap<>());
    private final long start = System.nanoTime();

    Measurements(Scale scale, Runner runner, Consumer<String> progress) {
        this.scale = scale;
        this.runner = runner;
        this.progress = progress;
    }

    Map<String, Double> figures() {
        return new LinkedHashMap<>(figures);
    }

    /** Returns a check for each part. A null routing stands for the made-up one. */
    List<Check> run(Path folder, @Nullable Routing routing) {
        progress.accept("Writing a model to " + folder);
        try (WeightsFile file = WeightsFile.write(folder, Math.max(PAGE_SIZE, scale.layerBytes()))) {
            note("drive_write_bytes_per_second", file.writeSpeed());
            return runParts(file.layerBytes(), routing, file.path().toString(), null);
        } catch (IOException e) {
            String noFile = "cannot write a model in " + folder + ": " + e.getMessage() + "; give another --dir";
            return runParts(Math.max(PAGE_SIZE, scale.layerBytes()), routing, "", noFile);
        }
    }

    private List<Check> runParts(long layerBytes, @Nullable Routing routing, String file, @Nullable String noFile) {
        Schedule model = Schedule.model(layerBytes);
        Schedule experts = Schedule.experts(
                routing != null ? routing : Schedule.skewedRouting(model.byteSize()), model.byteSize());
        noteSizes("model", model);
        noteSizes("experts", experts);
        List<Check> checks = new ArrayList<>();
        for (Part part : Part.values()) {
            Duration left = MOST_TIME.minusNanos(System.nanoTime() - start);
            if (part.readsFile && noFile != null) {
                checks.add(new Check(part.title(), Status.SKIPPED, noFile));
            } else if (part.hasPasses() && scale.layerBytes() == 0) {
                checks.add(new Check(part.title(), Status.SKIPPED, "it needs 128 MiB of HBM and 448 MiB of DRAM free"));
            } else if (left.toSeconds() < 5) {
                checks.add(new Check(part.title(), Status.SKIPPED, "the parts before it took all the time"));
            } else {
                progress.accept("Measuring " + part.title());
                var job = new Job(part, scale.room(), scale.rounds(), file, part.usesExperts() ? experts : model);
                checks.add(runner.run(job, Collections.min(List.of(left, MOST_PART_TIME)), this::note));
            }
        }
        compare(Part.MODEL_MEMCPY, Part.MODEL_STREAM, Part.MODEL_PLAN, Part.MODEL_MANAGED);
        compare(Part.EXPERTS_MEMCPY, Part.EXPERTS_CACHE, Part.EXPERTS_MANAGED);
        return checks;
    }

    private void noteSizes(String name, Schedule schedule) {
        note(name + "_bytes", (double) schedule.byteSize());
        note(name + "_budget_bytes", (double) schedule.budget());
    }

    private void compare(Part plain, Part... others) {
        Double plainSeconds = figures.get(plain.key() + "_pass_seconds");
        for (Part other : others) {
            Double seconds = figures.get(other.key() + "_pass_seconds");
            if (plainSeconds != null && seconds != null) {
                note(other.key() + "_share_of_memcpy", plainSeconds / seconds);
            }
        }
    }

    /** A figure is also shown at once, so that it outlives whatever ends this process. */
    private void note(String key, double value) {
        figures.put(key, value);
        progress.accept("  " + key + " " + (float) value);
    }
}

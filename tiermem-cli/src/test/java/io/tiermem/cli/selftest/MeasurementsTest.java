package io.tiermem.cli.selftest;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.cli.selftest.Schedule.Span;
import io.tiermem.cli.selftest.SelfTest.Check;
import io.tiermem.cli.selftest.SelfTest.Status;
import io.tiermem.trace.Routing;
import io.tiermem.trace.Routing.Choice;
import io.tiermem.trace.Routing.Expert;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class MeasurementsTest {
    private static final long MIB = 1L << 20;

    @TempDir
    Path folder;

    private final Map<String, Double> figures = new HashMap<>();

    @AfterEach
    void forget() {
        LoadedDouble.forget();
    }

    /** Each token uses two of a layer's 16 experts. */
    private static Routing routing(int layers, long expertBytes) {
        return new Routing(IntStream.range(0, 8 * layers)
                .mapToObj(step -> new Choice(
                        step / layers,
                        step % layers,
                        List.of(
                                new Expert(step % layers, step / layers, expertBytes),
                                new Expert(step % layers, 8 + step / layers, expertBytes))))
                .toList());
    }

    private Map<String, Status> measureHere(Scale scale, Path where) {
        var measurements = new Measurements(scale, (job, _, sink) -> job.run(sink), _ -> {});
        Map<String, Status> statuses = new HashMap<>();
        measurements.run(where, routing(2, MIB + 3)).forEach(check -> statuses.put(check.name(), check.status()));
        figures.putAll(measurements.figures());
        return statuses;
    }

    @Test
    void measuresWhatItCanOnAPoorHost() throws Throwable {
        var driver = LoadedDouble.use(
                folder, Map.of("devices", 1L, "memory", 160 * MIB, "no_batches", 1L, "no_pinning", 1L));
        assertThat(measureHere(new Scale(128 * MIB, 2 * MIB, 1), folder.resolve("absent")))
                .doesNotContainValue(Status.FAILED)
                .containsEntry("GPU 0 pinning", Status.SKIPPED)
                .containsEntry("GPU 0 batches", Status.SKIPPED)
                .containsEntry("GPU 0 peer", Status.SKIPPED)
                .containsEntry("GPU 0 model stream", Status.SKIPPED);
        assertThat(figures)
                .containsKeys("release_128mib_seconds", "queued_piece_seconds", "model_managed_share_of_memcpy")
                .doesNotContainKeys("batched_piece_seconds", "model_stream_share_of_memcpy")
                .containsEntry("model_memcpy_copied_bytes", 26.0 * 2 * MIB);
        assertThat(figures.get("model_managed_budget_bytes")).isBetween(64.0 * MIB, 66.0 * MIB);
        assertThat(driver.violation()).isEmpty();
    }

    @Test
    void givesNoTimeForWrongBytes() throws Throwable {
        var _ = LoadedDouble.use(folder, Map.of("devices", 1L, "memory", 160 * MIB, "corrupt", 1L));
        Map<String, Status> statuses = measureHere(Scale.SMALLEST, folder);
        for (String part : List.of(
                "ring reads", "model memcpy", "model stream", "model plan", "experts memcpy", "experts cache")) {
            assertThat(statuses).containsEntry("GPU 0 " + part, Status.FAILED);
            assertThat(figures).doesNotContainKey(part.replace(' ', '_') + "_pass_seconds");
        }
        assertThat(figures).containsKeys("map_2mib_seconds", "experts_managed_pass_seconds");
    }

    private Check runScript(String ending, Duration limit) {
        var job = new Job(Part.MAPPING, MIB, 1, "", Schedule.model(2 * MIB));
        String script = "cat >/dev/null; echo noise; printf 'figure\\tkept\\t1.5\\n'; " + ending;
        return JobProcess.run(List.of("sh", "-c", script), job, limit, figures::put);
    }

    @Test
    void keepsTheFiguresOfAProcessThatDies() {
        Check check = runScript("exit 134", Duration.ofSeconds(30));
        assertThat(check.status()).isEqualTo(Status.FAILED);
        assertThat(check.detail()).contains("code 134");
        assertThat(figures).isEqualTo(Map.of("kept", 1.5));
    }

    @Test
    void stopsAProcessThatHangs() {
        assertThat(runScript("exec sleep 60", Duration.ofMillis(200)).detail()).contains("stopped");
        assertThat(ProcessHandle.current().children())
                .noneMatch(child -> child.info().command().orElse("").endsWith("sleep"));
    }

    @Test
    void scalesToTheSmallerMemory() {
        assertThat(Scale.of(80_000 * MIB, 100_000 * MIB)).isEqualTo(new Scale(1024 * MIB, 64 * MIB, 21));
        assertThat(Scale.of(1000 * MIB, 100_000 * MIB)).isEqualTo(new Scale(128 * MIB, 14 * MIB, 21));
        assertThat(Scale.of(80_000 * MIB, 400 * MIB)).isEqualTo(new Scale(64 * MIB, 0, 21));
    }

    @Test
    void keepsTheLayersOfATraceThatFitAtTheirTrueSize() {
        Schedule schedule = Schedule.experts(routing(10, 3 * MIB), 100 * MIB);
        assertThat(schedule.byteSize()).isEqualTo(2 * 16 * 3 * MIB);
        assertThat(schedule.steps()).hasSize(2 * 8);
        assertThat(schedule.steps().getFirst()).containsExactly(new Span(0, 3 * MIB), new Span(24 * MIB, 3 * MIB));
    }

    @Test
    void fitsExpertsOfAnySize() {
        for (long bytes : new long[] {0, 1, 4097, 1L << 40}) {
            Schedule schedule = Schedule.experts(routing(3, bytes), 100 * MIB);
            assertThat(schedule.byteSize()).isBetween(1L, 100 * MIB);
            assertThat(schedule.steps())
                    .isNotEmpty()
                    .allSatisfy(step -> assertThat(step)
                            .hasSize(2)
                            .allMatch(span -> span.byteSize() % 8 == 0 && 4 * span.byteSize() <= schedule.budget()));
        }
    }
}

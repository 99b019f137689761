package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.selftest.LoadedDouble;
import io.tiermem.cli.selftest.SelfTest.Measured;
import io.tiermem.cli.selftest.SelfTest.Report;
import io.tiermem.cli.selftest.Transfer;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class SelfTestTest {
    private static final String LIBRARY = "tiermem.cuda.library";

    @TempDir
    Path folder;

    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();
    private final Terminal terminal = new Terminal(new PrintWriter(out, true), new PrintWriter(err, true), 0);

    @AfterEach
    void forget() {
        LoadedDouble.forget();
    }

    private JsonNode selfTest(int exit) throws IOException {
        int code = new Cli(terminal, new Environment(Map.of()))
                .run("doctor", "--self-test", "--json", "--dir", folder.toString());
        assertThat(code).as("%s%s", out, err).isEqualTo(exit);
        return new ObjectMapper().readTree(out.toString());
    }

    private static Map<String, String> statuses(JsonNode report) {
        Map<String, String> statuses = new HashMap<>();
        report.get("checks")
                .forEach(check -> statuses.put(
                        check.get("name").asText(), check.get("status").asText()));
        return statuses;
    }

    @Test
    void skipsHbmWithoutADriver() throws IOException {
        System.setProperty(LIBRARY, folder.resolve("absent.so").toString());
        assertThat(statuses(selfTest(0)))
                .containsAllEntriesOf(
                        Map.of("DRAM", "passed", "NVMe files", "passed", "NVMe scratch", "passed", "HBM", "skipped"));
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    void measuresTheDoubleAndLabelsItsFigures() throws Throwable {
        var _ = LoadedDouble.use(folder, Map.of("devices", 2L));
        JsonNode report = selfTest(0);
        assertThat(statuses(report))
                .containsAllEntriesOf(
                        Map.of("GPU 0 files", "passed", "GPU 1 transfers", "passed", "all GPUs", "passed"));
        assertThat(report.get("test_double").asBoolean()).isTrue();
        assertThat(report.get("transfers")).isEmpty();
        assertThat(report.has("figures")).isFalse();
        JsonNode figures = report.get("test_double_figures");
        assertThat(figures.fieldNames())
                .toIterable()
                .contains(
                        "grant_32mib_seconds",
                        "unregister_2mib_seconds",
                        "copy_call_seconds",
                        "to_host_latency_seconds",
                        "batched_piece_seconds",
                        "mapping_overlap",
                        "peer_bytes_per_second",
                        "drive_read_latency_seconds",
                        "ring_read_bytes_per_second",
                        "model_stream_share_of_memcpy",
                        "model_plan_share_of_memcpy",
                        "model_managed_share_of_memcpy",
                        "experts_cache_share_of_memcpy",
                        "experts_managed_share_of_memcpy");
        assertThat(figures.get("model_bytes").asDouble())
                .isEqualTo(1.75 * figures.get("model_budget_bytes").asDouble());
        // The plain copies come from DRAM, so the runtime's must too, although cuFile is present.
        for (String contender : List.of("model_stream", "model_plan", "experts_cache")) {
            assertThat(figures.get(contender + "_drive_bytes").asDouble())
                    .as(contender)
                    .isZero();
        }
        // Only a file system with direct I/O can take cuFile's path.
        assertThat(figures.has("direct_read_bytes_per_second"))
                .isEqualTo("passed".equals(statuses(report).get("GPU 0 direct reads")));
        assertThat(folder).isDirectoryNotContaining("glob:**/.tiermem*");
    }

    @Test
    void catchesOneFlippedBitInACopy() throws Throwable {
        // Without the library's file, the measurements' own processes fail at once, and the checks must still run.
        Files.delete(
                LoadedDouble.use(folder, Map.of("devices", 1L, "corrupt", 1L)).library());
        assertThat(statuses(selfTest(1)))
                .containsAllEntriesOf(Map.of(
                        "DRAM",
                        "passed",
                        "GPU 0 files",
                        "failed",
                        "GPU 0 coherence",
                        "failed",
                        "GPU 0 transfers",
                        "failed"));
        assertThat(out.toString()).contains("GPU 0 read 1 wrong words");
        assertThat(err.toString()).containsPattern("tiermem: the self-test failed for .*GPU 0 files");
    }

    @Test
    void refusesABadTraceBeforeAnyCheck() throws IOException {
        String trace = Files.writeString(folder.resolve("trace.csv"), "a,b\n").toString();
        var cli = new Cli(terminal, new Environment(Map.of()));
        assertThat(cli.run("doctor", "--self-test", "--routing", trace)).isNotZero();
        assertThat(cli.run("doctor", "--routing", trace)).isNotZero();
        assertThat(err.toString()).contains("has no header", "add --self-test").doesNotContain("Checking");
    }

    @Test
    void marksASpeedBelowTheTarget() {
        var transfers = List.of(new Transfer(0, true, 19e9, 20e9), new Transfer(0, false, 10e9, 20e9));
        var measured = new Measured("A GPU", "13.0", Map.of("model_stream_share_of_memcpy", 0.8, "x_seconds", 2e-5));
        new SelfTestPrinter(terminal, new Report(List.of(), transfers, false, measured)).print(false);
        assertThat(out.toString())
                .containsPattern("model_stream_share_of_memcpy +0.80, below the target of 0.9\n")
                .containsPattern("x_seconds +20.0 µs\n")
                .containsPattern("to GPU 0 +19.00 GB/s +20.00 GB/s +0.95\n")
                .containsPattern("from GPU 0 .* 0.50, below the target of 0.9\n");
    }
}

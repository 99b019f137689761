package io.tiermem.cli;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.selftest.SelfTest.Report;
import io.tiermem.cli.selftest.Transfer;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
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
@SuppressWarnings("restricted")
class SelfTestTest {
    private static final String LIBRARY = "tiermem.cuda.library";

    @TempDir
    Path folder;

    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();
    private final Terminal terminal = new Terminal(new PrintWriter(out, true), new PrintWriter(err, true), 0);

    @AfterEach
    void forget() {
        System.clearProperty(LIBRARY);
    }

    private void useDouble(Map<String, Long> switches) throws Throwable {
        String built = System.getenv("TIERMEM_TEST_CUDA_DOUBLE");
        assumeTrue(built != null, "the double of libcuda is not built; see docs/cuda.md");
        Path copy = Files.copy(Path.of(built), folder.resolve("libcuda-double.so"));
        System.setProperty(LIBRARY, copy.toString());
        var set = Linker.nativeLinker()
                .downcallHandle(
                        SymbolLookup.libraryLookup(copy, Arena.global()).findOrThrow("double_set"),
                        FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG));
        for (var entry : switches.entrySet()) {
            set.invoke(Arena.ofAuto().allocateFrom(entry.getKey()), entry.getValue());
        }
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
    void passesOnTheDoubleAndShowsNoSpeed() throws Throwable {
        useDouble(Map.of("devices", 2L));
        JsonNode report = selfTest(0);
        assertThat(statuses(report))
                .containsAllEntriesOf(
                        Map.of("GPU 0 files", "passed", "GPU 1 transfers", "passed", "all GPUs", "passed"));
        assertThat(report.get("test_double").asBoolean()).isTrue();
        assertThat(report.get("transfers")).isEmpty();
    }

    @Test
    void catchesOneFlippedBitInACopy() throws Throwable {
        useDouble(Map.of("devices", 1L, "corrupt", 1L));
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
        assertThat(err.toString()).contains("tiermem: the self-test failed for GPU 0 files");
    }

    @Test
    void marksASpeedBelowTheTarget() {
        var transfers = List.of(new Transfer(0, true, 19e9, 20e9), new Transfer(0, false, 10e9, 20e9));
        new SelfTestPrinter(terminal, new Report(List.of(), transfers, false)).print(false);
        assertThat(out.toString())
                .containsPattern("to GPU 0 +19.00 GB/s +20.00 GB/s +0.95\n")
                .containsPattern("from GPU 0 .* 0.50, below the target of 0.9\n");
    }
}

package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.cli.CliTest.Result;
import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The model is missing, so each of these failures is shown to come before it is looked for. */
class ServeOptionsTest {
    @TempDir
    Path scratch;

    private Result serve(String... options) {
        return CliTest.run(
                Map.of(),
                Stream.concat(Stream.of("serve", "--port=0", "--model=" + scratch.resolve("none")), Stream.of(options))
                        .toArray(String[]::new));
    }

    @ParameterizedTest
    @CsvSource({
        "--host=0.0.0.0, 2, --api-key",
        "--host=, 2, --host is empty",
        "--port=65536, 2, not a port",
        "--parallel=129, 2, at most 128",
        "--max-queue=0, 2, whole number",
        "--max-body=4, 2, needs its unit",
        "--drain-timeout=soon, 2, seconds",
        "--api-key=, 1, not one API key",
        "--api-key-file=/no/keys, 1, does not exist",
        "--public-prefix=/no/prompt, 1, does not exist"
    })
    void aBadOptionIsNamed(String option, int exit, String message) {
        serve(option).assertFails(exit, message);
    }

    @Test
    void aHugeFileIsRefusedWithItsLimit() throws IOException {
        Path file = Files.writeString(scratch.resolve("prompt"), "a".repeat(11 << 20));
        serve("--public-prefix=" + file).assertFails(1, file + " is past the limit of 10 MiB");
    }

    @Test
    void aPortInUseIsNamed() throws IOException {
        try (var taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            serve("--port=" + taken.getLocalPort()).assertFails(1, "port " + taken.getLocalPort());
        }
    }

    @Test
    void keysComeFromAllSourcesTogether() throws IOException {
        var options = new KeyOptions();
        options.keys.add("a");
        options.files.add(Files.writeString(scratch.resolve("keys"), "\uFEFF b\t\r\n\r\n# Old\r\nc#d # Carol")
                .toString());

        assertThat(options.read(new Environment(Map.of(KeyOptions.VARIABLE, "e, f\n"))))
                .containsExactly("a", "b", "c#d", "e", "f");
    }

    @Test
    void aDoubtfulKeyFileNeverLeavesTheServerOpen() throws IOException {
        Path file = scratch.resolve("keys");
        serve("--api-key-file=" + Files.writeString(file, "# None yet\n")).assertFails(1, "no API key");
        serve("--api-key-file=" + Files.writeString(file, "secret", UTF_16LE)).assertFails(1, "UTF-8");

        Result result = serve("--api-key-file=" + Files.writeString(file, "a\nann secret\n"));
        result.assertFails(1, "line 2");
        assertThat(result.err()).doesNotContain("secret");
    }
}

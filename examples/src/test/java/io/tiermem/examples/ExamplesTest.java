package io.tiermem.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.examples.onnx.OnnxModels;
import io.tiermem.jlama.internal.GeneratedModel;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

@EnabledOnOs(OS.LINUX)
class ExamplesTest {
    @TempDir
    Path folder;

    static List<String> output(Executable example) throws Throwable {
        PrintStream out = System.out;
        var captured = new ByteArrayOutputStream();
        System.setOut(new PrintStream(captured, true, UTF_8));
        try {
            example.execute();
        } finally {
            System.setOut(out);
        }
        return captured.toString(UTF_8).lines().toList();
    }

    @Test
    void theMatrixProductIsRight() throws Throwable {
        long sum = 32L * 2 * 32 * 32_768 * (31 * 32 / 2);
        assertThat(output(() -> MatrixProduct.main(new String[] {folder.toString()}))
                        .getFirst())
                .startsWith("sum of C " + sum + ";");
    }

    @Test
    void onnxRuntimeComputesOnWeightsThatHaveSpilled() throws Throwable {
        assertThat(output(() -> OnnxModels.main(new String[] {folder.toString()})))
                .startsWith("y = 1024.0", "y = 2048.0", "y = 3072.0", "y = 4096.0");
    }

    @Test
    void aSecondProcessFindsTheWholePromptInThePool() throws Throwable {
        Path model = new GeneratedModel()
                .f32(true)
                .layers(1)
                .widths(128, 128)
                .heads(2, 1)
                .vocabulary(1024)
                .write(folder.resolve("model"));
        String[] args = {model.toString(), "file:" + folder.resolve("pool") + "?size=8MiB"};

        List<String> first = output(() -> SharedPrompt.main(args));
        Process second = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "--add-modules=jdk.incubator.vector",
                        "-cp",
                        System.getProperty("java.class.path"),
                        SharedPrompt.class.getName(),
                        args[0],
                        args[1])
                .redirectError(folder.resolve("errors").toFile())
                .start();
        List<String> lines = second.inputReader().readAllLines();

        assertThat(second.waitFor())
                .as(Files.readString(folder.resolve("errors")))
                .isZero();
        assertThat(first.getFirst()).startsWith("0 of ");
        assertThat(lines.getFirst()).matches("(\\d{4}) of \\1 tokens came from the pool.*");
        assertThat(lines.getLast()).isNotBlank().isEqualTo(first.getLast());
    }

    @Test
    void aQuestionIsAnsweredFromTheFolderTheSecondTime() throws Throwable {
        Path model = new GeneratedModel()
                .f32(true)
                .layers(1)
                .widths(128, 128)
                .heads(2, 1)
                .vocabulary(1024)
                .write(folder.resolve("model"));
        String[] args = {model.toString(), folder.resolve("kv").toString(), "Why is the sky blue? ".repeat(4)};

        List<String> first = output(() -> Ask.main(args));
        List<String> second = output(() -> Ask.main(args));

        assertThat(first.getLast()).endsWith("; 0 tokens came from the cache");
        assertThat(second.getLast()).matches(".*; [1-9]\\d+ tokens came from the cache");
        assertThat(second.getFirst()).isNotBlank().isEqualTo(first.getFirst());
    }

    @Test
    void cachedExpertsHaveTheChecksumOfResidentOnes() throws Throwable {
        String model = new GeneratedGguf(2, 256, 4, 2, 64, 1024, 16, 2, 512)
                .describe()
                .write(folder.resolve("moe.gguf"))
                .toString();
        String resident =
                output(() -> ExpertLoop.main(new String[] {model, "1G"})).getFirst();
        assertThat(output(() -> ExpertLoop.main(new String[] {model, "2MiB"})).getFirst())
                .startsWith(resident.substring(0, resident.indexOf(';')))
                .isNotEqualTo(resident)
                .doesNotContain("checksum 00000000");
    }

    @Test
    void theBusyModelEndsUpResident() throws Throwable {
        String model = GeneratedModel.demo(folder).toString();
        assertThat(output(() -> TwoModels.main(new String[] {model, model, "72MiB"})))
                .hasSize(4)
                .allMatch(line -> line.contains("read 0 B"));
    }

    @Test
    void streamedLayersHaveTheChecksumOfResidentOnes() throws Throwable {
        String model = GeneratedModel.demo(folder).toString();
        String resident =
                output(() -> StreamLayers.main(new String[] {model, "1G"})).getFirst();
        assertThat(output(() -> StreamLayers.main(new String[] {model, "24MiB"})))
                .hasSize(3)
                .allMatch(line -> line.startsWith(resident.substring(0, resident.indexOf(';'))));
    }
}

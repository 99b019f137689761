package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.hub.MockHub;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.RandomAccessFile;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs the commands in process. */
class CliTest {
    private static final long MIB = 1 << 20;

    /** Holds the demo model, which is written once. */
    @TempDir
    static Path cache;

    @TempDir
    Path home;

    private final Map<String, String> variables = new HashMap<>();

    record Result(int exit, String out, String err) {
        JsonNode json() throws IOException {
            assertThat(exit).as(err).isZero();
            return new ObjectMapper()
                    .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
                    .readTree(out);
        }

        void assertFails(int code, String... words) {
            assertThat(err)
                    .hasLineCount(1)
                    .startsWith("tiermem: ")
                    .contains(words)
                    .doesNotContain("unexpected");
            assertThat(out).isEmpty();
            assertThat(exit).isEqualTo(code);
        }
    }

    @BeforeEach
    void isolate() {
        variables.putAll(Map.of("HOME", home.toString(), "TIERMEM_CACHE", cache.toString(), "HF_HUB_OFFLINE", "1"));
    }

    @ParameterizedTest
    @CsvSource({"default, 0.25", "lru, 0.25", "optimal, 0.5"})
    void replayGivesTheHitRateAsAFraction(String policy, double rate) throws IOException {
        List<String> lines =
                Stream.of(1, 1, 2, 1).map(id -> "{\"hash_ids\": [" + id + "]}").toList();
        String trace = Files.write(home.resolve("trace.jsonl"), lines).toString();
        JsonNode result = run("replay", trace, "--blocks", "1", "--policy", policy, "--json")
                .json();
        assertThat(result.get("hit_rate").doubleValue()).isEqualTo(rate);
        assertThat(run("replay", trace, "--blocks", "1").out()).contains("0.2500", "1 of 4 blocks");
    }

    @Test
    void helpListsEveryCommand() {
        assertThat(run().out()).contains("generate", "inspect", "doctor", "plan", "bench");
        assertThat(run("inspect", "--help").out()).contains("--sha256", "--json");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "generat                       | 2 | did you mean generate?",
                "generate --tokns 3            | 2 | did you mean --tokens?",
                "generate --prompt             | 2 | --prompt",
                "generate --dram lots          | 2 | 'lots' is not a size",
                "generate --cxl-node -1        | 2 | NUMA node",
                "generate --tokens 0           | 2 | whole number",
                "generate --temperature -1     | 2 | --temperature",
                "generate --baseline swap      | 2 | the only baseline",
                "replay trace                  | 2 | --blocks",
                "replay trace --blocks 0       | 2 | whole number",
                "replay t --blocks 1 --policy x| 2 | lru or optimal",
                "replay absent --blocks 1      | 1 | cannot find",
                "generate --kv-quota 1G        | 2 | needs --kv-dir",
                "generate --kv-dir=            | 2 | --kv-dir is empty",
                "generate --baseline mmap --pool shm:a | 2 | no KV cache",
                "inspect                       | 2 | PATH",
                "inspect ./modle               | 1 | cannot find",
                "inspect modle.gguf            | 1 | cannot find",
                "inspect acme/absent           | 1 | not a file, a folder or a cached model",
                "inspect http://127.0.0.1/a/b  | 1 | web address",
                "doctor --dir ~/absent         | 1 | not a writable folder",
                "generate --baseline mmap      | 3 | --model demo"
            })
    void aMistakeGetsOneLine(String command, int exit, String message) {
        run(command.split(" ")).assertFails(exit, message);
    }

    @Test
    void theDebugVariableAddsTheStackTrace() {
        variables.put("TIERMEM_DEBUG", "1");

        assertThat(run("inspect", "./modle").err()).contains("\tat io.tiermem.cli.");
    }

    @Test
    void inspectDescribesAndHashesEachTensor() throws IOException {
        byte[] data = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
        byte[] header = """
                {"model.layers.0.w": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]}}""".getBytes(StandardCharsets.UTF_8);
        var bytes = ByteBuffer.allocate(8 + header.length + data.length).order(ByteOrder.LITTLE_ENDIAN);
        Files.write(
                home.resolve("a model"),
                bytes.putLong(header.length).put(header).put(data).array());
        String sha256 = MockHub.digest("SHA-256", data);

        JsonNode json = run("inspect", "~/a model", "--sha256", "--json").json();

        assertThat(json.get("tensors")).hasToString("""
                [{"name":"model.layers.0.w","dtype":"BF16","shape":[2,3],"bytes":12,"layer":0,"sha256":"%s"}]""".formatted(sha256));
        assertThat(json.get("minimum_budget_bytes").asLong()).isEqualTo(2 * MIB);
        assertThat(run("inspect", "~/a model", "--json").out()).doesNotContain("sha256");
        assertThat(run("inspect", "~/a model", "--sha256").out())
                .contains(sha256, "[2, 3]")
                .containsPattern("Smallest budget +2 MiB");
    }

    @Test
    void doctorPresentsItsFindingsAndLeavesNoFile() throws IOException {
        JsonNode findings = run("doctor", "--dir", "~", "--json").json().get("findings");

        assertThat(findings)
                .isNotEmpty()
                .allSatisfy(finding -> assertThat(finding.fieldNames())
                        .toIterable()
                        .containsExactly("name", "available", "detail", "remedy", "bytes_per_second"));
        assertThat(run("doctor", "--dir", "~").out()).contains(findings.findValuesAsText("name"));
        assertThat(home).isEmptyDirectory();
    }

    @Nested
    @EnabledOnOs(value = OS.LINUX, disabledReason = "generate needs the real backend, which needs Linux")
    class Generate {
        @Test
        void aModelOverItsBudgetAnswersAsOnMmap() throws IOException {
            JsonNode ours = demo("--dram", "32 MiB", "--json").json();
            JsonNode stock = demo("--baseline", "mmap", "--json").json();

            assertThat(ours.get("token_ids")).hasSize(4);
            for (String key : List.of("token_ids", "cached_prompt_tokens", "text", "model_bytes")) {
                assertThat(ours.required(key)).isEqualTo(stock.required(key));
            }
            for (JsonNode run : List.of(ours, stock)) {
                assertThat(run.get("first_token_seconds").asDouble()).isPositive();
                assertThat(run.get("seconds_per_token").asDouble()).isPositive();
            }
            assertThat(ours.at("/tiers/dram/peak_bytes").asLong()).isBetween(1L, 32 * MIB);
            assertThat(ours.get("bytes_read_per_token").asLong())
                    .isBetween(MIB, ours.get("model_bytes").asLong());
        }

        @Test
        void printsTheAnswerAndThenTheTable() throws IOException {
            Result result = demo("--dram", "32MiB");

            assertThat(result.out())
                    .startsWith(demo("--json").json().get("text").asText() + "\n\n")
                    .contains("In DRAM", "budget of 32 MiB", "In files", "Read per token", "Time stalled", "tokens/s");
            assertThat(result.err()).isEmpty();
        }

        @ParameterizedTest
        @CsvSource({"--kv-dir, ~/kv", "--pool, file:HOME/pool?size=8MiB"})
        void aSecondRunReusesThePrompt(String option, String place) throws IOException {
            String[] options = {option, place.replace("HOME", home.toString()), "--dram", "16MiB", "--json"};

            JsonNode cold = demo(options).json();
            JsonNode warm = demo(options).json();

            assertThat(cold.required("cached_prompt_tokens").asInt()).isZero();
            assertThat(warm.get("cached_prompt_tokens").asInt())
                    .isEqualTo(warm.get("prompt_token_ids").size());
            assertThat(warm.get("token_ids")).isEqualTo(cold.get("token_ids"));
            assertThat(warm.at("/tiers/dram/peak_bytes").asLong()).isLessThanOrEqualTo(16 * MIB);
            assertThat(home).isNotEmptyDirectory();
        }

        @Test
        void aCacheThatCannotOpenIsAnError() throws IOException {
            Path file = Files.writeString(home.resolve("file"), "text");

            demo("--kv-dir", file.toString()).assertFails(1, file.toString());
            demo("--kv-dir", "~/kv", "--kv-quota", "1K").assertFails(1, "the minimum is");
            demo("--pool", "ftp:nothing").assertFails(1, "No pool serves");
        }

        @Test
        void aCxlTierThatIsMissingIsAnError() throws IOException {
            demo("--cxl-node", "9999").assertFails(1, "no memory on node 9999");
            demo("--cxl-device", home.resolve("absent").toString()).assertFails(1, "does not exist");
        }

        @Test
        void aNodeHoldsWhatDramCannot() throws IOException {
            JsonNode findings = run("doctor", "--dir", "~", "--cxl-node", "0", "--json")
                    .json()
                    .get("findings");
            assumeTrue(
                    findings.valueStream()
                            .anyMatch(found -> found.get("name").asText().equals("CXL")
                                    && found.get("available").asBoolean()),
                    "this host does not let node 0 stand in for CXL");

            JsonNode json = demo("--dram", "8MiB", "--cxl", "32MiB", "--cxl-node", "0", "--json")
                    .json();

            assertThat(json.get("token_ids")).isEqualTo(demo("--json").json().get("token_ids"));
            assertThat(json.at("/tiers/cxl/peak_bytes").asLong()).isBetween(MIB, 32 * MIB);
            assertThat(demo("--dram", "8MiB", "--cxl-node", "0").out()).contains("In CXL");
        }

        @Test
        void oneTokenHasNoSpeed() throws IOException {
            JsonNode json = demo("--tokens", "1", "--json").json();

            assertThat(json.get("token_ids")).hasSize(1);
            assertThat(json.get("seconds_per_token").isNull()).isTrue();
        }

        @Test
        void theSeedFixesTheSamples() throws IOException {
            assertThat(sample("1")).isEqualTo(sample("1")).isNotEqualTo(sample("2"));
        }

        @Test
        void aPromptMayLookLikeAnythingElse() throws IOException {
            Path file = Files.writeString(home.resolve("arguments"), "--help");

            assertThat(demo("--prompt", "@" + file, "--json").json().get("token_ids"))
                    .hasSize(4);
        }

        @Test
        void theBudgetThatInspectGivesRuns() throws IOException {
            String budget = run("inspect", "demo", "--json")
                    .json()
                    .get("minimum_budget_bytes")
                    .asText();

            assertThat(demo("--dram", budget, "--json").json().get("token_ids")).hasSize(4);
        }

        @Test
        void aSizeNeedsNoQuotes() throws IOException {
            JsonNode json = demo("--dram", "32", "MiB", "--json").json();

            assertThat(json.at("/tiers/dram/budget_bytes").asLong()).isEqualTo(32 * MIB);
        }

        @Test
        void aClosedPipeEndsTheAnswer() {
            var offered = new StringBuilder();
            var pipe = new PrintWriter(new StringWriter()) {
                @Override
                public void write(String text, int start, int length) {
                    offered.append(text, start, start + length);
                    setError();
                }
            };
            var err = new StringWriter();

            int exit = new Cli(new Terminal(pipe, new PrintWriter(err), 0), new Environment(variables))
                    .run("generate", "--model", "demo", "--prompt", "a", "--tokens", "4");

            assertThat(exit).isEqualTo(1);
            assertThat(err.toString()).isEmpty();
            assertThat(demo("--tokens", "1").out()).startsWith(offered + "\n");
        }

        @Test
        void runsAModelsFolderInTheHubCache() throws IOException {
            String commit = "a".repeat(40);
            Path snapshot = Files.createDirectories(home.resolve("models--a--b/snapshots/" + commit));
            Files.writeString(
                    Files.createDirectory(home.resolve("models--a--b/refs")).resolve("main"), commit);
            for (Path file : demoFiles()) {
                Files.createSymbolicLink(snapshot.resolve(file.getFileName()), file);
            }

            assertThat(demo("--model", "~/models--a--b", "--json").json().get("token_ids"))
                    .hasSize(4);
        }

        @ParameterizedTest
        @CsvSource({"2MiB", "1MiB"})
        void aBudgetTooSmallNamesOneThatWorks(String budget) throws IOException {
            Result refused = demo("--dram", budget);
            refused.assertFails(1, "MiB");

            String minimum = refused.err().replaceFirst("(?s).*?minimum is (\\d+ MiB).*", "$1");
            assertThat(demo("--dram", minimum, "--json").json().get("token_ids"))
                    .hasSize(4);
        }

        @ParameterizedTest
        @CsvSource({"version https://git-lfs.github.com/spec/v1, LFS", "<!DOCTYPE html><html></html>, web page"})
        void aFileThatIsNoModelGetsOneLine(String content, String cause) throws IOException {
            Files.writeString(copyDemo(), content + "\n");

            assertEveryCommandFails(cause);
        }

        @Test
        void aTruncatedFileGetsOneLine() throws IOException {
            try (var weights = new RandomAccessFile(copyDemo().toFile(), "rw")) {
                weights.setLength(weights.length() - 1);
            }

            assertEveryCommandFails("truncated");
        }

        @Test
        void downloadsAModelOnceAndThenRunsItOffline() throws IOException {
            JsonNode expected = demo("--json").json().get("token_ids");
            try (var hub = new MockHub()) {
                for (Path file : demoFiles()) {
                    hub.files.put(file.getFileName().toString(), Files.readAllBytes(file));
                }
                variables.putAll(Map.of("HF_ENDPOINT", hub.endpoint(), "HF_HUB_OFFLINE", "0"));

                Result first = demo("--model", MockHub.MODEL, "--json");

                assertThat(first.json().get("token_ids")).isEqualTo(expected);
                assertThat(first.err()).contains("Downloading model.safetensors 100%");
            }
            assertThat(demo("--model", MockHub.MODEL, "--json").json().get("token_ids"))
                    .isEqualTo(expected);
            assertThat(run("inspect", MockHub.MODEL, "--json").json().get("tensors"))
                    .isNotEmpty();
        }

        @Test
        void refusesAModelThatCannotRunBeforeItsWeightsAreDownloaded() throws IOException {
            try (var hub = new MockHub()) {
                for (Path file : demoFiles()) {
                    hub.files.put(file.getFileName().toString(), Files.readAllBytes(file));
                }
                variables.putAll(Map.of("HF_ENDPOINT", hub.endpoint(), "HF_HUB_OFFLINE", "0"));

                hub.put("tokenizer.json", "{\"model\": {\"type\": \"Unigram\"}}");
                variables.put("HF_HUB_CACHE", home.resolve("first").toString());
                Result tokenizer = demo("--model", MockHub.MODEL);

                hub.put("config.json", "{\"model_type\": \"gpt2\"}");
                hub.files.remove("tokenizer.json");
                variables.put("HF_HUB_CACHE", home.resolve("second").toString());
                Result type = demo("--model", MockHub.MODEL);

                assertThat(tokenizer.err()).contains("weights were not downloaded", "Unigram");
                assertThat(type.err()).contains("weights were not downloaded", "'gpt2'", "GGUF");
                assertThat(hub.largeDownloads()).isEmpty();
            }
        }

        @Test
        void plansAModelByItsNameAfterItsDownloadWasRefused() throws IOException {
            try (var hub = new MockHub()) {
                for (Path file : demoFiles()) {
                    hub.files.put(file.getFileName().toString(), Files.readAllBytes(file));
                }
                hub.put("tokenizer.json", "{\"model\": {\"type\": \"Unigram\"}}");
                variables.putAll(Map.of("HF_ENDPOINT", hub.endpoint(), "HF_HUB_OFFLINE", "0"));
                variables.put("HF_HUB_CACHE", home.resolve("refused").toString());
                assertThat(demo("--model", MockHub.MODEL).err()).contains("weights were not downloaded");
                Path config = Files.write(home.resolve("config.json"), hub.files.get("config.json"));

                assertThat(run("plan", MockHub.MODEL, "--hbm", "l40s", "--json")
                                .json()
                                .findValues("seconds_per_step"))
                        .isNotEmpty()
                        .isEqualTo(run("plan", config.toString(), "--hbm", "l40s", "--json")
                                .json()
                                .findValues("seconds_per_step"));
                run("inspect", MockHub.MODEL).assertFails(1, "hf download");
            }
        }

        @Test
        void aSecondCopyOfTheWeightsChangesNoCommand() throws IOException {
            Path weights = copyDemo();
            JsonNode answer = demo("--model", "~", "--json").json().get("token_ids");
            String plan = run("plan", "--model", "~", "--hbm", "l40s", "--json").out();
            Map<String, String> shards = new HashMap<>();
            for (JsonNode tensor : run("inspect", "~", "--json").json().get("tensors")) {
                shards.put(tensor.get("name").asText(), "model-00001-of-00001.safetensors");
            }
            new ObjectMapper()
                    .writeValue(home.resolve("model.safetensors.index.json").toFile(), Map.of("weight_map", shards));
            Files.copy(weights, home.resolve("model-00001-of-00001.safetensors"));
            Files.move(weights, home.resolve("consolidated.safetensors"));

            assertThat(demo("--model", "~", "--json").json().get("token_ids")).isEqualTo(answer);
            assertThat(run("plan", "--model", "~", "--hbm", "l40s", "--json").out())
                    .isNotEmpty()
                    .isEqualTo(plan);
        }

        private void assertEveryCommandFails(String cause) {
            run("inspect", "~").assertFails(1, cause);
            demo("--model", "~", "--json").assertFails(1, cause);
            demo("--model", "~", "--baseline", "mmap").assertFails(1, cause);
        }

        private JsonNode sample(String seed) throws IOException {
            return demo("--temperature", "5", "--seed", seed, "--json").json().get("token_ids");
        }

        /** Returns the copy's weights. */
        private Path copyDemo() throws IOException {
            for (Path file : demoFiles()) {
                Files.copy(file, home.resolve(file.getFileName()));
            }
            return home.resolve("model.safetensors");
        }

        private List<Path> demoFiles() throws IOException {
            Path weights = Path.of(
                    run("inspect", "demo", "--json").json().at("/files/0").asText());
            try (var files = Files.list(weights.getParent())) {
                return files.toList();
            }
        }

        private Result demo(String... options) {
            return run(Stream.concat(
                            Stream.of("generate", "--model", "demo", "--prompt", "a", "--tokens", "4"),
                            Stream.of(options))
                    .toArray(String[]::new));
        }
    }

    private Result run(String... args) {
        return run(variables, args);
    }

    static Result run(Map<String, String> variables, String... args) {
        var out = new StringWriter();
        var err = new StringWriter();
        var terminal = new Terminal(new PrintWriter(out), new PrintWriter(err), 0);
        int exit = new Cli(terminal, new Environment(variables)).run(args);
        return new Result(exit, out.toString(), err.toString());
    }
}

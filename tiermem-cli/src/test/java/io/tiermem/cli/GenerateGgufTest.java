package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.cli.CliTest.Result;
import io.tiermem.llama.internal.ffi.Libllama;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GenerateGgufTest {
    /** Holds the demo model, which is written once. */
    @TempDir
    static Path cache;

    String library = System.getenv(Libllama.VARIABLE);

    @BeforeEach
    void requireLibrary() {
        assumeTrue(library != null, Libllama.VARIABLE + " is not set; ./verify sets it");
    }

    Result run(String... args) {
        return CliTest.run(Map.of("TIERMEM_CACHE", cache.toString(), Libllama.VARIABLE, library), args);
    }

    Result generate(String... options) {
        return run(Stream.concat(
                        Stream.of("generate", "--model", "demo-moe", "--prompt", "Hi", "--tokens", "6", "--json"),
                        Stream.of(options))
                .toArray(String[]::new));
    }

    @Test
    void aSmallBudgetGivesTheBaselinesAnswer() throws IOException {
        Path page = cache.resolve("page.html");
        JsonNode ours = generate("--dram", "16MiB", "--report", page.toString()).json();
        JsonNode stock = generate("--baseline", "mmap").json();
        assertThat(ours.required("token_ids")).hasSize(6).isEqualTo(stock.required("token_ids"));
        assertThat(ours.required("expert_hit_rate").asDouble()).isBetween(0.0, 0.9);
        assertThat(ours.required("bytes_read_per_token").asLong()).isPositive();
        assertThat(ours.requiredAt("/tiers/dram/peak_bytes").asLong()).isLessThanOrEqualTo(16 << 20);
        assertThat(stock.required("expert_hit_rate").isNull()).isTrue();
        assertThat(page).content().contains("Experts by layer", "Time stalled");
    }

    @ParameterizedTest
    @ValueSource(strings = {"1KiB", "4MiB"})
    void aBudgetThatIsTooSmallNamesTheMinimum(String budget) {
        Result result = generate("--dram", budget);
        assertThat(result.exit()).isEqualTo(1);
        assertThat(result.err()).containsPattern("the minimum is \\d+ MiB");
    }

    @Test
    void aSecondRunFindsThePromptInTheFolderOrThePool() throws IOException {
        String prompt = "Why is the sky blue? ".repeat(2);
        JsonNode plain = generate("--prompt", prompt).json();
        for (String store :
                List.of("--kv-dir=" + cache.resolve("kv"), "--pool=file:" + cache.resolve("pool") + "?size=64MiB")) {
            JsonNode first = generate("--prompt", prompt, store).json();
            JsonNode second = generate("--prompt", prompt, store).json();

            assertThat(first.required("cached_prompt_tokens").asInt()).isZero();
            assertThat(second.required("cached_prompt_tokens").asInt())
                    .isGreaterThan(plain.required("prompt_token_ids").size() / 2);
            assertThat(second.required("token_ids")).isEqualTo(plain.required("token_ids"));
        }
    }

    @Test
    void doctorNamesTheLibraryOrWhatIsWrongWithIt() {
        assertThat(run("doctor", "--dir", cache.toString()).out())
                .containsPattern("libllama +yes .*libllama.so.*, release \\w+");
        library = cache.resolve("missing").toString();
        assertThat(run("doctor", "--dir", cache.toString()).out()).containsPattern("libllama +no .*missing");
    }
}

package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.hub.MockHub;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModelLocatorTest {
    private static final Path FIXTURES = Path.of("../integrations/model-files/src/test/resources/fixtures");
    private static final Path GGUF = FIXTURES.resolve("gguf-aligned/model.gguf");
    private static final String DIGEST = "ab".repeat(32);

    @TempDir
    Path home;

    private final Map<String, String> variables = new HashMap<>();
    private final StringWriter err = new StringWriter();

    @BeforeEach
    void isolate() {
        variables.putAll(Map.of("HOME", home.toString(), "HF_HUB_OFFLINE", "1", "OLLAMA_MODELS", "~/.ollama/models"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"~/m", "~/m/model-00001-of-00003.gguf", "~/m/model-00003-of-00003.gguf"})
    void givesTheFirstShard(String model) throws IOException {
        Path first = copyShards();
        copy(GGUF, home.resolve("m/mmproj-F16.gguf"));

        assertThat(locator().fetch(model)).isEqualTo(first).matches(ModelLocator::isGguf);
        assertThat(locator().find(model)).isEqualTo(first);
        assertThat(locator().ready(model)).contains(first);
    }

    @Test
    void namesAMissingShard() throws IOException {
        Files.delete(copyShards());

        assertRefused("~/m/model-00002-of-00003.gguf", "model-00001-of-00003.gguf", "is missing");
    }

    @Test
    void aConfigurationKeepsTheFolderForSafetensorsAndForThePlanner() throws IOException {
        Path file = copy(GGUF, home.resolve("m/model.gguf"));
        Files.writeString(home.resolve("m/config.json"), "{}");
        assertThat(locator().fetch("~/m")).isEqualTo(file);
        assertThat(locator().find("~/m")).isEqualTo(home.resolve("m"));

        copy(FIXTURES.resolve("safetensors-dtypes/model.safetensors"), home.resolve("m/model.safetensors"));
        assertThat(locator().fetch("~/m")).isEqualTo(home.resolve("m"));
        assertThat(ModelLocator.isGguf(home.resolve("m"))).isFalse();
    }

    @Test
    void goesByContentAndNotByName() throws IOException {
        copy(GGUF, home.resolve("weights.bin"));
        Files.writeString(home.resolve("page.gguf"), "<!DOCTYPE html><html></html>");

        assertThat(locator().fetch("~/weights.bin")).matches(ModelLocator::isGguf);
        assertRefused("~/page.gguf", "web page");
    }

    @ParameterizedTest
    @CsvSource({
        "qwen3, registry.ollama.ai/library/qwen3/latest",
        "Qwen3:30B-A3B, registry.ollama.ai/library/qwen3/30b-a3b",
        "llama3.2:1b, registry.ollama.ai/library/llama3.2/1b",
        "someone/tuned:v1, registry.ollama.ai/someone/tuned/v1",
        "hf.co/acme/tiny, hf.co/acme/tiny/latest",
        "hf.co/acme/tiny:Q4_K_M, hf.co/acme/tiny/Q4_K_M",
        "acme/tiny:q4_k_m, hf.co/acme/tiny/Q4_K_M",
        "localhost:5000/acme/tiny:v1, localhost:5000/acme/tiny/v1"
    })
    void findsWhatOllamaPulled(String model, String manifest) throws IOException {
        Path blob = pull(manifest);

        assertThat(locator().fetch(model)).isEqualTo(blob).matches(ModelLocator::isGguf);
        assertThat(err.toString()).contains("from Ollama's store");
        assertThat(locator().find(model)).isEqualTo(blob);
    }

    @Test
    void findsOllamasStoreInTheHomeFolder() throws IOException {
        variables.remove("OLLAMA_MODELS");

        Path blob = pull("registry.ollama.ai/library/qwen3/latest");
        assertThat(locator().fetch("qwen3")).isEqualTo(blob);
    }

    @ParameterizedTest
    @CsvSource({
        "qwen3, 'only with the tags 4b; name one, as in qwen3:4b'",
        "qwen3:8b, only with the tags 4b",
        "qwen3:.., only with the tags 4b",
        "gemma3:1b, ollama pull gemma3:1b",
        "acme/tiny:, nothing after its colon",
        "models/a/b, cannot find",
        "v1.0/a/b, cannot find",
        "acme/tiny.GGUF, cannot find"
    })
    void explainsANameThatLeadsNowhere(String model, String message) throws IOException {
        pull("registry.ollama.ai/library/qwen3/4b");

        assertRefused(model, message);
    }

    @Test
    void explainsADamagedStore() throws IOException {
        Path blob = pull("registry.ollama.ai/library/qwen3/4b");
        Path manifest = home.resolve(".ollama/models/manifests/registry.ollama.ai/library/qwen3/4b");

        Files.delete(blob);
        assertRefused("qwen3:4b", "is missing", "ollama pull qwen3:4b");
        Files.writeString(manifest, Files.readString(manifest).replace(DIGEST, "../other"));
        assertRefused("qwen3:4b", "no valid digest");
        Files.writeString(manifest, "{\"layers\": null}");
        assertRefused("qwen3:4b", "cloud model");
        Files.writeString(manifest, "{");
        assertRefused("qwen3:4b", "not readable JSON");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"acme/tiny", "acme/tiny:q8_0", "acme/tiny:latest", "hf.co/acme/tiny", "hf.co/acme/tiny:Q8_0"})
    void downloadsFromTheHubAndThenNeedsItNoMore(String model) throws IOException {
        Path file;
        try (var hub = new MockHub()) {
            for (int shard = 1; shard <= 3; shard++) {
                hub.files.put("Q8_0/" + shard(shard), Files.readAllBytes(FIXTURES.resolve("gguf-split", shard(shard))));
            }
            variables.putAll(Map.of("HF_ENDPOINT", hub.endpoint(), "HF_HUB_OFFLINE", "0"));
            assertThat(locator().ready(model)).isEmpty();

            file = locator().fetch(model);
        }

        assertThat(file).hasFileName(shard(1)).matches(ModelLocator::isGguf);
        assertThat(locator().fetch(model)).isEqualTo(file);
        assertThat(CliTest.run(variables, "inspect", model, "--json").json().get("files"))
                .hasSize(3);
    }

    private void assertRefused(String model, String... words) {
        assertThatThrownBy(() -> locator().fetch(model))
                .isInstanceOf(TierMemException.class)
                .hasMessageContainingAll(words);
    }

    private Path pull(String manifest) throws IOException {
        Path file = home.resolve(".ollama/models/manifests/" + manifest);
        Files.createDirectories(file.getParent());
        Files.writeString(file, """
                {"schemaVersion": 2, "layers": [
                  {"mediaType": "application/vnd.ollama.image.projector", "digest": "sha256:%s"},
                  {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:%s"}]}
                """.formatted("0".repeat(64), DIGEST));
        return copy(GGUF, home.resolve(".ollama/models/blobs/sha256-" + DIGEST));
    }

    private Path copyShards() throws IOException {
        for (int shard = 1; shard <= 3; shard++) {
            copy(FIXTURES.resolve("gguf-split", shard(shard)), home.resolve("m", shard(shard)));
        }
        return home.resolve("m", shard(1));
    }

    private static String shard(int number) {
        return "model-0000" + number + "-of-00003.gguf";
    }

    private static Path copy(Path from, Path to) throws IOException {
        Files.createDirectories(to.getParent());
        return Files.copy(from, to);
    }

    private ModelLocator locator() {
        var terminal = new Terminal(new PrintWriter(new StringWriter()), new PrintWriter(err, true), 0);
        return new ModelLocator(terminal, new Environment(variables));
    }
}

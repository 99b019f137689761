package io.tiermem.cli.hub;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.cli.env.Environment;
import io.tiermem.cli.hub.MockHub.Request;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each published file holds its own name, so a file's content tells which was chosen. */
class GgufRepositoryTest {
    private static final String FIRST = "Q8_0/tiny-Q8_0-00001-of-00002.gguf";
    private static final String SECOND = "Q8_0/tiny-Q8_0-00002-of-00002.gguf";

    @TempDir
    Path home;

    private final Map<String, String> variables = new HashMap<>();
    private final RecordingDisplay display = new RecordingDisplay();
    private MockHub hub;

    @BeforeEach
    void publishARepository() throws IOException {
        hub = new MockHub();
        publish("README.md", "tiny-Q4_K_M.gguf", "tiny.q4_k.gguf", "tiny-BF16.gguf", "tiny_f16.gguf", FIRST, SECOND);
        publish("tiny-UD-Q4_K_XL.gguf", "tiny-Q4_K_XL.gguf", "IQ2_XXS/tiny.gguf", "tiny (v2) Q6_K.gguf");
        publish("mmproj-F16.gguf", "mtp-tiny-Q8_0.gguf", "imatrix_tiny.gguf", "tiny-Q5_0-imatrix.gguf");
        variables.put("HOME", home.toString());
        variables.put("HF_ENDPOINT", hub.endpoint());
    }

    @AfterEach
    void stop() {
        hub.close();
    }

    @ParameterizedTest
    @CsvSource({
        "Q4_K_M, tiny-Q4_K_M.gguf",
        "q4_k_m, tiny-Q4_K_M.gguf",
        "Q4_K, tiny.q4_k.gguf",
        "F16, tiny_f16.gguf",
        "bf16, tiny-BF16.gguf",
        "UD-Q4_K_XL, tiny-UD-Q4_K_XL.gguf",
        "Q4_K_XL, tiny-Q4_K_XL.gguf",
        "IQ2_XXS, IQ2_XXS/tiny.gguf",
        "Q6_K, tiny (v2) Q6_K.gguf",
        "Q5_0, tiny-Q5_0-imatrix.gguf",
        "tiny-BF16.gguf, tiny-BF16.gguf"
    })
    void fetchesExactlyTheQuantizationNamed(String quantization, String file) {
        assertThat(fetch(quantization)).hasContent(file);
        assertThat(hub.storageRequests).hasSize(1);
        assertThat(display.notes).isEmpty();

        hub.hubRequests.clear();
        assertThat(fetch(quantization)).hasContent(file);
        assertThat(hub.hubRequests).isEmpty();
    }

    @Test
    void fetchesEveryShardAndCompletesAModelThatLostOne() throws IOException {
        Path first = fetch("Q8_0");
        assertThat(first).isEqualTo(snapshot(MockHub.COMMIT).resolve(FIRST));
        assertThat(hub.storageRequests).extracting(Request::path).containsExactly("/" + FIRST, "/" + SECOND);

        Files.delete(snapshot(MockHub.COMMIT).resolve(SECOND).toRealPath());
        hub.storageRequests.clear();
        assertThat(fetch("Q8_0")).isEqualTo(first);
        assertThat(hub.storageRequests).extracting(Request::path).containsExactly("/" + SECOND);
    }

    @Test
    void downloadsNothingIfTheHubLacksAShard() {
        hub.files.remove(SECOND);

        assertThatThrownBy(() -> fetch("Q8_0")).hasMessageContaining("has no " + SECOND);
        assertThat(hub.storageRequests).isEmpty();
    }

    @Test
    void listsTheQuantizationsThatExist() {
        assertThatThrownBy(() -> fetch("Q4"))
                .isInstanceOf(HubException.class)
                .hasMessage("acme/tiny has no quantization 'Q4'; choose one of BF16, F16, IQ2_XXS, Q4_K, Q4_K_M,"
                        + " Q4_K_XL, Q5_0, Q6_K, Q8_0, UD-Q4_K_XL");
    }

    @ParameterizedTest
    @CsvSource({
        "a-Q8_0.gguf a-Q4_K_M.gguf a-Q4_0.gguf, a-Q4_K_M.gguf",
        "a-Q2_K.gguf a-Q8_0.gguf a-F16.gguf a-Q5_K_M.gguf, a-Q5_K_M.gguf",
        "a-IQ1_S.gguf a-Q3_K_M.gguf a-F16.gguf, a-Q3_K_M.gguf",
        "a-mxfp4.gguf a-F16.gguf, a-mxfp4.gguf",
        "config.json model.gguf mmproj-Q4_K_M.gguf, model.gguf",
        "a-q4_k_m.gguf a-q4_k_m-00001-of-00002.gguf a-q4_k_m-00002-of-00002.gguf, a-q4_k_m.gguf"
    })
    void choosesADefaultAndSaysSo(String published, String chosen) {
        hub.files.clear();
        publish(published.split(" "));

        assertThat(fetchByNameAlone()).hasContent(chosen);
        assertThat(display.notes).singleElement().asString().startsWith("Using acme/tiny:");

        hub.hubRequests.clear();
        assertThat(fetchByNameAlone()).hasContent(chosen);
        assertThat(hub.hubRequests).isEmpty();
    }

    @Test
    void theNameAloneMeansSafetensorsWhereThereAreAny() {
        publish("config.json", "tokenizer.json", "model.safetensors");
        fetch("Q4_K_M");

        assertThat(fetchByNameAlone()).isDirectory();
    }

    @Test
    void asksWhichOfTwoModelsIsMeant() {
        publish("large/other-Q4_K_M.gguf");

        assertThatThrownBy(() -> fetch("Q4_K_M"))
                .hasMessageContainingAll("several models", "as in acme/tiny:large/other-Q4_K_M");
        assertThat(fetch("large/other-Q4_K_M")).hasContent("large/other-Q4_K_M.gguf");
    }

    @ParameterizedTest
    @ValueSource(strings = {"../a-Q3_K.gguf", "/a-Q3_K.gguf", "a/../../a-Q3_K.gguf", "a-Q3_K-00001-of-00000/.gguf"})
    void ignoresAFileOutsideTheRepository(String name) {
        publish(name);

        assertThatThrownBy(() -> fetch("Q3_K")).hasMessageContaining("has no quantization");
    }

    @Test
    void worksFromTheCacheWithoutTheHub() {
        Path file = fetch("F16");
        hub.close();
        assertThatThrownBy(() -> fetch("BF16")).hasMessageContainingAll("cannot reach", "the cache has F16");

        variables.put("HF_HUB_OFFLINE", "1");
        assertThat(fetch("f16")).isEqualTo(file);
        assertThat(fetchByNameAlone()).isEqualTo(file);
        assertThatThrownBy(() -> fetch("BF16")).hasMessageContainingAll("HF_HUB_OFFLINE", "the cache has F16");
    }

    @Test
    void keepsWhatEarlierCommitsHold() throws IOException {
        String earlier = "f".repeat(40);
        Path file = write(snapshot(earlier).resolve("tiny-Q2_K.gguf"));
        write(snapshot(earlier).resolve("model.safetensors"));
        Files.writeString(write(snapshot(earlier).resolve("../../refs/main").normalize()), earlier);
        fetch("F16");

        variables.put("HF_HUB_OFFLINE", "1");
        assertThat(fetch("Q2_K")).isEqualTo(file);
        assertThat(fetch("F16")).hasContent("tiny_f16.gguf");
        assertThat(new Hub(new Environment(variables), MockHub.MODEL).cachedWeights())
                .contains(snapshot(earlier));
    }

    @ParameterizedTest
    @CsvSource({
        "'', .cache/llama.cpp/acme_tiny_tiny-Q2_K.gguf",
        "~/llama, llama/acme_tiny_Q2_K_tiny-Q2_K.gguf",
        "~/llama, llama/models--acme--tiny/snapshots/" + MockHub.COMMIT + "/tiny-Q2_K.gguf"
    })
    void usesWhatLlamaCppDownloaded(String variable, String path) throws IOException {
        variables.put("LLAMA_CACHE", variable);
        Path file = write(home.resolve(path));

        assertThat(fetch("Q2_K")).isEqualTo(file);
        assertThat(hub.hubRequests).isEmpty();
        assertThat(fetchByNameAlone()).isEqualTo(file);
        assertThat(hub.storageRequests).isEmpty();
    }

    @Test
    void doesNotTakeTheFileOfARepositoryWithALongerName() throws IOException {
        write(home.resolve(".cache/llama.cpp/acme_tiny_v2_tiny-Q4_K_M.gguf"));
        write(home.resolve(".cache/llama.cpp/manifest=acme=tiny_v2=latest.json"));

        assertThat(fetch("Q4_K_M")).hasContent("tiny-Q4_K_M.gguf");
    }

    @ParameterizedTest
    @CsvSource({"401, RepoNotFound, no such model", "403, GatedRepo, is gated", "404, '', does not list", "503, '', 503"
    })
    void explainsARefusal(int status, String code, String message) {
        hub.refuse(status, code);

        assertThatThrownBy(() -> fetch("F16")).isInstanceOf(HubException.class).hasMessageContaining(message);
    }

    @Test
    void saysWhenARepositoryHasNoGguf() {
        hub.files.keySet().retainAll(List.of("README.md", "mmproj-F16.gguf"));

        assertThatThrownBy(() -> fetch("F16")).hasMessageContaining("has no GGUF model");
    }

    private void publish(String... names) {
        for (String name : names) {
            hub.put(name, name);
        }
    }

    private Path snapshot(String commit) {
        return home.resolve(".cache/huggingface/hub/models--acme--tiny/snapshots/" + commit);
    }

    private static Path write(Path file) throws IOException {
        Files.createDirectories(file.getParent());
        return Files.writeString(file, "cached");
    }

    private Path fetch(String quantization) {
        return new GgufRepository(new Environment(variables), MockHub.MODEL, Optional.of(quantization)).fetch(display);
    }

    private Path fetchByNameAlone() {
        return new Hub(new Environment(variables), MockHub.MODEL).fetch(display, _ -> {});
    }
}

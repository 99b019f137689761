package io.tiermem.cli.hub;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.hub.MockHub.Request;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class HubTest {
    private static final String WEIGHTS = "model.safetensors";

    @TempDir
    Path home;

    private final Map<String, String> variables = new HashMap<>();
    private final byte[] weights = new byte[100_000];
    private MockHub hub;
    private long shown;

    @BeforeEach
    void publishAModel() throws IOException {
        hub = new MockHub();
        new Random(1).nextBytes(weights);
        hub.files.put(WEIGHTS, weights);
        hub.put("config.json", "{\"config\": 1}");
        hub.put("tokenizer.json", "{\"tokenizer\": 1}");
        hub.put("tokenizer_config.json", "{\"template\": 1}");
        hub.put("pytorch_model.bin", "not needed");
        variables.put("HOME", home.toString());
        variables.put("HF_ENDPOINT", hub.endpoint() + "/");
    }

    @AfterEach
    void stop() {
        hub.close();
    }

    @Test
    void writesTheHubsOwnLayoutWithOnlyTheFilesNeeded() throws IOException {
        Path folder = fetch();

        assertThat(folder).isEqualTo(repository().resolve("snapshots/" + MockHub.COMMIT));
        assertThat(folder.toFile().list())
                .containsExactlyInAnyOrder("config.json", "tokenizer.json", "tokenizer_config.json", WEIGHTS);
        assertThat(folder.resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(Files.readSymbolicLink(folder.resolve(WEIGHTS)))
                .isEqualTo(Path.of("../../blobs/" + MockHub.digest("SHA-256", weights)));
        assertThat(Files.readString(repository().resolve("refs/main"))).isEqualTo(MockHub.COMMIT);
        assertThat(repository().toFile().list()).containsExactlyInAnyOrder("blobs", "refs", "snapshots", ".no_exist");
        assertThat(shown).isEqualTo(weights.length);
    }

    @ParameterizedTest
    @CsvSource({"HF_HUB_CACHE, x", "HF_HOME, x/hub", "XDG_CACHE_HOME, x/huggingface/hub"})
    void findsTheCacheWhereTheEnvironmentPutsIt(String variable, String cache) {
        variables.put(variable, "~/x");

        assertThat(fetch()).startsWith(home.resolve(cache).resolve("models--acme--tiny"));
    }

    @Test
    void aCompleteSnapshotNeedsNoNetwork() {
        Path first = fetch();
        hub.hubRequests.clear();

        assertThat(fetch()).isEqualTo(first);
        assertThat(hub.hubRequests).isEmpty();
    }

    @Test
    void completesASnapshotWithoutFetchingWhatItHas() throws IOException {
        Path folder = fetch();
        Files.delete(folder.resolve("tokenizer_config.json").toRealPath());
        Files.delete(folder.resolve(WEIGHTS));

        assertThat(fetch().resolve("tokenizer_config.json")).hasContent("{\"template\": 1}");
        assertThat(folder.resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(hub.storageRequests).hasSize(1);
    }

    @Test
    void fetchesEveryShardOfAnIndexAndNoOtherCopy() {
        publishIndex("{\"a\": \"one.safetensors\", \"b\": \"sub/two.safetensors\", \"c\": \"one.safetensors\"}");
        hub.put("one.safetensors", "one");
        hub.put("sub/two.safetensors", "two");
        hub.put("consolidated.safetensors", "one and two");

        Path folder = fetch();

        assertThat(folder.resolve("one.safetensors")).hasContent("one");
        assertThat(folder.resolve("sub/two.safetensors")).hasContent("two");
        assertThat(hub.storageRequests).hasSize(2);
    }

    @Test
    void refusesHalfPrecisionWeightsByTheirHeader() {
        publishHalfPrecisionModelStoredAs("F16");

        assertThatThrownBy(this::fetch).hasMessageContainingAll("weights were not downloaded", "is F16");
        assertThat(repository().resolve("blobs").toFile().listFiles()).allMatch(blob -> blob.length() < 100);
    }

    @Test
    void takesAQuantizedModelWhoseOriginalWasHalfPrecision() {
        publishHalfPrecisionModelStoredAs("Q4");

        assertThat(fetch().resolve(WEIGHTS)).hasBinaryContent(weights);
    }

    @Test
    void namesAMissingShard() {
        publishIndex("{\"a\": \"one.safetensors\", \"b\": \"two.safetensors\"}");
        hub.put("one.safetensors", "one");

        assertThatThrownBy(this::fetch).hasMessageContaining("has no two.safetensors");
        assertThat(hub.storageRequests).isEmpty();
        assertThat(client().cachedWeights()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"../x.safetensors", "a/../../x.safetensors", "/x.safetensors", "%2e%2e/x.safetensors", ""})
    void refusesAShardOutsideTheModel(String shard) {
        publishIndex("{\"a\": \"" + shard + "\"}");
        hub.put(shard, "outside");

        assertThatThrownBy(this::fetch).hasMessageContaining("not a plain path inside the model");
        assertThat(hub.storageRequests).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"X-Repo-Commit, ../elsewhere", "ETag, ../elsewhere", "Content-Length, many"})
    void refusesADescriptionThatIsNotTheHubs(String header, String value) {
        hub.hubOverride = exchange -> {
            exchange.getResponseHeaders().set("ETag", MockHub.COMMIT);
            exchange.getResponseHeaders().set("Content-Length", "1");
            exchange.getResponseHeaders().set(header, value);
            exchange.sendResponseHeaders(200, -1);
        };

        assertThatThrownBy(this::fetch).hasMessageContaining("HF_ENDPOINT");
        assertThat(home).isEmptyDirectory();
    }

    @Test
    void sendsTheTokenToTheHubAndNotToItsStorage() {
        variables.put("HF_TOKEN", "hf_test");

        fetch();

        assertThat(hub.hubRequests).extracting(Request::token).containsOnly("Bearer hf_test");
        assertThat(hub.storageRequests).extracting(Request::token).containsOnlyNulls();
    }

    @Test
    void readsTheTokenFile() throws IOException {
        Files.writeString(
                Files.createDirectories(home.resolve(".cache/huggingface")).resolve("token"), "hf_saved\n");

        fetch();

        assertThat(hub.hubRequests).extracting(Request::token).containsOnly("Bearer hf_saved");
    }

    @Test
    void resumesWhenTheConnectionDrops() {
        hub.bytesPerResponse = 40_000;

        assertThat(fetch().resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(hub.storageRequests)
                .extracting(Request::range)
                .containsExactly(null, "bytes=40000-", "bytes=80000-");
    }

    @ParameterizedTest
    @CsvSource({"true", "false"})
    void aLaterRunFinishesABrokenDownload(boolean serverResumes) {
        hub.resumes = false;
        hub.bytesPerResponse = 40_000;
        assertThatThrownBy(this::fetch).hasMessageContaining("run again to resume");
        assertThat(client().cachedWeights()).isEmpty();

        hub.resumes = serverResumes;
        hub.bytesPerResponse = Integer.MAX_VALUE;
        hub.storageRequests.clear();

        assertThat(fetch().resolve(WEIGHTS)).hasBinaryContent(weights);
        assertThat(hub.storageRequests).extracting(Request::range).containsExactly("bytes=40000-");
    }

    @ParameterizedTest
    @CsvSource({"100000, SHA-256", "100001, longer"})
    void discardsADamagedDownload(int length, String complaint) {
        hub.tamper = bytes -> {
            bytes[5] ^= 1;
            return Arrays.copyOf(bytes, length);
        };
        assertThatThrownBy(this::fetch).hasMessageContaining(complaint);
        assertThat(client().cachedWeights()).isEmpty();

        hub.tamper = bytes -> bytes;
        assertThat(fetch().resolve(WEIGHTS)).hasBinaryContent(weights);
    }

    @Test
    void givesUpOnASilentServer() {
        variables.put("HF_HUB_DOWNLOAD_TIMEOUT", "1");
        hub.storageOverride = exchange -> {
            exchange.sendResponseHeaders(200, weights.length);
            exchange.getResponseBody().flush();
            try {
                Thread.sleep(Long.MAX_VALUE);
            } catch (InterruptedException _) {
                Thread.currentThread().interrupt();
            }
        };

        assertThatThrownBy(this::fetch).isInstanceOf(HubException.class).hasMessageContaining("timed out");
    }

    @ParameterizedTest
    @CsvSource({
        "401, GatedRepo, is gated; accept its terms",
        "403, GatedRepo, is gated; accept its terms",
        "401, RepoNotFound, has no such model",
        "404, '', has no such model",
        "403, '', refuses it",
        "503, '', HTTP 503"
    })
    void explainsARefusal(int status, String code, String message) {
        hub.refuse(status, code);

        assertThatThrownBy(this::fetch).isInstanceOf(HubException.class).hasMessageContaining(message);
    }

    @Test
    void downloadsNothingOfAModelWithoutSafetensors() {
        hub.files.remove(WEIGHTS);

        assertThatThrownBy(this::fetch).hasMessageContaining("has no model.safetensors");
        assertThat(home).isEmptyDirectory();
    }

    @Test
    void pointsToTheDemoWithoutANetwork() {
        hub.close();

        assertThatThrownBy(this::fetch).hasMessageContainingAll("cannot reach 127.0.0.1", "--model demo");
    }

    @Test
    void offlineModeSendsNothing() {
        variables.put("HF_HUB_OFFLINE", "1");

        assertThatThrownBy(this::fetch).hasMessageContainingAll("HF_HUB_OFFLINE", "--model demo");
        assertThat(hub.hubRequests).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "HF_ENDPOINT, just words",
        "HF_HUB_DOWNLOAD_TIMEOUT, soon",
        "HF_TOKEN, two words",
        "HTTP_PROXY, socks5://127.0.0.1",
        "SSL_CERT_FILE, ~/missing.pem"
    })
    void namesABadVariable(String variable, String value) {
        variables.put(variable, value);

        assertThatThrownBy(this::fetch).isInstanceOf(TierMemException.class).hasMessageContaining(variable);
    }

    @Test
    void namesACacheThatCannotBeWritten() throws IOException {
        variables.put("HF_HOME", Files.createFile(home.resolve("file")).toString());

        assertThatThrownBy(this::fetch).hasMessageContaining("set HF_HOME to a writable folder");
    }

    @Test
    void usesTheProxyUnlessTheHostIsExempt() throws IOException {
        try (var proxy = new MockHub()) {
            proxy.refuse(502, "");
            variables.put("HTTP_PROXY", proxy.endpoint());
            assertThatThrownBy(this::fetch).hasMessageContaining("HTTP 502");
            assertThat(proxy.hubRequests.getFirst().path()).startsWith(hub.endpoint());

            variables.put("NO_PROXY", "localhost, 127.0.0.1");
            assertThat(fetch().resolve(WEIGHTS)).exists();
            assertThat(proxy.hubRequests).hasSize(1);
        }
    }

    private void publishHalfPrecisionModelStoredAs(String type) {
        hub.put("config.json", "{\"torch_dtype\": \"float16\"}");
        String header = "{\"model.layers.0.mlp.up_proj.weight\": {\"dtype\": \"" + type + "\"}}";
        ByteBuffer.wrap(weights)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(header.length())
                .put(header.getBytes(StandardCharsets.UTF_8));
    }

    private void publishIndex(String weightMap) {
        hub.files.remove(WEIGHTS);
        hub.put("model.safetensors.index.json", "{\"weight_map\": " + weightMap + "}");
    }

    private Path repository() {
        return home.resolve(".cache/huggingface/hub/models--acme--tiny");
    }

    private Hub client() {
        return new Hub(new Environment(variables), MockHub.MODEL);
    }

    private Path fetch() {
        return client().fetch((_, _, _) -> bytes -> shown = bytes, _ -> {});
    }
}

package io.tiermem.cli.hub;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each test starts from a snapshot as another client leaves it: all but the template, and no note of what exists. */
class GapsTest {
    private static final String TEMPLATE = "chat_template.jinja";

    @TempDir
    Path root;

    private final Map<String, String> variables = new HashMap<>();
    private final RecordingDisplay display = new RecordingDisplay();
    private MockHub hub;
    private Path repository;
    private Path snapshot;

    @BeforeEach
    void cacheAModel() throws IOException {
        hub = new MockHub();
        repository = root.resolve("models--acme--tiny");
        snapshot = repository.resolve("snapshots/" + MockHub.COMMIT);
        for (String name : List.of(
                "config.json",
                "tokenizer.json",
                "tokenizer_config.json",
                "generation_config.json",
                "model.safetensors")) {
            hub.put(name, "{}");
            write(snapshot.resolve(name), "{}");
        }
        write(repository.resolve("refs/main"), MockHub.COMMIT);
        variables.putAll(
                Map.of("HOME", root.toString(), "HF_HUB_CACHE", root.toString(), "HF_ENDPOINT", hub.endpoint()));
    }

    @AfterEach
    void stop() {
        hub.close();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                TEMPLATE,
                "chat_template.json",
                "special_tokens_map.json",
                "generation_config.json",
                "tokenizer_config.json"
            })
    void fetchesWhatIsMissingFromTheSnapshotsOwnCommitAndAsksOnlyOnce(String name) throws IOException {
        Files.deleteIfExists(snapshot.resolve(name));
        hub.put(name, "fetched");

        assertThat(fetch().resolve(name)).hasContent("fetched");
        assertThat(hub.hubRequests).allMatch(request -> request.path().contains(MockHub.COMMIT));
        assertThat(hub.storageRequests).isEmpty();
        assertComplete();
    }

    @Test
    void fetchesAListedTemplateThatOverridesTheOneInTheSettings() throws IOException {
        write(snapshot.resolve("tokenizer_config.json"), "{\"chat_template\": \"old\"}");
        writeTree(TEMPLATE);
        hub.put(TEMPLATE, "new");

        assertThat(fetch().resolve(TEMPLATE)).hasContent("new");
    }

    @ParameterizedTest
    @ValueSource(strings = {"0", "1"})
    void warnsIfItCannotAsk(String offline) {
        variables.put("HF_HUB_OFFLINE", offline);
        hub.refuse(503, "");

        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(display.notes).singleElement().asString().contains("may be incomplete", TEMPLATE);
    }

    @Test
    void aCommitThatIsGoneProvesNoFileAbsent() {
        hub.refuse(404, "RevisionNotFound");

        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(repository.resolve(".no_exist")).doesNotExist();
    }

    @Test
    void aModelWithItsTemplateInTheSettingsRunsQuietlyWithoutTheHub() throws IOException {
        write(snapshot.resolve("tokenizer_config.json"), "{\"chat_template\": \"x\", \"added_tokens_decoder\": {}}");

        assertComplete();
    }

    @Test
    void doesNotWaitOutALimitToAskWhetherAFileExists() {
        hub.interrupt(".*", 100, 429, Map.of("Retry-After", "60"));

        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(display.waits).isEmpty();
        assertThat(display.notes).singleElement().asString().contains("may be incomplete");
    }

    @Test
    void runsFromACacheThatCannotBeWritten() throws IOException {
        write(repository.resolve(".no_exist"), "not a folder");
        write(repository.resolve("blobs"), "not a folder");
        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(display.notes).isEmpty();

        hub.put(TEMPLATE, "template");
        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(display.notes).singleElement().asString().contains(TEMPLATE, "cannot write the model cache");
    }

    @Test
    void believesHuggingFacesNoteThatAFileDoesNotExist() throws IOException {
        for (String name : List.of(TEMPLATE, "chat_template.json", "special_tokens_map.json")) {
            write(repository.resolve(".no_exist/" + MockHub.COMMIT + "/" + name), "");
        }

        assertComplete();
    }

    @Test
    void believesHuggingFacesListOfFiles() throws IOException {
        writeTree("config.json");
        assertComplete();

        writeTree(TEMPLATE);
        assertWarnsUntilTheHubDelivers();
    }

    @Test
    void anOlderFormThatNoEngineWouldReadIsNoGap() throws IOException {
        write(snapshot.resolve("tokenizer_config.json"), "{\"chat_template\": \"x\", \"added_tokens_decoder\": {}}");
        writeTree("special_tokens_map.json");
        assertComplete();

        writeTree("chat_template.json");
        assertComplete();
    }

    @Test
    void aLinkWithoutItsBlobIsAMissingFile() throws IOException {
        Files.createSymbolicLink(snapshot.resolve(TEMPLATE), Path.of("../../blobs/gone"));

        assertWarnsUntilTheHubDelivers();
    }

    @Test
    void warnsOfATemplateWhoseDownloadFails() {
        hub.put(TEMPLATE, "template");
        hub.interrupt("GET .*", 100, 500, Map.of());

        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(display.notes).singleElement().asString().contains("the download of " + TEMPLATE + " stopped");
    }

    @Test
    void warnsOfASnapshotThatIsGivenAsAPath() {
        Hub.warnOfGaps(root, display::note);
        Hub.warnOfGaps(snapshot, display::note);

        assertThat(display.notes).singleElement().asString().contains(TEMPLATE, "hub name");
    }

    private void assertComplete() {
        hub.hubRequests.clear();
        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(hub.hubRequests).isEmpty();
        assertThat(display.notes).isEmpty();
    }

    private void assertWarnsUntilTheHubDelivers() {
        hub.put(TEMPLATE, "template");
        variables.put("HF_HUB_OFFLINE", "1");
        assertThat(fetch()).isEqualTo(snapshot);
        assertThat(display.notes).singleElement().asString().contains("is incomplete", TEMPLATE, "HF_HUB_OFFLINE");

        variables.remove("HF_HUB_OFFLINE");
        assertThat(fetch().resolve(TEMPLATE)).hasContent("template");
    }

    private void writeTree(String name) throws IOException {
        write(
                repository.resolve("trees/" + MockHub.COMMIT + ".json"),
                "{\"format_version\": 1, \"files\": {\"" + name + "\": {\"size\": 2}}}");
    }

    private static void write(Path file, String text) throws IOException {
        Files.createDirectories(file.getParent());
        Files.writeString(file, text);
    }

    private Path fetch() {
        return new Hub(new Environment(variables), MockHub.MODEL).fetch(display, _ -> {});
    }
}

package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.jlama.internal.GeneratedModel;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import io.tiermem.valkey.servers.LocalServer;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Real servers with real engines. Each test does several things, since each JVM takes seconds to start. */
@EnabledOnOs(OS.LINUX)
class ServeProcessTest {
    private static final String LONG = "Why is the sky blue, and why is the sea blue too? ".repeat(4);
    private static final int BLOCK_TOKENS = 16;

    @TempDir
    Path scratch;

    private final List<Map<String, String>> conversation = new ArrayList<>();

    private Path gguf() throws Exception {
        assumeTrue(System.getenv(Libllama.VARIABLE) != null, Libllama.VARIABLE + " is not set; ./verify sets it");
        return new GeneratedGguf(1, 256, 4, 2, 64, 256, 4, 2, 1024).describe().write(scratch.resolve("model.gguf"));
    }

    private static int cached(JsonNode answer) {
        return answer.requiredAt("/usage/prompt_tokens_details/cached_tokens").asInt();
    }

    private static int wholeBlocksOfPrompt(JsonNode answer) {
        return answer.requiredAt("/usage/prompt_tokens").asInt() / BLOCK_TOKENS;
    }

    /** Adds a turn to the conversation, and checks that a tenant with nothing cached gets the same answer. */
    private JsonNode turn(ServerProcess server, boolean compare) throws Exception {
        conversation.add(Map.of("role", "user", "content", LONG));
        JsonNode answer = server.chat("a", conversation);
        if (compare) {
            JsonNode cold = server.chat("stranger" + conversation.size(), conversation);
            assertThat(cached(cold)).isZero();
            assertThat(answer.required("choices")).isEqualTo(cold.required("choices"));
        }
        String text = answer.requiredAt("/choices/0/message/content").asText();
        conversation.add(Map.of("role", "assistant", "content", text));
        return answer;
    }

    private static void assertResumes(JsonNode answer, JsonNode earlier) {
        assertThat(cached(answer)).isPositive().isGreaterThanOrEqualTo(wholeBlocksOfPrompt(earlier) * BLOCK_TOKENS);
    }

    /** Storing goes on after an answer, until each block in memory has gone to the store or come from it. */
    private static void awaitStored(ServerProcess server, String store) throws Exception {
        double blocks = server.meter("tiermem_kv_cached_blocks.*memory");
        LocalServer.await(
                "the blocks to be stored", () -> server.meter("tiermem_kv_(written|read)_blocks.*" + store) >= blocks);
    }

    @Test
    void aConversationOutlivesAKillAndAStop() throws Exception {
        Path model = gguf();
        String folder = "--kv-dir=" + scratch.resolve("kv");
        JsonNode first;
        JsonNode second;
        try (var killed = new ServerProcess(scratch, model, folder)) {
            first = turn(killed, false);
            awaitStored(killed, "folder");
        }
        try (var stopped = new ServerProcess(scratch, model, folder, "--drain-timeout=100")) {
            second = turn(stopped, true);
            assertResumes(second, first);
            InputStream running = stopped.stream("a", conversation.subList(0, 1));
            assertThat(stopped.terminate()).isZero();
            assertThat(running).asString(UTF_8).endsWith("data: [DONE]\n\n");
        }
        try (var last = new ServerProcess(scratch, model, folder)) {
            assertResumes(turn(last, false), second);
        }
    }

    @Test
    void twoServersOnOnePoolContinueEachOthersConversation() throws Exception {
        assumeTrue(LocalServer.isInstalled(), LocalServer.MISSING);
        Path model = gguf();
        try (var valkey = new LocalServer(scratch);
                var one = new ServerProcess(scratch, model, "--pool", valkey.uri());
                var other = new ServerProcess(scratch, model, "--pool", valkey.uri())) {
            JsonNode first = turn(one, false);
            awaitStored(one, "pool");

            JsonNode second = turn(other, false);
            assertResumes(second, first);
            awaitStored(other, "pool");

            assertResumes(turn(one, true), second);
        }
    }

    @Test
    void tenantsOfAJlamaModelShareThePublicPrefixAlone() throws Exception {
        Path model = new GeneratedModel()
                .f32(true)
                .layers(1)
                .widths(128, 128)
                .heads(2, 1)
                .vocabulary(1024)
                .write(scratch.resolve("model"));
        Path prefix = Files.writeString(scratch.resolve("prefix"), "\uFEFF" + LONG + "\r\n");
        Path keys = Files.writeString(scratch.resolve("keys"), "\uFEFFa \r\n\r\n# Bob's\r\nb\r\n");
        var messages =
                List.of(Map.of("role", "system", "content", LONG.strip()), Map.of("role", "user", "content", LONG));

        try (var server = new ServerProcess(scratch, model, "--public-prefix=" + prefix, "--api-key-file=" + keys)) {
            assertThat(cached(server.chat("a", messages))).isZero();
            int shared = cached(server.chat("b", messages));
            assertThat(shared).isPositive().isLessThan(cached(server.chat("a", messages)) - BLOCK_TOKENS);
            assertThat(server.chat("c", messages).at("/error/code").asText()).isEqualTo("invalid_api_key");
        }
    }
}

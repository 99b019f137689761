package io.tiermem.examples.chat;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.jlama.internal.GeneratedModel;
import io.tiermem.server.ApiServer;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@EnabledOnOs(OS.LINUX)
class ChatServerTest {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String QUESTION = "{'role':'user','content':'Why is the sky blue? 🙂'}";
    private static final String GREEDY = "'temperature':0,'max_tokens':6,'messages':[" + QUESTION;
    private static final String CACHED = "/usage/prompt_tokens_details/cached_tokens";

    private static ApiServer server;
    private static HttpClient client;

    @BeforeAll
    static void start(@TempDir Path temp) throws IOException {
        Path model = new GeneratedModel()
                .f32(true)
                .layers(1)
                .widths(128, 256)
                .heads(2, 1)
                .vocabulary(1024)
                .write(temp.resolve("model"));
        TieredMemory memory = TierMem.builder().dram("32MiB").build();
        server = ChatServer.start(memory, model, temp.resolve("kv"), 0);
        client = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
    }

    @AfterAll
    static void stop() throws InterruptedException {
        client.close();
        server.stop(Duration.ZERO);
    }

    @Test
    void aConversationReturnsToItsOwnBlocksOnly() throws IOException {
        JsonNode first = JSON.readTree(post("a", GREEDY + "]").join().body());
        String answer = first.at("/choices/0/message/content").asText();
        String next = GREEDY + ",{'role':'assistant','content':'" + answer + "'}," + QUESTION + "]";

        JsonNode same = JSON.readTree(post("a", next).join().body());
        JsonNode otherKey = JSON.readTree(post("b", next).join().body());
        JsonNode otherUser =
                JSON.readTree(post("a", next + ",'user':'c'").join().body());

        assertThat(first.at("/choices/0/finish_reason").asText()).isEqualTo("length");
        assertThat(same.at(CACHED).asInt())
                .isGreaterThan(first.at("/usage/prompt_tokens").asInt() - 16);
        for (JsonNode other : List.of(otherKey, otherUser)) {
            assertThat(other.requiredAt(CACHED).asInt()).isZero();
            assertThat(other.get("choices")).isEqualTo(same.get("choices"));
        }
    }

    @Test
    void concurrentStreamsAddUpToTheWholeAnswer() throws IOException {
        String whole = JSON.readTree(post("whole", GREEDY + "]").join().body())
                .requiredAt("/choices/0/message/content")
                .asText();
        var streams = IntStream.range(0, 6)
                .mapToObj(user -> post("s" + user, GREEDY + "],'stream':true,'stream_options':{'include_usage':true}"))
                .toList();

        for (var stream : streams) {
            List<String> events = List.of(stream.join().body().split("\n\n"));
            List<JsonNode> chunks = new ArrayList<>();
            for (String event : events.subList(0, events.size() - 1)) {
                chunks.add(JSON.readTree(event.substring("data: ".length())));
            }
            assertThat(events).hasSize(9).endsWith("data: [DONE]");
            assertThat(String.join(
                            "",
                            chunks.stream()
                                    .map(chunk ->
                                            chunk.at("/choices/0/delta/content").asText())
                                    .toList()))
                    .isEqualTo(whole);
            assertThat(chunks.getLast().at("/usage/completion_tokens").asInt()).isEqualTo(6);
        }
    }

    @Test
    void settingsThatItDoesNotReadAreIgnored() {
        String others = "],'logprobs':true,'logit_bias':{'5':1},'top_p':7";

        assertThat(post("k", GREEDY + others).join().statusCode()).isEqualTo(200);
    }

    @Test
    void aSitesOwnPageMayAskThroughAProxy() {
        var response = client.sendAsync(
                request("k", GREEDY + "]")
                        .header("Origin", "https://chat.example")
                        .build(),
                BodyHandlers.ofString());

        assertThat(response.join().statusCode()).isEqualTo(200);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            `` | 'messages':[Q]                                     | 401 | Authorization
            k  | 'messages':                                        | 400 | not valid JSON
            k  | 'prompt':'Hi'                                      | 400 | 'messages'
            k  | 'messages':[]                                      | 400 | at least one message
            k  | 'messages':[{'role':'tool','content':''}]          | 400 | 'role'
            k  | 'messages':[{'role':'user','content':[{'url':1}]}] | 400 | must be text
            k  | 'messages':[Q],'max_tokens':0                      | 400 | 'max_tokens'
            k  | 'messages':[Q],'temperature':-1                    | 400 | temperature
            k  | 'messages':[Q],'tools':[{}]                        | 400 | not supported
            """)
    void aBadRequestIsToldWhy(String key, String members, int status, String message) throws IOException {
        HttpResponse<String> response =
                post(key, members.replace("Q", QUESTION)).join();

        assertThat(response.statusCode()).isEqualTo(status);
        assertThat(JSON.readTree(response.body()).at("/error/message").asText()).contains(message);
    }

    private static CompletableFuture<HttpResponse<String>> post(String key, String members) {
        return client.sendAsync(request(key, members).build(), BodyHandlers.ofString());
    }

    private static HttpRequest.Builder request(String key, String members) {
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + server.port() + "/v1/chat/completions"))
                .header("Authorization", "Bearer " + key)
                .POST(BodyPublishers.ofString("{" + members.replace('\'', '"') + "}"));
    }
}

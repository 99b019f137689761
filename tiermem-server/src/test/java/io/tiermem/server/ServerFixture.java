package io.tiermem.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;

/** A server on loopback over a {@link Puppet}, and its clients. JSON is written here with single quotes. */
@Timeout(120)
abstract class ServerFixture {
    static final String CHAT = "/v1/chat/completions";
    static final String HI = "'messages':[{'role':'user','content':'Hi'}]";

    private static final ObjectMapper JSON = new ObjectMapper();

    final TieredMemory memory = TierMem.builder()
            .backend(EmulatedMachine.builder().countOnly().build())
            .dram("8MiB")
            .build();
    final HttpClient client =
            HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
    Puppet model = new Puppet();
    ApiServer server;

    void bind(Limits limits, String... keys) {
        server = ApiServer.bind(
                new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), ApiKeys.of(List.of(keys)), limits);
    }

    void start(Limits limits, String... keys) {
        bind(limits, keys);
        server.serve("puppet", model, memory);
    }

    @AfterEach
    void closeAll() {
        client.shutdownNow();
        server.close();
        memory.close();
    }

    String url(String path) {
        return "http://127.0.0.1:" + server.port() + path;
    }

    CompletableFuture<HttpResponse<String>> post(String path, String members, String... headers) {
        return send(
                HttpRequest.newBuilder(URI.create(url(path))).POST(BodyPublishers.ofString(body(members))), headers);
    }

    HttpResponse<String> get(String path, String... headers) {
        return send(HttpRequest.newBuilder(URI.create(url(path))), headers).join();
    }

    private CompletableFuture<HttpResponse<String>> send(HttpRequest.Builder request, String... headers) {
        HttpRequest built = (headers.length == 0 ? request : request.headers(headers)).build();
        // A join ignores the interrupt with which JUnit ends a test that hangs.
        return client.sendAsync(built, BodyHandlers.ofString()).orTimeout(100, TimeUnit.SECONDS);
    }

    static String[] key(String key) {
        return new String[] {"Authorization", "Bearer " + key};
    }

    static String body(String members) {
        return "{" + members.replace('\'', '"') + "}";
    }

    static JsonNode json(HttpResponse<String> response) throws IOException {
        return JSON.readTree(response.body());
    }

    /** Opens a connection with a small buffer, and sends some text on it. */
    Socket raw(String text) throws IOException {
        var socket = new Socket();
        socket.setReceiveBufferSize(4096);
        socket.setSoTimeout(30_000);
        socket.connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), server.port()));
        socket.getOutputStream().write(text.getBytes(UTF_8));
        return socket;
    }

    static String head(int bodyBytes) {
        return "POST " + CHAT + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + bodyBytes + "\r\n\r\n";
    }

    static String request(String members) {
        return head(body(members).length()) + body(members);
    }

    /** Reads until the server closes the connection. */
    static String rest(Socket socket) throws IOException {
        try (socket) {
            return new String(socket.getInputStream().readAllBytes(), UTF_8);
        }
    }

    static void await(Callable<Boolean> condition) throws Exception {
        while (!condition.call()) {
            Thread.sleep(2);
        }
    }
}

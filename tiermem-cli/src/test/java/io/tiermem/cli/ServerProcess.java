package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** {@code tiermem serve} in a JVM of its own. Several may start at once, as only the first request waits for it. */
final class ServerProcess implements AutoCloseable {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final HttpClient client =
            HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
    private final Path errors;
    private final Process process;
    private String url;

    ServerProcess(Path scratch, Path model, String... options) throws IOException {
        errors = Files.createTempFile(scratch, "server", ".log");
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:+UseSerialGC",
                "-Dtiermem.llama.threads=1",
                "-Dtiermem.digests=" + scratch.resolve("digests"),
                "--add-modules=jdk.incubator.vector",
                "--enable-native-access=ALL-UNNAMED",
                "--class-path=" + System.getProperty("java.class.path"),
                Main.class.getName(),
                "serve",
                "--port=0",
                "--dram=128MiB",
                "--model=" + model));
        command.addAll(List.of(options));
        var builder = new ProcessBuilder(command).redirectError(errors.toFile());
        builder.environment().put("TIERMEM_CACHE", scratch.toString());
        builder.environment().remove(KeyOptions.VARIABLE);
        process = builder.start();
    }

    private HttpRequest.Builder request(String path, String key) throws IOException {
        if (url == null) {
            String line = process.inputReader().readLine();
            assertThat(line).as(Files.readString(errors)).matches("Serving http://127.0.0.1:\\d+/v1");
            url = line.substring("Serving ".length());
        }
        return HttpRequest.newBuilder(URI.create(url).resolve(path)).header("Authorization", "Bearer " + key);
    }

    private InputStream post(String key, Map<String, ?> body) throws IOException, InterruptedException {
        var request = request("/v1/chat/completions", key).POST(BodyPublishers.ofString(JSON.writeValueAsString(body)));
        return client.send(request.build(), BodyHandlers.ofInputStream()).body();
    }

    /** Returns a short greedy answer. */
    JsonNode chat(String key, List<Map<String, String>> messages) throws IOException, InterruptedException {
        return JSON.readTree(post(key, Map.of("messages", messages, "temperature", 0, "max_tokens", 8)));
    }

    /** Returns the events of a long answer, once it has begun. */
    InputStream stream(String key, List<Map<String, String>> messages) throws IOException, InterruptedException {
        return post(key, Map.of("messages", messages, "temperature", 0, "max_tokens", 100, "stream", true));
    }

    /** Returns the sum of the series whose lines match a pattern. */
    double meter(String pattern) throws IOException, InterruptedException {
        return client.send(request("/metrics", "a").build(), BodyHandlers.ofLines())
                .body()
                .filter(line -> line.matches(pattern + ".*"))
                .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
                .sum();
    }

    /** Sends SIGTERM, and returns the exit code. */
    int terminate() throws InterruptedException {
        process.destroy();
        return process.waitFor();
    }

    /** Sends SIGKILL. */
    @Override
    public void close() {
        client.shutdownNow();
        process.destroyForcibly().onExit().join();
    }
}

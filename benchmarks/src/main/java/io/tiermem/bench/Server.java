package io.tiermem.bench;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.net.http.HttpTimeoutException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A server in a child process, which is asked for greedy answers through OpenAI's API on loopback. */
final class Server implements AutoCloseable {
    private static final Pattern ADDRESS = Pattern.compile("(http://(?:127\\.0\\.0\\.1|localhost):\\d+)\\D");

    /** A server is killed at this age, which fails its requests, so that a hung one cannot hang the benchmark. */
    private static final Duration LIFE = Duration.ofMinutes(15);

    private static final Duration TIME_TO_STOP = Duration.ofMinutes(2);

    private final HttpClient client = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private final Path log;
    private final long started;
    private final Process process;
    private final URI address;

    /** From starting the process until it was healthy. */
    final double readySeconds;

    /** Starts a server that prints its address, and waits until it is healthy. */
    Server(ProcessBuilder command, Path log) throws IOException, InterruptedException {
        this.log = log;
        command.redirectErrorStream(true).redirectOutput(log.toFile());
        started = System.nanoTime();
        process = command.start();
        CompletableFuture.delayedExecutor(LIFE.toSeconds(), TimeUnit.SECONDS).execute(process::destroyForcibly);
        address = awaitAddress();
        HttpRequest health = HttpRequest.newBuilder(address.resolve("/health")).build();
        while (client.send(health, BodyHandlers.discarding()).statusCode() != 200) {
            pause();
        }
        readySeconds = secondsUntil(System.nanoTime());
    }

    private URI awaitAddress() throws IOException, InterruptedException {
        while (true) {
            Matcher printed = ADDRESS.matcher(Files.readString(log, ISO_8859_1));
            if (printed.find()) {
                return URI.create(printed.group(1));
            }
            pause();
        }
    }

    private void pause() throws IOException, InterruptedException {
        if (process.waitFor(10, TimeUnit.MILLISECONDS)) {
            throw failure("a server ended with status " + process.exitValue() + " before it was ready");
        }
    }

    /** Returns the seconds from starting the process to a reading of {@link System#nanoTime}. */
    double secondsUntil(long time) {
        return (time - started) / 1e9;
    }

    /** Returns one of the process's memory figures, in bytes. */
    long memory(String key) throws IOException {
        if (!process.isAlive()) {
            throw failure("a server ended with status " + process.exitValue());
        }
        return Kernel.memory(process.toHandle(), key);
    }

    /** Returns a whole answer of this length, or throws. */
    Answer ask(List<Integer> prompt, int length) throws IOException, InterruptedException {
        try (BufferedReader events = send(request(prompt, length))) {
            return Answer.read(events, length);
        } catch (IOException e) {
            throw failure(e.getMessage() == null ? e.toString() : e.getMessage());
        }
    }

    /** Asks, and closes the connection after some tokens. After none, it waits only briefly for the server. */
    void askAndLeave(List<Integer> prompt, int length, int after) throws IOException, InterruptedException {
        HttpRequest.Builder request = request(prompt, length);
        try (BufferedReader events = send(after == 0 ? request.timeout(Duration.ofMillis(200)) : request)) {
            var _ = Answer.readStart(events, after);
        } catch (HttpTimeoutException _) {
            // The client has closed the connection.
        }
    }

    private HttpRequest.Builder request(List<Integer> prompt, int length) {
        ObjectNode body = Report.JSON.createObjectNode();
        body.put("max_tokens", length).put("temperature", 0).put("stream", true);
        body.putObject("stream_options").put("include_usage", true);
        prompt.forEach(body.putArray("prompt")::add);
        return HttpRequest.newBuilder(address.resolve("/v1/completions"))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString(body.toString()));
    }

    private BufferedReader send(HttpRequest.Builder request) throws IOException, InterruptedException {
        HttpResponse<InputStream> response = client.send(request.build(), BodyHandlers.ofInputStream());
        if (response.statusCode() != 200) {
            try (InputStream body = response.body()) {
                throw new IOException("a request got status " + response.statusCode() + " with "
                        + new String(body.readAllBytes(), UTF_8).strip());
            }
        }
        return new BufferedReader(new InputStreamReader(response.body(), UTF_8));
    }

    private IOException failure(String what) throws IOException {
        List<String> lines = Files.readAllLines(log, ISO_8859_1);
        return new IOException(what + "; the server's log ends with: "
                + String.join(" | ", lines.subList(Math.max(0, lines.size() - 3), lines.size())));
    }

    /** Stops it as an operator would, with SIGTERM. */
    @Override
    public void close() throws IOException {
        client.shutdownNow();
        process.destroy();
        process.onExit()
                .completeOnTimeout(process, TIME_TO_STOP.toSeconds(), TimeUnit.SECONDS)
                .join();
        if (process.isAlive()) {
            process.destroyForcibly();
            throw failure("a server did not stop within " + TIME_TO_STOP.toSeconds() + " s of SIGTERM");
        }
    }
}

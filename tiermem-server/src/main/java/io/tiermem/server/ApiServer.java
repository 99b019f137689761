package io.tiermem.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Remedies;
import io.tiermem.inference.LanguageModel;
import io.tiermem.server.http.HttpListener;
import io.tiermem.server.openai.Kind;
import io.tiermem.server.openai.Question;
import io.tiermem.server.openai.Reply;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * OpenAI's API over one model. Bind it before loading the model: a port in use then fails at once, and the server's
 * libraries start beside the loading. Its threads do not keep the JVM alive.
 */
public final class ApiServer implements AutoCloseable {
    /** Making it starts SLF4J, which would warn if two threads did that at once. */
    private static final Logger LOG = LoggerFactory.getLogger(ApiServer.class);

    /** How long {@link #stop} lets the model flush. With the other steps it takes at most 18 s more than draining. */
    private static final Duration FLUSH = Duration.ofSeconds(14);

    private static final Duration AFTER_INTERRUPT = Duration.ofSeconds(1);
    private static final Executor BESIDE =
            task -> Thread.ofPlatform().name("tiermem-start").daemon().start(task);

    private final int port;
    private final CompletableFuture<Served> served = new CompletableFuture<>();
    private final CompletableFuture<HttpListener> listener;
    private final Routes routes;

    private ApiServer(ServerSocketChannel socket, ApiKeys keys, Limits limits) {
        port = socket.socket().getLocalPort();
        var warm = new CompletableFuture<Boolean>();
        routes = new Routes(
                keys,
                limits,
                served,
                warm.thenApply(_ -> new Metrics()).thenCombineAsync(served, Metrics::watch, BESIDE));
        listener = CompletableFuture.supplyAsync(
                () -> new HttpListener(socket, routes, limits.connections(), limits.bodyBytes(), limits.patience()),
                BESIDE);
        var _ = listener.thenRunAsync(
                () -> {
                    loadJsonClasses();
                    warm.complete(true);
                },
                BESIDE);
    }

    /**
     * Starts to listen. Requests wait until {@link #serve} gives it a model.
     *
     * @param address with port 0 for any free one
     * @throws TierMemException if the address is in use, or not this machine's
     */
    public static ApiServer bind(InetSocketAddress address, ApiKeys keys, Limits limits) {
        try {
            ServerSocketChannel socket = ServerSocketChannel.open();
            try {
                socket.bind(address, limits.connections());
            } catch (IOException e) {
                socket.close();
                throw e;
            }
            return new ApiServer(socket, keys, limits);
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.UNAVAILABLE,
                    "Cannot listen on port " + address.getPort() + " of " + address.getHostString() + " ("
                            + e.getMessage() + "); " + Remedies.of(e, "choose another port or address"),
                    e);
        }
    }

    /** Takes a few tenths of a second out of the first request. */
    private static void loadJsonClasses() {
        byte[] body = "{\"messages\":[{\"role\":\"user\",\"content\":\"\"}]}".getBytes(UTF_8);
        var _ = new Reply(Question.parse(Kind.CHAT, body, 1, _ -> true), "")
                .chunk("")
                .toString();
    }

    /** Returns the port that it listens on. */
    public int port() {
        return port;
    }

    /**
     * Starts to answer.
     *
     * @param name what {@code /v1/models} calls the model
     * @param memory the model's runtime, for {@code /metrics}
     */
    public void serve(String name, LanguageModel model, TieredMemory memory) {
        served.complete(new Served(name, model, memory, Instant.now()));
        var _ = listener.join();
    }

    /**
     * Refuses new requests, lets the others finish, cancels those that take longer than {@code drain}, and closes the
     * server, the model and its runtime. It returns in time even if the model cannot flush.
     */
    public void stop(Duration drain) throws InterruptedException {
        stop(drain, FLUSH);
    }

    void stop(Duration drain, Duration flush) throws InterruptedException {
        routes.drain();
        listener.join().drain(drain);
        close();
        Thread closing = Thread.ofPlatform().name("tiermem-close").daemon().start(this::closeModel);
        if (!closing.join(flush)) {
            LOG.warn(
                    "The model did not close within {} s, so the latest turns may be computed again",
                    flush.toSeconds());
            closing.interrupt();
            closing.join(AFTER_INTERRUPT);
        }
    }

    private void closeModel() {
        if (served.isDone()) {
            try (TieredMemory _ = served.join().memory()) {
                served.join().model().close();
            } catch (TierMemException e) {
                LOG.warn("The model did not close well: {}", e.getMessage());
            }
        }
    }

    /** Drops all connections, which cancels their requests. The model stays open. */
    @Override
    public void close() {
        listener.join().close();
    }
}

package io.tiermem.server;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.QueryStringDecoder;
import io.tiermem.server.http.Exchange;
import io.tiermem.server.http.Refusal;
import io.tiermem.server.http.Router;
import io.tiermem.server.openai.Kind;
import io.tiermem.server.openai.Question;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** The server's routes. A request that comes while the model is loading waits for it, except for {@code /health}. */
final class Routes implements Router {
    private static final String MODEL = "/v1/models/";

    private final ApiKeys keys;
    private final Limits limits;
    private final CompletableFuture<Served> served;
    private final CompletableFuture<Metrics> metrics;
    private volatile boolean draining;

    Routes(ApiKeys keys, Limits limits, CompletableFuture<Served> served, CompletableFuture<Metrics> metrics) {
        this.keys = keys;
        this.limits = limits;
        this.served = served;
        this.metrics = metrics;
    }

    /** Refuses new work from now on. */
    void drain() {
        draining = true;
    }

    @Override
    public Consumer<Exchange> route(HttpRequest head) {
        String path = pathOf(head);
        if (path.equals("/health")) {
            return get(head, this::health);
        } else if (!keys.asksForKey()) {
            WebPages.refuseForeign(head.headers());
        }
        return switch (path) {
            case "/v1/chat/completions" -> complete(head, Kind.CHAT);
            case "/v1/completions" -> complete(head, Kind.TEXT);
            case "/v1/models" -> getWithKey(head, this::models);
            case "/metrics" -> getWithKey(head, this::metrics);
            case String one
            when one.startsWith(MODEL) -> getWithKey(head, exchange -> model(exchange, one.substring(MODEL.length())));
            default ->
                throw new Refusal(
                        404,
                        "unknown_url",
                        "There is no such route; use /v1/chat/completions, /v1/completions, /v1/models, /health or"
                                + " /metrics");
        };
    }

    /** A base URL that ends in a slash doubles it in some clients. */
    private static String pathOf(HttpRequest head) {
        try {
            return new QueryStringDecoder(head.uri())
                    .path()
                    .replaceAll("/+", "/")
                    .replaceFirst("/$", "");
        } catch (IllegalArgumentException _) {
            throw new Refusal(400, null, "The path has a malformed escape; write % as %25");
        }
    }

    private static Consumer<Exchange> get(HttpRequest head, Consumer<Exchange> handler) {
        requireMethod(head, "GET", "HEAD");
        return handler;
    }

    private Consumer<Exchange> getWithKey(HttpRequest head, Consumer<Exchange> handler) {
        var _ = callerOf(head);
        return get(head, handler);
    }

    private static void requireMethod(HttpRequest head, String... allowed) {
        if (!List.of(allowed).contains(head.method().name())) {
            throw Refusal.ofMethod(String.join(", ", allowed));
        }
    }

    private Caller callerOf(HttpRequest head) {
        return keys.identify(head.headers().get("Authorization"));
    }

    private Consumer<Exchange> complete(HttpRequest head, Kind kind) {
        requireMethod(head, "POST");
        Caller caller = callerOf(head);
        return exchange -> {
            refuseIfDraining();
            Question question = Question.parse(kind, exchange.body(), limits.chatTokens(), limits.reads());
            new Answering(exchange, question, await(served, exchange), metrics).run(caller);
        };
    }

    private void health(Exchange exchange) {
        refuseIfDraining();
        if (!served.isDone()) {
            throw new Refusal(503, "loading", "The model is loading; try again later");
        }
        exchange.sendJson("{\"status\":\"ok\"}");
    }

    private void models(Exchange exchange) {
        ObjectNode list = JsonNodeFactory.instance.objectNode().put("object", "list");
        list.putArray("data").add(await(served, exchange).toJson());
        exchange.sendJson(list);
    }

    private void model(Exchange exchange, String name) {
        Served model = await(served, exchange);
        if (!name.equals(model.name())) {
            throw new Refusal(404, "model_not_found", "The only model here is '" + model.name() + "'");
        }
        exchange.sendJson(model.toJson());
    }

    private void metrics(Exchange exchange) {
        exchange.send(Metrics.TYPE, await(metrics, exchange).scrape());
    }

    private void refuseIfDraining() {
        if (draining) {
            throw Refusal.stopping();
        }
    }

    private static <T> T await(CompletableFuture<T> future, Exchange exchange) {
        CompletableFuture.anyOf(future, exchange.cancelled()).join();
        if (exchange.cancelled().isDone()) {
            throw Refusal.stopping();
        }
        return future.join();
    }
}

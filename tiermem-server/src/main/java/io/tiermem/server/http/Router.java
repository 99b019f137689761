package io.tiermem.server.http;

import io.netty.handler.codec.http.HttpRequest;
import java.util.function.Consumer;

/** Decides on a request by its head, so that the body of a refused one is never kept. */
public interface Router {
    /**
     * Returns what answers the request, on a thread of its own, once its body is there. This method must not block.
     * Either may throw a {@link Refusal}.
     */
    Consumer<Exchange> route(HttpRequest head);
}

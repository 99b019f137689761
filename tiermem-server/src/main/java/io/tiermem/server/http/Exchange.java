package io.tiermem.server.http;

import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;

/**
 * A whole request and its response, as the request's own thread sees them. The status goes out with the first bytes, so
 * that an early failure can set it. What is written after the client has left is dropped.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write closes the channel.
public final class Exchange {
    private static final byte[] NOTHING = {};

    private final Channel channel;
    private final HttpRequest head;
    private final AtomicLong bodyBytes;
    private final Duration patience;
    private final Consumer<HttpObject> finisher;
    private final CompletableFuture<Boolean> cancelled = new CompletableFuture<>();
    private byte[] body;
    private boolean streaming;

    /**
     * @param bodyBytes counts the body until it is forgotten
     * @param finisher writes the last part of the response
     */
    Exchange(
            Channel channel,
            HttpRequest head,
            byte[] body,
            AtomicLong bodyBytes,
            Duration patience,
            Consumer<HttpObject> finisher) {
        this.channel = channel;
        this.head = head;
        this.body = body;
        this.bodyBytes = bodyBytes;
        this.patience = patience;
        this.finisher = finisher;
    }

    public byte[] body() {
        return body;
    }

    /** Makes room for other clients' bodies, before a long answer. */
    public void forgetBody() {
        bodyBytes.addAndGet(-body.length);
        body = NOTHING;
    }

    /** Returns a future that completes when the client leaves, or when the server will wait no longer. */
    public CompletableFuture<?> cancelled() {
        return cancelled;
    }

    void cancel() {
        cancelled.complete(true);
    }

    public void sendJson(Object json) {
        send(Responses.JSON, json.toString());
    }

    public void send(String type, String text) {
        send(Responses.whole(200, type, text));
    }

    private void send(FullHttpResponse response) {
        if (head.method().equals(HttpMethod.HEAD)) {
            response.content().clear();
        }
        finisher.accept(response);
    }

    /** Sends one server-sent event. It waits while the client is behind, and drops a client that has stopped reading. */
    public void event(Object data) {
        if (!channel.isActive()) {
            return;
        } else if (!streaming) {
            streaming = true;
            HttpResponse response = Responses.eventStream();
            HttpUtil.setTransferEncodingChunked(response, !isOld(head));
            HttpUtil.setKeepAlive(response, keepsAlive(head));
            channel.write(response);
        }
        ChannelFuture written = channel.writeAndFlush(Responses.event(data.toString()));
        if (!channel.isWritable() && !written.awaitUninterruptibly(patience.toMillis())) {
            channel.close();
        }
    }

    public void endEvents() {
        finisher.accept(LastHttpContent.EMPTY_LAST_CONTENT);
    }

    void fail(Refusal refusal) {
        if (streaming) {
            event(refusal.toJson());
            endEvents();
        } else {
            send(refusal.toResponse());
        }
    }

    static boolean keepsAlive(HttpRequest head) {
        return !isOld(head) && HttpUtil.isKeepAlive(head);
    }

    /** HTTP/1.0, which nginx speaks by default, has no chunks. There a stream ends with its connection. */
    private static boolean isOld(HttpRequest head) {
        return head.protocolVersion().equals(HttpVersion.HTTP_1_0);
    }
}

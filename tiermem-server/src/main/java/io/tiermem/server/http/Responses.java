package io.tiermem.server.http;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpVersion;

/** Makes the messages that Netty writes. */
final class Responses {
    static final String JSON = "application/json; charset=utf-8";

    private Responses() {}

    static FullHttpResponse whole(int status, String type, String text) {
        var response =
                new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.valueOf(status), bytes(text));
        response.headers()
                .set("Content-Type", type)
                .set("Content-Length", response.content().readableBytes());
        return response;
    }

    static FullHttpResponse proceed() {
        return new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.CONTINUE);
    }

    /** Returns the head of a stream of events, which asks proxies to pass each on at once. */
    static HttpResponse eventStream() {
        var response = new DefaultHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
        response.headers()
                .set("Content-Type", "text/event-stream; charset=utf-8")
                .set("Cache-Control", "no-cache")
                .set("X-Accel-Buffering", "no");
        return response;
    }

    static HttpContent event(String data) {
        return new DefaultHttpContent(bytes("data: " + data + "\n\n"));
    }

    private static ByteBuf bytes(String text) {
        return Unpooled.wrappedBuffer(text.getBytes(UTF_8));
    }
}

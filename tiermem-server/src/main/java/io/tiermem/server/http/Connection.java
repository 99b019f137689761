package io.tiermem.server.http;

import io.netty.buffer.ByteBufUtil;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.TooLongFrameException;
import io.netty.handler.codec.http.FullHttpResponse;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.LastHttpContent;
import io.tiermem.api.Sizes;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One client, on Netty's thread. It is idle, takes an upload, or waits for an exchange to end; the first two have a
 * deadline. It never stops reading, as that is how it learns that the client has left.
 *
 * <p>Once it is closing, it discards what it reads. A refused body is still read to its end, since closing a socket with
 * unread bytes would destroy the response. A request that comes before the last one's response is left for the client to
 * send again.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write closes the channel.
final class Connection extends SimpleChannelInboundHandler<HttpObject> {
    private static final Logger LOG = LoggerFactory.getLogger(Connection.class);

    private record Upload(HttpRequest head, Consumer<Exchange> handler, ByteArrayOutputStream body) {}

    private final Channel channel;
    private final Router router;
    private final Connections connections;
    private final Exchanges exchanges;
    private ChannelFuture lastWrite;
    private @Nullable Future<?> deadline;
    private @Nullable Upload upload;
    private @Nullable Exchange exchange;
    private boolean closing;

    Connection(Channel channel, Router router, Connections connections, Exchanges exchanges) {
        this.channel = channel;
        this.router = router;
        this.connections = connections;
        this.exchanges = exchanges;
        lastWrite = channel.newSucceededFuture();
    }

    @Override
    public void channelActive(ChannelHandlerContext context) {
        awaitClient();
        connections.opened(this);
    }

    @Override
    protected void channelRead0(ChannelHandlerContext context, HttpObject message) {
        closing |= exchange != null || !channel.isActive() || (message instanceof HttpRequest && !channel.isWritable());
        Throwable malformed = message.decoderResult().cause();
        if (!closing && malformed != null) {
            refuse(
                    malformed instanceof TooLongFrameException
                            ? new Refusal(431, null, "The request's line or headers are too long; shorten them")
                            : new Refusal(400, null, "The request is not valid HTTP/1.1; use http://, not https://"));
        } else if (!closing && message instanceof HttpRequest head) {
            begin(head);
        } else if (!closing && message instanceof HttpContent content && upload != null) {
            take(upload, content);
        }
        if (closing && exchange == null && (message instanceof LastHttpContent || malformed != null)) {
            lastWrite.addListener(ChannelFutureListener.CLOSE);
        }
    }

    private void begin(HttpRequest head) {
        awaitClient();
        try {
            Consumer<Exchange> handler = router.route(head);
            if (HttpUtil.getContentLength(head, 0L) > connections.mostBodyBytes) {
                throw tooLarge();
            } else if (HttpUtil.is100ContinueExpected(head)) {
                channel.writeAndFlush(Responses.proceed());
            }
            upload = new Upload(head, handler, new ByteArrayOutputStream());
        } catch (Refusal refusal) {
            FullHttpResponse response = refusal.toResponse();
            if (head.method().equals(HttpMethod.HEAD)) {
                response.content().clear();
            }
            closeWith(response);
        }
    }

    private void take(Upload into, HttpContent content) {
        int bytes = content.content().readableBytes();
        if (bytes > connections.mostBodyBytes - into.body.size()) {
            refuse(tooLarge());
            return;
        }
        into.body.writeBytes(ByteBufUtil.getBytes(content.content()));
        connections.received(bytes);
        if (!closing && content instanceof LastHttpContent) {
            upload = null;
            stopWaiting();
            connections.arrived(this);
            boolean keepAlive = Exchange.keepsAlive(into.head);
            exchange = new Exchange(
                    channel,
                    into.head,
                    into.body.toByteArray(),
                    connections.bodyBytes,
                    connections.patience,
                    last -> finishLater(last, keepAlive));
            exchanges.start(exchange, into.handler);
        }
    }

    private Refusal tooLarge() {
        return new Refusal(
                413,
                "request_too_large",
                "The request is over " + Sizes.format(connections.mostBodyBytes) + "; shorten the conversation");
    }

    /** The connection is idle again before the client can have the whole response, and so before its next request. */
    private void finishLater(HttpObject last, boolean keepAlive) {
        try {
            channel.eventLoop().execute(() -> finish(last, keepAlive));
        } catch (RejectedExecutionException _) {
            // The server has closed, and this connection with it.
        }
    }

    private void finish(HttpObject last, boolean keepAlive) {
        Exchange ended = exchange;
        if (ended == null) {
            return;
        }
        exchange = null;
        closing |= !keepAlive;
        if (last instanceof HttpResponse response) {
            HttpUtil.setKeepAlive(response, !closing);
        }
        if (channel.isActive()) {
            awaitClient();
        }
        lastWrite = channel.writeAndFlush(last).addListener(_ -> exchanges.ended(ended));
        if (closing) {
            lastWrite.addListener(ChannelFutureListener.CLOSE);
        }
    }

    boolean holdsBytes() {
        return upload != null && upload.body.size() > 0;
    }

    /** Answers a request before its end. */
    void refuse(Refusal refusal) {
        closeWith(refusal.toResponse());
    }

    private void closeWith(FullHttpResponse response) {
        forgetUpload();
        closing = true;
        HttpUtil.setKeepAlive(response, false);
        lastWrite = channel.writeAndFlush(response);
    }

    /** Closes at once, and tells a client that is in the middle of a request why. */
    void drop(Refusal why) {
        if (upload != null) {
            refuse(why);
        }
        channel.close();
    }

    private void awaitClient() {
        stopWaiting();
        connections.await(this);
        deadline = channel.eventLoop().schedule(this::timeOut, connections.patience.toNanos(), TimeUnit.NANOSECONDS);
    }

    private void timeOut() {
        drop(new Refusal(
                408,
                "request_timeout",
                "The body did not arrive within " + connections.patience.toSeconds() + " seconds; send it again"));
    }

    private void stopWaiting() {
        if (deadline != null) {
            deadline.cancel(false);
        }
    }

    private void forgetUpload() {
        if (upload != null) {
            connections.bodyBytes.addAndGet(-upload.body.size());
            upload = null;
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        stopWaiting();
        forgetUpload();
        connections.closed(this);
        if (exchange != null) {
            exchange.cancel();
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        if (channel.isActive() && !(cause instanceof IOException)) {
            LOG.warn("Closing a connection after an unexpected failure", cause);
        }
        channel.close();
    }
}

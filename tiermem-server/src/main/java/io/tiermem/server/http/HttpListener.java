package io.tiermem.server.http;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFactory;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpRequestDecoder;
import io.netty.handler.codec.http.HttpResponseEncoder;
import java.nio.channels.ServerSocketChannel;
import java.time.Duration;
import java.util.concurrent.TimeUnit;

/** Serves HTTP on a socket that is already bound. Its threads do not keep the JVM alive. */
public final class HttpListener implements AutoCloseable {
    private static final int MOST_HEADER_BYTES = 32 << 10;

    /** How long cancelled requests get to tell their clients. */
    private static final Duration LAST_WORDS = Duration.ofSeconds(2);

    private final Exchanges exchanges = new Exchanges();
    private final EventLoopGroup loop = new MultiThreadIoEventLoopGroup(
            1, Thread.ofPlatform().name("tiermem-http").daemon().factory(), NioIoHandler.newFactory());

    /** Starts to accept. A client may stay idle, take to send a body, or leave a response unread for the patience. */
    public HttpListener(
            ServerSocketChannel socket, Router router, int mostConnections, int mostBodyBytes, Duration patience) {
        var connections = new Connections(mostConnections, mostBodyBytes, patience);
        ChannelFactory<ServerChannel> bound = () -> new NioServerSocketChannel(socket);
        var _ = new ServerBootstrap()
                .group(loop)
                .channelFactory(bound)
                // A pool would keep native memory that no budget counts.
                .childOption(ChannelOption.ALLOCATOR, new UnpooledByteBufAllocator(false))
                .childHandler(new ChannelInitializer<Channel>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline()
                                .addLast(
                                        new HttpRequestDecoder(
                                                new HttpDecoderConfig().setMaxHeaderSize(MOST_HEADER_BYTES)),
                                        new HttpResponseEncoder(),
                                        new Connection(channel, router, connections, exchanges));
                    }
                })
                .register()
                .syncUninterruptibly();
    }

    /** Waits for the requests that have arrived, and cancels those that outlast the limit. */
    public void drain(Duration limit) throws InterruptedException {
        exchanges.awaitNone(limit);
        exchanges.cancelAll();
        exchanges.awaitNone(LAST_WORDS);
    }

    /** Closes the socket and all connections. */
    @Override
    public void close() {
        loop.shutdownGracefully(0, 1, TimeUnit.SECONDS).awaitUninterruptibly(1, TimeUnit.SECONDS);
        exchanges.close();
    }
}

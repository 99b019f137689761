package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lettuce.core.RedisCommandTimeoutException;
import io.lettuce.core.RedisConnectionException;
import io.lettuce.core.protocol.CommandEncoder;
import io.lettuce.core.protocol.CommandHandler;
import io.lettuce.core.protocol.RedisCommand;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.LineBasedFrameDecoder;
import io.netty.handler.flush.FlushConsolidationHandler;
import io.netty.handler.ssl.SslHandler;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * What is changed on each of Lettuce's connections.
 *
 * @param dialling runs as each is about to go to the network
 */
record Channels(Address address, Runnable dialling) implements NettyCustomizer {
    private static final int LARGEST_RECEIVE = 256 << 10;
    private static final int COMMANDS_PER_FLUSH = 64;

    @Override
    public void afterChannelInitialized(Channel channel) {
        channel.config().setRecvByteBufAllocator(new AdaptiveRecvByteBufAllocator(64, 2048, LARGEST_RECEIVE));
        channel.pipeline().replace(CommandEncoder.class, "encoder", new QuietEncoder());
        channel.pipeline().addFirst(new Watchdog(channel.pipeline().get(CommandHandler.class), address.timeout()));
        channel.pipeline().addBefore("encoder", "batcher", new FlushConsolidationHandler(COMMANDS_PER_FLUSH, true));
        if (!address.passwords().isEmpty()) {
            channel.pipeline().addBefore("encoder", "scrubber", new Scrubber(address));
        }
        if (address.tls() != null) {
            address.tls().askForName(channel.pipeline().get(SslHandler.class).engine());
        }
        dialling.run();
    }

    /** The first reply answers AUTH or PING. A server may quote the password in it, and Lettuce would log that. */
    private static final class Scrubber extends LineBasedFrameDecoder {
        private static final int LONGEST_REPLY = 64 << 10;

        private final Address address;
        private boolean answered;

        Scrubber(Address address) {
            super(LONGEST_REPLY);
            setSingleDecode(true);
            this.address = address;
        }

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) throws Exception {
            super.channelRead(context, message);
            if (answered) {
                context.pipeline().remove(this);
            }
        }

        @Override
        protected @Nullable Object decode(ChannelHandlerContext context, ByteBuf in) throws Exception {
            if (!(super.decode(context, in) instanceof ByteBuf line)) {
                return null;
            }
            String reply = line.toString(UTF_8);
            line.release();
            answered = true;
            return Unpooled.copiedBuffer((reply.startsWith("-") ? address.scrub(reply) : reply) + "\r\n", UTF_8);
        }
    }

    /** Lettuce's own encoder logs all that it sends at the trace level, the password too. */
    private static final class QuietEncoder extends CommandEncoder {
        QuietEncoder() {
            super(true);
        }

        @Override
        protected void encode(ChannelHandlerContext context, Object message, ByteBuf out) {
            try {
                for (Object command : message instanceof Collection<?> batch ? batch : List.of(message)) {
                    ((RedisCommand<?, ?, ?>) command).encode(out);
                }
            } catch (RuntimeException | Error e) {
                var _ = context.close(); // Replies would no longer match their commands.
                throw e;
            }
        }
    }

    /**
     * Drops a connection whose server owes a reply and sends nothing, so that later commands fail at once until there
     * is a new one. It counts ticks of the connection's own thread, so a pause of this JVM is not held against the
     * server. The commands of a lost connection fail, and are not replayed.
     */
    private static final class Watchdog extends ChannelInboundHandlerAdapter {
        private static final int TICKS = 10;

        private final CommandHandler commands;
        private final Duration timeout;
        private int silentTicks;

        Watchdog(CommandHandler commands, Duration timeout) {
            this.commands = commands;
            this.timeout = timeout;
        }

        @Override
        public void channelActive(ChannelHandlerContext context) {
            long tick = timeout.toNanos() / TICKS;
            Future<?> ticks =
                    context.executor().scheduleWithFixedDelay(() -> tick(context), tick, tick, TimeUnit.NANOSECONDS);
            var _ = context.channel().closeFuture().addListener(_ -> ticks.cancel(false));
            context.fireChannelActive();
        }

        @Override
        public void channelRead(ChannelHandlerContext context, Object message) {
            silentTicks = 0;
            context.fireChannelRead(message);
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            var owed = List.copyOf(commands.getStack());
            context.fireChannelInactive();
            owed.forEach(command -> command.completeExceptionally(new RedisConnectionException("connection lost")));
        }

        private void tick(ChannelHandlerContext context) {
            silentTicks = commands.getStack().isEmpty() ? 0 : silentTicks + 1;
            if (silentTicks > TICKS) {
                var silence = new RedisCommandTimeoutException("no reply for " + timeout.toMillis() + " ms");
                var owed = List.copyOf(commands.getStack());
                var _ = context.close();
                owed.forEach(command -> command.completeExceptionally(silence));
            }
        }
    }
}

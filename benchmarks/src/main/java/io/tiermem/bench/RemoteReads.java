package io.tiermem.bench;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.lettuce.core.RedisClient;
import io.lettuce.core.api.async.RedisAsyncCommands;
import io.lettuce.core.codec.RedisCodec;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.NettyCustomizer;
import io.netty.channel.AdaptiveRecvByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.handler.flush.FlushConsolidationHandler;
import io.tiermem.api.spi.Checksums;
import io.tiermem.valkey.servers.LocalServer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Verified reads from one server, against Lettuce's GETs of the same values into the same memory, both unchecked
 * and with a CRC32C of each value. The peer
 * has the pool's receive buffers and batched flushes, keeps the bytes off the heap too, and counts at its best depth of pipeline.
 */
final class RemoteReads {
    private static final int BLOCKS = 64;
    private static final int ROUNDS = 21;
    private static final int[] DEPTHS = {4, 16, 64, 1024};

    private RemoteReads() {}

    static void measure(Path folder, Report report) throws IOException {
        ClientResources resources =
                ClientResources.builder().nettyCustomizer(new Tuning()).build();
        try (var server = new LocalServer(folder);
                var blocks = new PoolBlocks(server.uri(), BLOCKS, PoolBlocks.BLOCK_BYTES);
                var client = RedisClient.create(resources, "redis://" + server.seed());
                var plain = client.connect(new Copier(blocks.memory(), false));
                var checking = client.connect(new Copier(blocks.memory(), true))) {
            blocks.write();
            blocks.check();
            List<String> keys = server.call("KEYS", "*").stream().sorted().toList();
            var ways = new ArrayList<Runnable>(List.<Runnable>of(blocks::read));
            for (var connection : List.of(plain, checking)) {
                List<Integer> expected =
                        keys.stream().map(connection.sync()::get).toList();
                for (int depth : DEPTHS) {
                    ways.add(() -> get(connection.async(), keys, expected, depth));
                }
            }
            double[] speeds = blocks.speeds(ROUNDS, ways);
            double peer = Arrays.stream(speeds, 1, 1 + DEPTHS.length).max().orElseThrow();
            double checkingPeer =
                    Arrays.stream(speeds).skip(1 + DEPTHS.length).max().orElseThrow();
            report.atLeast("remote_read_over_client", speeds[0] / peer, 0.9);
            report.put("remote_read_over_checking_client", speeds[0] / checkingPeer);
            report.put("remote_read_bytes_per_second", (long) speeds[0]);
        } finally {
            resources.shutdown().awaitUninterruptibly();
        }
    }

    private static void get(
            RedisAsyncCommands<String, Integer> commands, List<String> keys, List<Integer> expected, int depth) {
        var replies = new ArrayDeque<CompletableFuture<Integer>>();
        var answers = new ArrayList<Integer>();
        for (String key : keys) {
            if (replies.size() == depth) {
                answers.add(replies.remove().join());
            }
            replies.add(commands.get(key).toCompletableFuture());
        }
        replies.forEach(reply -> answers.add(reply.join()));
        if (!answers.equals(expected)) {
            throw new IllegalStateException("The server gave the peer other values; run it again");
        }
    }

    private static final class Tuning implements NettyCustomizer {
        @Override
        public void afterChannelInitialized(Channel channel) {
            channel.config().setRecvByteBufAllocator(new AdaptiveRecvByteBufAllocator(64, 2048, 256 << 10));
            channel.pipeline().addFirst(new FlushConsolidationHandler(64, true));
        }
    }

    /** Copies each value behind the last, around a segment, and gives its checksum if it checks, or else its length. */
    private static final class Copier implements RedisCodec<String, Integer> {
        private final MemorySegment memory;
        private final boolean checks;
        private long end;

        Copier(MemorySegment memory, boolean checks) {
            this.checks = checks;
            this.memory = memory;
        }

        @Override
        public Integer decodeValue(ByteBuffer value) {
            int length = value.remaining();
            long start = end + length > memory.byteSize() ? 0 : end;
            memory.asSlice(start).copyFrom(MemorySegment.ofBuffer(value));
            end = start + length;
            return checks ? Checksums.of(MemorySegment.ofBuffer(value)) : length;
        }

        @Override
        public ByteBuffer encodeKey(String key) {
            return US_ASCII.encode(key);
        }

        @Override
        public String decodeKey(ByteBuffer key) {
            return US_ASCII.decode(key).toString();
        }

        @Override
        public ByteBuffer encodeValue(Integer value) {
            throw new UnsupportedOperationException("It only reads");
        }
    }
}

package io.tiermem.valkey;

import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.CommandOutput;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandType;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Checksums;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * One read: a GET for each stripe, whose reply goes from Netty's direct buffer into the segment. Replies arrive on
 * several threads; each writes its own elements of the arrays, and the last one to count down checks them.
 */
final class BlockRead {
    private final Format format;
    private final BlockKey key;
    private final Loan into;
    private final int[] checksums;
    private final long[] stamps;
    private final AtomicInteger awaited;
    private final CompletableFuture<Boolean> whole = new CompletableFuture<>();

    BlockRead(Format format, BlockKey key, Loan into) {
        this.format = format;
        this.key = key;
        this.into = into;
        checksums = new int[format.stripes()];
        stamps = new long[format.stripes()];
        awaited = new AtomicInteger(format.stripes());
    }

    CompletableFuture<Boolean> start(Servers servers) {
        for (int index = 0; index < format.stripes() && !whole.isDone(); index++) {
            var get = new Command<>(CommandType.GET, new Stripe(index), Servers.key(format.name(key, index)));
            var _ = servers.send(get).whenComplete(this::arrived);
        }
        return whole;
    }

    private void arrived(@Nullable Boolean sound, @Nullable Throwable failure) {
        if (failure != null && !Failures.isReply(failure, "WRONGTYPE")) {
            whole.completeExceptionally(failure);
        } else if (sound == null || !sound) {
            whole.complete(false);
        } else if (awaited.decrementAndGet() == 0) {
            long stamp = Format.stamp(checksums);
            whole.complete(Arrays.stream(stamps).allMatch(stored -> stored == stamp));
        }
    }

    private final class Stripe extends CommandOutput<String, String, Boolean> {
        private final int index;

        Stripe(int index) {
            super(StringCodec.ASCII, false);
            this.index = index;
        }

        @Override
        public void set(@Nullable ByteBuffer reply) {
            if (reply == null || reply.remaining() != Format.HEADER_BYTES + format.length(index)) {
                return;
            }
            ByteBuffer header = reply.slice(reply.position(), Format.HEADER_BYTES);
            stamps[index] = header.getLong(Format.STAMP_OFFSET);
            output = header.equals(format.header(key, index, stamps[index]))
                    && into.use(block -> copy(reply, format.stripe(block, index)));
        }

        private void copy(ByteBuffer reply, MemorySegment stripe) {
            stripe.copyFrom(MemorySegment.ofBuffer(reply).asSlice(Format.HEADER_BYTES));
            checksums[index] = Checksums.of(stripe);
        }
    }
}

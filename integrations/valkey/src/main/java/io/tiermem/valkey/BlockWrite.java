package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.StatusOutput;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandType;
import io.netty.buffer.ByteBuf;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Checksums;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** One write: a SET for each stripe, encoded from the segment into Netty's direct buffer. */
final class BlockWrite {
    private final Format format;
    private final BlockKey key;
    private final Loan from;
    private final Duration lifetime;
    private final Overflow overflow;

    BlockWrite(Format format, BlockKey key, Loan from, Duration lifetime, Overflow overflow) {
        this.format = format;
        this.key = key;
        this.from = from;
        this.lifetime = lifetime;
        this.overflow = overflow;
    }

    CompletableFuture<Boolean> start(Servers servers) {
        int[] checksums = new int[format.stripes()];
        if (!from.use(block -> Arrays.setAll(checksums, index -> Checksums.of(format.stripe(block, index))))) {
            return CompletableFuture.completedFuture(false);
        }
        long stamp = Format.stamp(checksums);
        var replies = new ArrayList<CompletableFuture<String>>();
        for (int index = 0; index < format.stripes(); index++) {
            replies.add(servers.send(new SetStripe(format.name(key, index), index, stamp)));
        }
        return CompletableFuture.allOf(replies.toArray(CompletableFuture<?>[]::new))
                .thenApply(_ -> true)
                .exceptionallyCompose(failure -> Failures.isReply(failure, "OOM")
                        ? withdraw(servers, replies)
                        : CompletableFuture.failedFuture(failure));
    }

    /** Removes the stripes that a full pool did take, which would only waste its room. */
    private CompletableFuture<Boolean> withdraw(Servers servers, List<CompletableFuture<String>> replies) {
        overflow.declined(servers);
        var removals = new ArrayList<CompletableFuture<Long>>();
        for (int index = 0; index < replies.size(); index++) {
            if (!replies.get(index).isCompletedExceptionally()) {
                removals.add(servers.count(CommandType.UNLINK, format.name(key, index)));
            }
        }
        return CompletableFuture.allOf(removals.toArray(CompletableFuture<?>[]::new))
                .handle((_, _) -> false);
    }

    /** Lettuce routes it by its arguments, which hold only the name. */
    private final class SetStripe extends Command<String, String, String> {
        private final String name;
        private final int index;
        private final long stamp;

        SetStripe(String name, int index, long stamp) {
            super(CommandType.SET, new StatusOutput<>(StringCodec.ASCII), Servers.key(name));
            this.name = name;
            this.index = index;
            this.stamp = stamp;
        }

        @Override
        public void encode(ByteBuf out) {
            if (!from.use(block -> encode(out, format.stripe(block, index)))) {
                // The call is over, but Lettuce now expects one reply.
                out.writeCharSequence("*1\r\n$4\r\nPING\r\n", US_ASCII);
            }
        }

        private void encode(ByteBuf out, MemorySegment stripe) {
            int length = Format.HEADER_BYTES + format.length(index);
            out.ensureWritable(length + name.length() + 128);
            out.writeCharSequence("*5\r\n", US_ASCII);
            word(out, "SET");
            word(out, name);
            lengthOf(out, length);
            out.writeBytes(format.header(key, index, stamp)).writeBytes(stripe.asByteBuffer());
            endLine(out);
            word(out, "PX");
            word(out, Long.toString(Math.max(TimeUnit.MILLISECONDS.convert(lifetime), 1)));
        }
    }

    private static void word(ByteBuf out, String word) {
        lengthOf(out, word.length());
        out.writeCharSequence(word, US_ASCII);
        endLine(out);
    }

    private static void lengthOf(ByteBuf out, int length) {
        out.writeByte('$').writeCharSequence(Integer.toString(length), US_ASCII);
        endLine(out);
    }

    private static void endLine(ByteBuf out) {
        out.writeByte('\r').writeByte('\n');
    }
}

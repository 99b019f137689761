package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.lettuce.core.codec.CRC16;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/**
 * Version 1 of the stored format, for one block size: how a block is cut into stripes, and their names and headers.
 * docs/kv-format.md describes it. Nothing here depends on the servers, so every client finds a block after resharding.
 */
final class Format {
    static final String EVERY_KEY = "tiermem:1:*";
    static final int HEADER_BYTES = 64;
    static final int STAMP_OFFSET = 56;

    private static final int MAGIC_AND_VERSION = 0x544d5601;
    private static final long MOST_STRIPE_BYTES = 256 << 10;
    private static final long MOST_BLOCK_BYTES = 4L << 30;
    private static final int SLOTS = 16_384;
    private static final HexFormat HEX = HexFormat.of();

    private final long blockBytes;
    private final int stripes;

    Format(long blockBytes) {
        if (blockBytes < 1 || blockBytes > MOST_BLOCK_BYTES) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "A Valkey pool cannot hold blocks of " + blockBytes + " bytes; use 1 B to 4 GiB");
        }
        this.blockBytes = blockBytes;
        // A multiple of six divides evenly over two, three or six nodes.
        stripes = blockBytes <= MOST_STRIPE_BYTES ? 1 : 6 * (int) Math.ceilDiv(blockBytes, 6 * MOST_STRIPE_BYTES);
    }

    long blockBytes() {
        return blockBytes;
    }

    int stripes() {
        return stripes;
    }

    MemorySegment stripe(MemorySegment block, int index) {
        return block.asSlice(start(index), length(index));
    }

    int length(int index) {
        return (int) (start(index + 1) - start(index));
    }

    /** Names a stripe. Its hash tag spaces a block's stripes evenly around the slots, which nodes own in runs. */
    String name(BlockKey key, int index) {
        int slot = (int) ((key.word0() + (long) index * SLOTS / stripes) & (SLOTS - 1));
        return prefix(key.tenant())
                .append(HEX.formatHex(key.bytes(), Long.BYTES, BlockKey.BYTES))
                .append(':')
                .append(blockBytes)
                .append(':')
                .append(index)
                .append('{')
                .append(Tags.OF_SLOT[slot])
                .append('}')
                .toString();
    }

    /** Matches a tenant's stripes, of every block size. */
    static String pattern(long tenant) {
        return prefix(tenant).append('*').toString();
    }

    ByteBuffer header(BlockKey key, int index, long stamp) {
        return ByteBuffer.allocate(HEADER_BYTES)
                .putInt(MAGIC_AND_VERSION)
                .putInt(index)
                .put(key.bytes())
                .putLong(blockBytes)
                .putLong(stamp)
                .flip();
    }

    /** Sums a whole block. It depends only on the bytes, so writers of equal blocks cannot spoil each other's. */
    static long stamp(int[] checksums) {
        ByteBuffer all = ByteBuffer.allocate(checksums.length * Integer.BYTES);
        all.asIntBuffer().put(checksums);
        try {
            return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(all.array()))
                    .getLong();
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }

    private long start(int index) {
        return index * blockBytes / stripes;
    }

    private static StringBuilder prefix(long tenant) {
        return new StringBuilder(128)
                .append("tiermem:1:")
                .append(HEX.toHexDigits(tenant))
                .append(':');
    }

    /** For each slot, the least positive number whose decimal digits hash to it. */
    private static final class Tags {
        static final int[] OF_SLOT = new int[SLOTS];

        static {
            int missing = SLOTS;
            for (int tag = 1; missing > 0; tag++) {
                int slot = CRC16.crc16(Integer.toString(tag).getBytes(US_ASCII)) % SLOTS;
                if (OF_SLOT[slot] == 0) {
                    OF_SLOT[slot] = tag;
                    missing--;
                }
            }
        }
    }
}

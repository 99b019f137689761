package io.tiermem.api.extension;

import java.nio.ByteBuffer;

/**
 * The name of a KV block: a SHA-256 digest, in big-endian words, of its identity and of every token up to its last.
 *
 * @param tenant a tag of the tenant, which the digest covers too; it lets a store find what to delete
 */
public record BlockKey(long tenant, long word0, long word1, long word2, long word3) {
    public static final int BYTES = 40;

    /** Reads what {@link #bytes} gave, from a big-endian buffer. */
    public static BlockKey read(ByteBuffer from) {
        return new BlockKey(from.getLong(), from.getLong(), from.getLong(), from.getLong(), from.getLong());
    }

    /** Returns the tag and then the digest. */
    public byte[] bytes() {
        return ByteBuffer.allocate(BYTES)
                .putLong(tenant)
                .putLong(word0)
                .putLong(word1)
                .putLong(word2)
                .putLong(word3)
                .array();
    }
}

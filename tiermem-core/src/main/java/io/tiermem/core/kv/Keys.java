package io.tiermem.core.kv;

import io.tiermem.api.KvIdentity;
import io.tiermem.api.extension.BlockKey;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.ArrayList;
import java.util.List;

/**
 * Names blocks by a SHA-256 chain. Keys are stored, so this is part of the format that docs/kv-format.md describes.
 * Strings are hashed as UTF-16 units, since UTF-8 would give one encoding to different unpaired surrogates.
 */
record Keys(int blockTokens, long blockBytes) {
    /** Returns the key that a chain starts from. It names no block. */
    BlockKey root(KvIdentity identity) {
        MessageDigest digest = sha256();
        update(digest, "tiermem kv 1");
        digest.update(
                ByteBuffer.allocate(12).putInt(blockTokens).putLong(blockBytes).array());
        List.of(identity.weights(), identity.layout(), identity.adapter(), identity.tenant())
                .forEach(field -> update(digest, field));
        return key(tag(identity.tenant()), digest);
    }

    static long tag(String tenant) {
        MessageDigest digest = sha256();
        update(digest, tenant);
        return ByteBuffer.wrap(digest.digest()).getLong();
    }

    /** Returns the keys of the whole blocks from block {@code first} on, in the first {@code length} tokens. */
    List<BlockKey> chain(BlockKey parent, int[] tokens, int first, int length) {
        List<BlockKey> keys = new ArrayList<>();
        if (first < length / blockTokens) {
            MessageDigest digest = sha256();
            ByteBuffer block = ByteBuffer.allocate(Math.multiplyExact(blockTokens, Integer.BYTES));
            for (int index = first; index < length / blockTokens; index++) {
                digest.update((keys.isEmpty() ? parent : keys.getLast()).bytes());
                block.asIntBuffer().put(tokens, index * blockTokens, blockTokens);
                digest.update(block.array());
                keys.add(key(parent.tenant(), digest));
            }
        }
        return keys;
    }

    private static void update(MessageDigest digest, String field) {
        ByteBuffer bytes = ByteBuffer.allocate(Integer.BYTES + 2 * field.length());
        bytes.putInt(field.length()).asCharBuffer().put(field);
        digest.update(bytes.array());
    }

    private static BlockKey key(long tenant, MessageDigest digest) {
        ByteBuffer words = ByteBuffer.wrap(digest.digest());
        return new BlockKey(tenant, words.getLong(), words.getLong(), words.getLong(), words.getLong());
    }

    private static MessageDigest sha256() {
        try {
            return MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("Every JDK has SHA-256", e);
        }
    }
}

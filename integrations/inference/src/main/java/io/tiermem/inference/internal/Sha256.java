package io.tiermem.inference.internal;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** A SHA-256 over fields that are encoded as docs/kv-format.md describes. Its results are stored. */
final class Sha256 {
    static final int BYTES = 32;

    private static final int CHUNK = 16 << 10;

    private final MessageDigest digest;

    Sha256() {
        try {
            digest = MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError("Every JDK has SHA-256", e);
        }
    }

    Sha256 text(String text) {
        ByteBuffer bytes = ByteBuffer.allocate(Integer.BYTES + Character.BYTES * text.length());
        bytes.putInt(text.length()).asCharBuffer().put(text);
        return bytes(bytes.array());
    }

    Sha256 ints(int... values) {
        ByteBuffer bytes = ByteBuffer.allocate(Math.multiplyExact(Integer.BYTES, values.length));
        bytes.asIntBuffer().put(values);
        return bytes(bytes.array());
    }

    Sha256 bytes(byte[] bytes) {
        digest.update(bytes);
        return this;
    }

    Sha256 bytes(ByteBuffer bytes) {
        digest.update(bytes);
        return this;
    }

    /** Adds a segment of any size and kind, which a byte buffer could not wrap. */
    Sha256 bytes(MemorySegment segment) {
        byte[] chunk = new byte[CHUNK];
        for (long offset = 0; offset < segment.byteSize(); offset += CHUNK) {
            int length = (int) Math.min(CHUNK, segment.byteSize() - offset);
            MemorySegment.copy(segment, ValueLayout.JAVA_BYTE, offset, chunk, 0, length);
            digest.update(chunk, 0, length);
        }
        return this;
    }

    byte[] finish() {
        return digest.digest();
    }

    String hex() {
        return HexFormat.of().formatHex(finish());
    }
}

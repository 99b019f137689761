package io.tiermem.inference.internal;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.Optional;

/**
 * The block that names a snapshot's body, as docs/kv-format.md describes.
 *
 * @param length the bytes of the state
 * @param digest the SHA-256 of the state, in hexadecimal
 */
record SnapshotHead(long length, String digest) {
    private static final int MAGIC = 0x544D534E; // TMSN
    private static final int VERSION = 1;
    private static final int BYTES = 2 * Integer.BYTES + Long.BYTES + Sha256.BYTES;
    private static final long LONGEST = 1L << 40;

    static SnapshotHead of(MemorySegment state) {
        return new SnapshotHead(state.byteSize(), new Sha256().bytes(state).hex());
    }

    /** Returns nothing if the block is no head of this version. */
    static Optional<SnapshotHead> parse(MemorySegment block) {
        ByteBuffer fields = ByteBuffer.wrap(block.asSlice(0, BYTES).toArray(ValueLayout.JAVA_BYTE));
        boolean known = fields.getInt() == MAGIC && fields.getInt() == VERSION;
        long length = fields.getLong();
        return known && length >= 0 && length <= LONGEST
                ? Optional.of(
                        new SnapshotHead(length, HexFormat.of().formatHex(fields.array(), BYTES - Sha256.BYTES, BYTES)))
                : Optional.empty();
    }

    byte[] bytes() {
        return ByteBuffer.allocate(BYTES)
                .putInt(MAGIC)
                .putInt(VERSION)
                .putLong(length)
                .put(HexFormat.of().parseHex(digest))
                .array();
    }

    int blocks() {
        return (int) Math.ceilDiv(length, Snapshots.BLOCK_BYTES);
    }
}

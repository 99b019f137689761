package io.tiermem.core.kv.store;

import io.tiermem.api.extension.BlockKey;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The record of one slot, as docs/kv-format.md lays it out. The block's checksum is here and not beside its bytes,
 * which catches a write that went to the wrong place or nowhere.
 *
 * @param usedAt milliseconds since 1970
 * @param depth the block's position in its chain
 */
record Entry(BlockKey key, long usedAt, int depth, int checksum) {
    static final int BYTES = 64;
    private static final int WHOLE = 0x544d4b56;

    Entry at(long time) {
        return new Entry(key, time, depth, checksum);
    }

    Entry withChecksum(int sum) {
        return new Entry(key, usedAt, depth, sum);
    }

    byte[] encode(int slot, long blockBytes) {
        ByteBuffer record = ByteBuffer.allocate(BYTES)
                .putInt(WHOLE)
                .put(key.bytes())
                .putLong(usedAt)
                .putInt(depth)
                .putInt(checksum);
        return record.putInt(seal(record.array(), slot, blockBytes)).array();
    }

    /** Returns null unless the record is whole and belongs to this slot. */
    static @Nullable Entry decode(byte[] bytes, int slot, long blockBytes) {
        ByteBuffer record = ByteBuffer.wrap(bytes);
        return record.getInt() == WHOLE && record.getInt(BYTES - Integer.BYTES) == seal(bytes, slot, blockBytes)
                ? new Entry(BlockKey.read(record), record.getLong(), record.getInt(), record.getInt())
                : null;
    }

    private static int seal(byte[] record, int slot, long blockBytes) {
        var crc = new CRC32C();
        crc.update(record, 0, BYTES - Integer.BYTES);
        crc.update(ByteBuffer.allocate(12).putInt(slot).putLong(blockBytes).array());
        return (int) crc.getValue();
    }
}

package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.extension.BlockKey;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * The slots of a pool. A slot's tag is clean, dirty, or the hash of its key. Only the holder of its part changes it: the
 * tag turns dirty first, and becomes a hash last, so a kill in between leaves a free slot. Readers take no lock, and
 * check private copies.
 */
final class PoolSlots {
    private static final long CLEAN = 0;
    private static final long DIRTY = 1;
    /** Small enough to be checked while it is still in the CPU's cache. */
    private static final int CHUNK = 64 << 10;

    private static final VarHandle WORD = JAVA_LONG.varHandle();

    /** A published block. Times are microseconds since 1970. */
    record Entry(int slot, BlockKey key, long written, long expires, int checksum) {
        static final Comparator<Entry> AGE =
                Comparator.comparingLong(Entry::written).thenComparingInt(Entry::slot);

        int part() {
            return slot / PoolLayout.PART_SLOTS;
        }

        private long[] line() {
            long hash = PoolLayout.hash(PoolLayout.hash(key), written, expires, Integer.toUnsignedLong(checksum), slot);
            long last = hash << 32 | Integer.toUnsignedLong(checksum);
            return new long[] {key.tenant(), key.word0(), key.word1(), key.word2(), key.word3(), written, expires, last
            };
        }
    }

    private final PoolMemory memory;
    private final PoolLayout layout;
    private final MemorySegment bytes;

    PoolSlots(PoolMemory memory) {
        this.memory = memory;
        layout = memory.layout();
        bytes = memory.bytes();
    }

    static long now() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1_000_000 + now.getNano() / 1000;
    }

    private static long tagOf(BlockKey key) {
        return PoolLayout.hash(key) | 2;
    }

    private long tag(int slot) {
        return (long) WORD.getAcquire(bytes, PoolLayout.tag(slot));
    }

    private void setTag(int slot, long tag) {
        VarHandle.releaseFence();
        WORD.setOpaque(bytes, PoolLayout.tag(slot), tag);
        VarHandle.fullFence();
    }

    boolean isClean(int slot) {
        return tag(slot) == CLEAN;
    }

    /** Returns what is published in a slot, or null if that is nothing or garbage. */
    @Nullable
    Entry entry(int slot) {
        long tag = tag(slot);
        if (tag == CLEAN || tag == DIRTY) {
            return null;
        }
        long[] line = PoolLayout.line(bytes, PoolLayout.entry(slot));
        var key = new BlockKey(line[0], line[1], line[2], line[3], line[4]);
        var entry = new Entry(slot, key, line[5], line[6], (int) line[7]);
        return tag == tagOf(key) && Arrays.equals(line, entry.line()) ? entry : null;
    }

    /** Returns a key's entries, the newest last. There is more than one only while writers race. */
    List<Entry> find(BlockKey key) {
        long tag = tagOf(key);
        List<Entry> found = new ArrayList<>(1);
        for (int part : layout.partsFor(PoolLayout.hash(key))) {
            for (int slot = layout.firstSlot(part); slot < layout.endSlot(part); slot++) {
                Entry entry = tag(slot) == tag ? entry(slot) : null;
                if (entry != null && entry.key().equals(key)) {
                    found.add(entry);
                }
            }
        }
        found.sort(Entry.AGE);
        return found;
    }

    /**
     * Copies a block out, and says whether the copy is right and the slot unchanged. The checksum never runs on the
     * mapping, where the bytes could change after it, and where a SIGBUS would end the JVM.
     *
     * @param into the whole block, or {@link #scratch} to check only
     */
    boolean read(Entry entry, MemorySegment into) {
        MemorySegment block = memory.block(entry.slot(), false);
        var checksum = new CRC32C();
        for (long done = 0; done < block.byteSize(); done += CHUNK) {
            long length = Math.min(CHUNK, block.byteSize() - done);
            MemorySegment chunk = into.asSlice(into.byteSize() < block.byteSize() ? 0 : done, length);
            MemorySegment.copy(block, done, chunk, 0, length);
            checksum.update(chunk.asByteBuffer());
        }
        VarHandle.acquireFence();
        return (int) checksum.getValue() == entry.checksum() && entry.equals(entry(entry.slot()));
    }

    static MemorySegment scratch() {
        return MemorySegment.ofArray(new byte[CHUNK]);
    }

    void publish(int slot, BlockKey key, MemorySegment from, long written, long expires) {
        MemorySegment block = memory.block(slot, true);
        withdraw(slot);
        var checksum = new CRC32C();
        for (long done = 0; done < block.byteSize(); done += CHUNK) {
            MemorySegment chunk = from.asSlice(done, Math.min(CHUNK, block.byteSize() - done));
            MemorySegment.copy(chunk, 0, block, done, chunk.byteSize());
            checksum.update(chunk.asByteBuffer());
        }
        long[] line = new Entry(slot, key, written, expires, (int) checksum.getValue()).line();
        MemorySegment.copy(line, 0, bytes, JAVA_LONG, PoolLayout.entry(slot), line.length);
        setTag(slot, tagOf(key));
    }

    void withdraw(int slot) {
        setTag(slot, DIRTY);
    }

    void erase(int slot) {
        withdraw(slot);
        memory.block(slot, true).fill((byte) 0);
        bytes.asSlice(PoolLayout.entry(slot), PoolLayout.LINE).fill((byte) 0);
        setTag(slot, CLEAN);
    }
}

package io.tiermem.core.kv.store;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Checksums;
import io.tiermem.api.spi.Folder;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The blocks of one size: a data file of slots, and an index file with a record for each. Calls block, and may overlap
 * for different slots.
 *
 * <p>A slot's record is spoiled before its bytes change, and made whole after. So at any moment a whole record has its
 * bytes, and a slot that holds anything has a record that is not zeros.
 */
final class SlotFile {
    /** Is shown each slot whose record is not zeros. */
    interface Visitor {
        /** The entry is null if the record is not whole. */
        void visit(int slot, @Nullable Entry entry);
    }

    private static final int RECORDS_A_READ = 16 << 10;
    private static final long RUN_BYTES = 2 << 20;
    private static final long LARGEST_SCATTERED = 64 << 10;
    private static final byte[] EMPTY = new byte[Entry.BYTES];
    private static final byte[] SPOILED = new byte[Entry.BYTES];

    static {
        Arrays.fill(SPOILED, (byte) -1);
    }

    final long slotBytes;

    /** The most slots to move at once. Small blocks one by one would cost more in calls than in bytes. */
    final int longestRun;

    final long blockBytes;
    final String name;
    private final Folder folder;
    private final Folder.File index;
    private final Folder.File data;
    private volatile int slots;

    SlotFile(Folder folder, String name, long blockBytes, long alignment) {
        this.folder = folder;
        this.name = name;
        this.blockBytes = blockBytes;
        slotBytes = Math.ceilDiv(blockBytes, alignment) * alignment;
        longestRun = Math.clamp(RUN_BYTES / slotBytes, 1, Folder.MOST_SEGMENTS);
        index = folder.open(name + ".index", false);
        data = folder.open(name + ".data", true);
        // A crash while they grew, or damage, leaves them unequal.
        slots = (int) Math.min(Integer.MAX_VALUE, Math.min(index.size() / Entry.BYTES, data.size() / slotBytes));
        resize(slots);
    }

    int slots() {
        return slots;
    }

    /** Returns the bytes that a slot takes in both files. */
    long cost() {
        return slotBytes + Entry.BYTES;
    }

    long byteSize() {
        return slots * cost();
    }

    void resize(int count) {
        index.resize((long) count * Entry.BYTES);
        try {
            data.resize(count * slotBytes);
        } catch (TierMemException e) {
            index.resize((long) Math.min(slots, count) * Entry.BYTES);
            throw e;
        }
        slots = count;
    }

    /** Reads the index. What cannot be read counts as damaged. */
    void scan(Visitor visitor) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate((long) Math.min(slots, RECORDS_A_READ) * Entry.BYTES);
            byte[] record = new byte[Entry.BYTES];
            for (long first = 0; first < slots; first += RECORDS_A_READ) {
                long count = Math.min(RECORDS_A_READ, slots - first);
                try {
                    index.read(first * Entry.BYTES, buffer.asSlice(0, count * Entry.BYTES));
                } catch (TierMemException _) {
                    buffer.fill((byte) -1);
                }
                for (int i = 0; i < count; i++) {
                    MemorySegment.copy(buffer, JAVA_BYTE, (long) i * Entry.BYTES, record, 0, Entry.BYTES);
                    if (!Arrays.equals(record, EMPTY)) {
                        visitor.visit((int) first + i, Entry.decode(record, (int) first + i, blockBytes));
                    }
                }
            }
        }
    }

    /** Returns the most slots to read at once that are not adjacent. */
    int longestScatteredRun() {
        return slotBytes <= LARGEST_SCATTERED ? data.readsAtOnce() : 1;
    }

    /** Reads the blocks of some slots into frames that have room for a slot, and returns which are intact. */
    BitSet read(int[] numbers, List<Entry> entries, List<MemorySegment> frames) {
        if (IntStream.range(0, numbers.length).allMatch(i -> numbers[i] == numbers[0] + i)) {
            data.scatter(numbers[0] * slotBytes, slotsOf(frames));
        } else {
            data.readAll(
                    IntStream.of(numbers).mapToLong(slot -> slot * slotBytes).toArray(), slotsOf(frames));
        }
        var intact = new BitSet();
        for (int i = 0; i < frames.size(); i++) {
            intact.set(i, checksum(frames.get(i)) == entries.get(i).checksum());
        }
        return intact;
    }

    /**
     * Does what {@link #read} does. One bad sector fails a whole batch, so each slot is then read alone, and those that
     * fail again get their cause in {@code failures}.
     */
    BitSet readWhatIsReadable(
            int[] numbers, List<Entry> entries, List<MemorySegment> frames, Map<Integer, TierMemException> failures) {
        try {
            return read(numbers, entries, frames);
        } catch (TierMemException e) {
            if (numbers.length == 1) {
                throw e;
            }
        }
        var intact = new BitSet();
        for (int i = 0; i < numbers.length; i++) {
            try {
                BitSet alone = read(new int[] {numbers[i]}, List.of(entries.get(i)), List.of(frames.get(i)));
                intact.set(i, alone.get(0));
            } catch (TierMemException e) {
                failures.put(numbers[i], e);
            }
        }
        return intact;
    }

    String damage(int slot) {
        return name + ".data in " + folder + " is damaged at offset " + slot * slotBytes + "; check its drive";
    }

    /** Writes blocks to adjacent slots, and returns their entries with checksums. */
    List<Entry> write(int first, List<Entry> entries, List<MemorySegment> frames) {
        List<Entry> stored = new ArrayList<>();
        var records = ByteBuffer.allocate(entries.size() * Entry.BYTES);
        Arrays.fill(records.array(), (byte) -1);
        record(first, records.array());
        for (int i = 0; i < frames.size(); i++) {
            stored.add(entries.get(i).withChecksum(checksum(frames.get(i))));
            records.put(stored.get(i).encode(first + i, blockBytes));
        }
        data.gather(first * slotBytes, slotsOf(frames));
        record(first, records.array());
        return stored;
    }

    private List<MemorySegment> slotsOf(List<MemorySegment> frames) {
        return frames.stream().map(frame -> frame.asSlice(0, slotBytes)).toList();
    }

    private int checksum(MemorySegment frame) {
        return folder.keepsBytes() ? Checksums.of(frame.asSlice(0, blockBytes)) : 0;
    }

    /** Writes the record of a slot that has its bytes. */
    void stamp(int slot, Entry entry) {
        record(slot, entry.encode(slot, blockBytes));
    }

    void erase(int slot) {
        record(slot, SPOILED);
        data.erase(slot * slotBytes, slotBytes);
        record(slot, EMPTY);
    }

    private void record(int slot, byte[] record) {
        try (Arena arena = Arena.ofConfined()) {
            index.write((long) slot * Entry.BYTES, arena.allocateFrom(JAVA_BYTE, record));
        }
    }

    void sync() {
        data.sync();
        index.sync();
    }

    void delete() {
        index.close();
        data.close();
        folder.delete(name + ".index");
        folder.delete(name + ".data");
    }
}

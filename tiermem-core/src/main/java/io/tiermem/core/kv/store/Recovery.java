package io.tiermem.core.kv.store;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Folder;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;

/**
 * What a folder holds, once it is within its quota. Only the index is read; a block's bytes are checked when it is
 * used.
 *
 * @param blocks the blocks, starting with the least worth keeping; a crash may have left some in two slots
 * @param needsErase the slots to erase
 */
record Recovery(List<Found> blocks, BitSet free, BitSet needsErase) {
    /** A block and its slot. */
    record Found(int slot, Entry entry) {}

    private static final Comparator<Found> OLDEST_AND_DEEPEST_FIRST = (a, b) -> a.entry.usedAt() != b.entry.usedAt()
            ? Long.compare(a.entry.usedAt(), b.entry.usedAt())
            : Integer.compare(b.entry.depth(), a.entry.depth());

    /** Reads a folder. Blocks that were last used before the horizon have expired. */
    static Recovery run(BlockFiles files, long horizon) {
        SlotFile file = files.own;
        List<Found> blocks = new ArrayList<>();

        var needsErase = new BitSet();
        file.scan((slot, entry) -> {
            if (entry != null && entry.usedAt() >= horizon) {
                blocks.add(new Found(slot, entry));
            } else {
                needsErase.set(slot);
            }
        });
        blocks.sort(OLDEST_AND_DEEPEST_FIRST);
        List<Found> kept = file.slots() > files.capacity ? shrink(file, files.capacity, blocks, needsErase) : blocks;
        files.cutOthers(0);
        if (horizon > 0) {
            files.eraseOthers(entry -> entry.usedAt() < horizon);
        }
        var free = new BitSet();
        free.set(0, file.slots());
        free.andNot(needsErase);
        kept.forEach(block -> free.clear(block.slot));
        return new Recovery(kept, free, needsErase);
    }

    /** Keeps the best blocks that fit, moving them below the cut. A crash meanwhile leaves some of them twice. */
    private static List<Found> shrink(SlotFile file, int capacity, List<Found> blocks, BitSet needsErase) {
        int excess = Math.max(0, blocks.size() - capacity);
        blocks.subList(0, excess).forEach(block -> needsErase.set(block.slot));
        var taken = new BitSet();
        blocks.subList(excess, blocks.size()).forEach(block -> taken.set(block.slot));
        List<Found> kept = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment buffer = arena.allocate(file.slotBytes, Folder.ALIGNMENT);
            int target = -1;
            for (Found block : blocks.subList(excess, blocks.size())) {
                if (block.slot < capacity) {
                    kept.add(block);
                    continue;
                }
                target = taken.nextClearBit(target + 1);
                boolean moved = move(file, block, target, buffer);
                needsErase.set(target, !moved);
                if (moved) {
                    kept.add(new Found(target, block.entry));
                }
            }
        }
        file.sync();
        needsErase.clear(capacity, file.slots());
        file.resize(capacity);
        return kept;
    }

    private static boolean move(SlotFile file, Found block, int target, MemorySegment buffer) {
        List<Entry> entry = Arrays.asList(block.entry);
        try {
            boolean intact =
                    file.read(new int[] {block.slot}, entry, List.of(buffer)).get(0);
            if (intact) {
                file.write(target, entry, List.of(buffer));
            }
            return intact;
        } catch (TierMemException _) {
            return false; // Damage is a miss.
        }
    }
}

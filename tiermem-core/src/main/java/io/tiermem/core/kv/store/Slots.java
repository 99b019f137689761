package io.tiermem.core.kv.store;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.Holdings;
import io.tiermem.core.kv.policy.Level;
import io.tiermem.core.kv.policy.Policy;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The level of the cache that is in the folder: which slot holds which block. Needs the lock.
 *
 * <p>A slot is free, holds a block, or needs erasing: it may hold something, and must be erased or written over. One
 * that a transfer is using is not evicted, and if its block is dropped it is erased only when the transfer has ended.
 */
final class Slots {
    /** A block's place in the folder. */
    static final class Slot {
        final int number;
        final BlockKey key;

        /** Its record in the index. It has none until it is written. */
        @Nullable
        Entry entry;

        /** Counts the writes of this cache, from 1. It is 0 for a block that an earlier cache left. */
        long writeNumber;

        private int users = 1;
        private boolean dropped;

        Slot(int number, BlockKey key) {
            this.number = number;
            this.key = key;
        }
    }

    final BitSet needsErase = new BitSet();
    private final BitSet free = new BitSet();
    private final Level<BlockKey, Slot> level;
    private final Holdings holdings;
    private int freeCount;

    /** The slots in use that may hold the bytes of a block that is gone: those being written, and dropped ones. */
    private final Set<Slot> unsettled = new HashSet<>();

    Slots(Policy<BlockKey> policy, Holdings holdings) {
        this.holdings = holdings;
        level = Level.create(policy, BlockKey::word0);
    }

    int size() {
        return level.size();
    }

    int free() {
        return freeCount;
    }

    /**
     * Returns a test that holds once no transfer is using a slot that may hold a block which is gone by now. Each such
     * block has then been written over, or its slot is listed for erasing.
     */
    BooleanSupplier settled() {
        List<Slot> waitedFor = new ArrayList<>(unsettled);
        return () -> {
            waitedFor.removeIf(slot -> !unsettled.contains(slot));
            return waitedFor.isEmpty();
        };
    }

    boolean contains(BlockKey key) {
        return level.get(key) != null;
    }

    boolean readable(BlockKey key) {
        return number(key) >= 0;
    }

    /** Returns the number of a block's slot if it is written, or -1. */
    int number(BlockKey key) {
        Slot slot = level.get(key);
        return slot == null || slot.entry == null ? -1 : slot.number;
    }

    /** Returns the free slot that is claimed next, or -1. */
    int nextFree() {
        return free.nextSetBit(0);
    }

    void addFree(int number) {
        free.set(number);
        freeCount++;
    }

    /** Returns how many slots the files need, given how many they have: those at the end may be free. */
    int needed(int slots) {
        return free.previousClearBit(slots - 1) + 1;
    }

    void expect(int blocks) {
        level.expect(blocks);
    }

    void addRecovered(int number, Entry entry, long now) {
        var slot = new Slot(number, entry.key());
        slot.entry = entry;
        if (contains(slot.key)) {
            needsErase.set(number);
        } else {
            level.add(slot.key, slot);
            level.release(slot.key);
            slot.users = 0;
            holdings.recovered(slot.key, Math.clamp(entry.usedAt(), 0, now));
        }
    }

    /**
     * Returns a slot to write a block to, marked as in use, or null if there is none for now. It prefers a free slot,
     * then one that needs erasing if {@code mayOverwrite}, and then evicts.
     */
    @Nullable
    Slot claim(BlockKey key, boolean mayOverwrite, Consumer<Slot> onEviction) {
        int number = nextFree();
        if (number >= 0) {
            free.clear(number);
            freeCount--;
        } else if (mayOverwrite && !needsErase.isEmpty()) {
            number = needsErase.nextSetBit(0);
            needsErase.clear(number);
        } else {
            BlockKey victim = level.victim();
            Slot old = victim == null ? null : level.remove(victim);
            if (old == null) {
                return null;
            }
            number = old.number;
            onEviction.accept(old);
            holdings.leftLevel(old.key);
        }
        var slot = new Slot(number, key);
        unsettled.add(slot);
        level.add(key, slot);
        holdings.enteredLevel(key);
        return slot;
    }

    /** Returns the slot of a block that is written, in use, or null. */
    @Nullable
    Slot use(BlockKey key) {
        Slot slot = level.get(key);
        if (slot == null || slot.entry == null) {
            return null;
        }
        slot.users++;
        level.hold(key);
        return slot;
    }

    void leave(Slot slot) {
        if (--slot.users > 0) {
            return;
        }
        unsettled.remove(slot);
        if (slot.dropped) {
            needsErase.set(slot.number);
        } else {
            level.release(slot.key);
        }
    }

    void drop(BlockKey key) {
        Slot slot = level.remove(key);
        if (slot != null) {
            slot.dropped = true;
            if (slot.users == 0) {
                needsErase.set(slot.number);
            } else {
                unsettled.add(slot);
            }
            holdings.leftLevel(key);
        }
    }

    /** Drops the block of a slot that is in use, and returns false if that has happened already. */
    boolean drop(Slot slot) {
        if (slot.dropped) {
            return false;
        }
        drop(slot.key);
        return true;
    }

    /** Returns whether a block is in the folder, and was there by this cache's write of some number. */
    boolean writtenBy(BlockKey key, long writeNumber) {
        Slot slot = level.get(key);
        return slot != null && slot.entry != null && slot.writeNumber <= writeNumber;
    }

    /** Returns the slots of the blocks that this cache has written since its write of some number. */
    List<Slot> writtenAfter(long writeNumber) {
        return level.keys().stream()
                .map(level::get)
                .filter(Objects::nonNull)
                .filter(slot -> slot.writeNumber > writeNumber)
                .toList();
    }

    void request(List<BlockKey> chain) {
        level.request(chain);
    }
}

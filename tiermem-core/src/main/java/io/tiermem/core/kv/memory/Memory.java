package io.tiermem.core.kv.memory;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.block.BlockTable;
import io.tiermem.core.kv.policy.Policy;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The level of the cache that is in memory: which frame holds which block, and which block makes way. Needs the lock.
 */
public final class Memory {
    /** The most frames that it may have. */
    public final int capacity;

    private final Slabs slabs;
    private final Policy<BlockKey> policy;
    private final Holdings holdings;
    private final BlockTable<BlockKey, Frame> table;
    private final List<BiConsumer<BlockKey, Frame>> removalListeners = new ArrayList<>();
    private long openings;
    private int inSequences;

    public Memory(Monitor monitor, Slabs slabs, Policy<BlockKey> policy, Holdings holdings) {
        this.slabs = slabs;
        this.policy = policy;
        this.holdings = holdings;
        capacity = slabs.capacity;
        table = new BlockTable<>(monitor, new Listener());
    }

    /** Adds a listener for the blocks that leave memory, whether they are evicted or deleted. */
    public void onRemoval(BiConsumer<BlockKey, Frame> listener) {
        removalListeners.add(listener);
    }

    public @Nullable Frame get(BlockKey key) {
        return table.get(key);
    }

    public int size() {
        return table.size();
    }

    public int pinned() {
        return slabs.inUse() - table.idle();
    }

    /** Returns how many of the frames that it has so far are in no sequence. */
    public int outsideSequences() {
        return slabs.count() - inSequences;
    }

    /**
     * Counts the events that can let a waiting sequence in: a frame's last release, a new slab, a newly cached block.
     */
    public long openings() {
        return openings + slabs.growths();
    }

    /**
     * Returns whether {@link #take} can be called {@code count} times, after the caller has retained {@code setAside}
     * idle frames. The cache grows before it evicts, so this may start to borrow more frames, and is false until that
     * has ended.
     */
    public boolean canTake(int count, int setAside) {
        return count <= slabs.free() || (!slabs.grow(count) && slabs.free() + table.idle() - setAside >= count);
    }

    /** Returns a private frame with one reference, evicting a block if need be. */
    public Frame take() {
        if (slabs.free() == 0) {
            remove(Objects.requireNonNull(policy.victim()));
        }
        Frame frame = slabs.take();
        frame.reuse();
        table.retain(frame);
        return frame;
    }

    /** Is like {@link #take}, but returns null if only blocks that are to be spared could make way. */
    public @Nullable Frame takeSparing(Predicate<BlockKey> spared) {
        List<Frame> passed = new ArrayList<>();
        for (BlockKey victim; slabs.free() == 0 && (victim = policy.victim()) != null && spared.test(victim); ) {
            passed.add(Objects.requireNonNull(table.get(victim)));
            retain(passed.getLast());
        }
        Frame frame = slabs.free() + table.idle() > 0 ? take() : null;
        passed.reversed().forEach(this::release);
        return frame;
    }

    public void retain(Frame frame) {
        table.retain(frame);
    }

    public void release(Frame frame) {
        table.release(frame);
    }

    /** Notes that one of a frame's references is now a sequence's. */
    public void joinSequence(Frame frame) {
        inSequences += frame.sequences++ == 0 ? 1 : 0;
    }

    /** Releases a sequence's reference. */
    public void leaveSequence(Frame frame) {
        BlockKey key = frame.key();
        inSequences -= --frame.sequences == 0 ? 1 : 0;
        if (!frame.inSequence() && key != null) {
            holdings.becameIdle(key);
        }
        release(frame);
    }

    /** Caches a frame that the caller refers to. */
    public void add(BlockKey key, int depth, Frame frame) {
        table.add(key, frame);
        frame.depth = depth;
        frame.ticket = policy.add(key.word0(), key);
        holdings.enteredLevel(key);
        openings++;
    }

    /** Forgets a block. Those who refer to its frame keep it. */
    public void remove(BlockKey key) {
        Frame frame = table.get(key);
        if (frame != null) {
            policy.remove(Objects.requireNonNull(frame.ticket));
            table.remove(frame);
            removalListeners.forEach(listener -> listener.accept(key, frame));
            holdings.becameIdle(key);
            holdings.leftLevel(key);
        }
    }

    /** Tells the policy that a request has ended, having used this chain. */
    public void request(List<BlockKey> chain) {
        List<Policy.@Nullable Ticket> tickets = new ArrayList<>(chain.size());
        for (BlockKey key : chain) {
            Frame frame = table.get(key);
            tickets.add(frame == null ? null : frame.ticket);
        }
        policy.request(chain.stream().mapToLong(BlockKey::word0).toArray(), tickets);
    }

    /** Evicts the blocks of one slab that nothing is using, and returns the slab, if there is one. */
    public Optional<PageRange> removeIdleSlab() {
        return Optional.ofNullable(slabs.removeIdleSlab(frame -> remove(Objects.requireNonNull(frame.key()))));
    }

    private final class Listener implements BlockTable.Listener<Frame> {
        @Override
        public void held(Frame frame) {
            policy.hold(Objects.requireNonNull(frame.ticket));
        }

        @Override
        public void released(Frame frame) {
            policy.release(Objects.requireNonNull(frame.ticket));
            openings++;
        }

        @Override
        public void freed(Frame frame) {
            slabs.give(frame);
            openings++;
        }
    }
}

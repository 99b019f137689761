package io.tiermem.core.kv;
import io.tiermem.core.kv.policy.Policy;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.page.Slice;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** The level of the cache that is in memory: which frame holds which block, and who refers to it. Needs the lock. */
final class Memory {
    final Frames frames;
    private final Level<BlockKey, Frame> level;
    private final BiConsumer<BlockKey, Frame> onRemoval;

    /** How many cached frames have no references. */
    private int idle;

    /** Counts the events that can let a waiting sequence in: a frame's last release, and a newly cached block. */
    long openings;

    Memory(Frames frames, Policy<BlockKey> policy, BiConsumer<BlockKey, Frame> onRemoval) {
        this.frames = frames;
        this.onRemoval = onRemoval;
        level = Level.create(policy, BlockKey::word0);
    }

    @Nullable
    Frame get(BlockKey key) {
        return level.get(key);
    }

    int size() {
        return level.size();
    }

    int pinned() {
        return frames.inUse() - idle;
    }

    /** Returns whether {@link #take} can be called this often, with some idle frames set aside first. */
    boolean canTake(int count, int setAside) {
        frames.grow(count);
        return frames.free() + idle - setAside >= count;
    }

    /** Returns a private frame with one reference, evicting a block if need be. */
    Frame take() {
        if (frames.free() == 0) {
            remove(Objects.requireNonNull(level.victim()));
        }
        Frame frame = frames.take();
        frame.references = 1;
        frame.written = false;
        frame.pooledOn = -1;
        return frame;
    }

    void retain(Frame frame) {
        if (frame.references++ == 0) {
            idle--;
            level.hold(Objects.requireNonNull(frame.key));
        }
    }

    void release(Frame frame) {
        if (--frame.references > 0) {
            return;
        }
        openings++;
        if (frame.key == null) {
            frames.give(frame);
        } else {
            idle++;
            level.release(frame.key);
        }
    }

    /** Caches a frame that the caller refers to. */
    void add(BlockKey key, int depth, Frame frame) {
        frame.key = key;
        frame.depth = depth;
        level.add(key, frame);
        openings++;
    }

    /** Forgets a block. Those who refer to its frame keep it. */
    void remove(BlockKey key) {
        Frame frame = level.remove(key);
        if (frame != null) {
            frame.key = null;
            if (frame.references == 0) {
                idle--;
                frames.give(frame);
            }
            onRemoval.accept(key, frame);
        }
    }

    void request(List<BlockKey> chain) {
        level.request(chain);
    }

    @Nullable
    Slice removeIdleSlab() {
        return frames.removeIdleSlab(frame -> remove(Objects.requireNonNull(frame.key)));
    }
}

package io.tiermem.core.block;

import io.tiermem.core.sync.Monitor;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A cache's blocks by key, and the references to them. Memory is freed only when its block is neither cached nor
 * referred to, so a late read or a stalled write can touch nobody else's bytes. The cache decides where blocks lie and
 * which to evict.
 */
public final class BlockTable<K, B extends Block<K>> {
    /** Hears, under the lock, how blocks change. */
    public interface Listener<B> {
        /** A cached block has gained its first reference. */
        void held(B block);

        /** A cached block has lost its last reference, and may be evicted. */
        void released(B block);

        /** A block is neither cached nor referred to, so its memory may be reused. */
        void freed(B block);
    }

    private final Monitor monitor;
    private final Listener<B> listener;
    private final Map<K, B> blocks = new HashMap<>();
    private int idle;

    public BlockTable(Monitor monitor, Listener<B> listener) {
        this.monitor = monitor;
        this.listener = listener;
    }

    public @Nullable B get(K key) {
        monitor.assertHeld();
        return blocks.get(key);
    }

    public int size() {
        return blocks.size();
    }

    /** Returns how many cached blocks nothing refers to. */
    public int idle() {
        return idle;
    }

    /** Caches a block under a key that the table lacks. */
    public void add(K key, B block) {
        monitor.assertHeld();
        if (blocks.putIfAbsent(key, block) != null) {
            throw new IllegalStateException("The table already has " + key);
        }
        block.key = key;
        idle += block.inUse() ? 0 : 1;
    }

    /** Forgets a cached block. Those who refer to it keep its memory. */
    public void remove(B block) {
        monitor.assertHeld();
        blocks.remove(Objects.requireNonNull(block.key));
        block.key = null;
        if (!block.inUse()) {
            idle--;
            listener.freed(block);
        }
    }

    public void retain(B block) {
        monitor.assertHeld();
        if (block.references++ == 0 && block.key != null) {
            idle--;
            listener.held(block);
        }
    }

    public void release(B block) {
        monitor.assertHeld();
        if (--block.references > 0) {
            return;
        }
        if (block.key == null) {
            listener.freed(block);
        } else {
            idle++;
            listener.released(block);
        }
    }
}

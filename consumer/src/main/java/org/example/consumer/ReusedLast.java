package org.example.consumer;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.EvictionPolicy;
import java.util.*;

/** An eviction policy that keeps reused blocks through a flood of new prompts. Within each class the oldest go first. */
public final class ReusedLast implements EvictionPolicy {
    private final Map<BlockKey, Integer> uses = new HashMap<>();
    private final SequencedSet<BlockKey> usedOnce = new LinkedHashSet<>();
    private final SequencedSet<BlockKey> reused = new LinkedHashSet<>();

    @Override
    public void released(BlockKey key) {
        (uses.getOrDefault(key, 0) > 1 ? reused : usedOnce).addLast(key);
    }

    @Override
    public void held(BlockKey key) {
        usedOnce.remove(key);
        reused.remove(key);
    }

    @Override
    public void removed(BlockKey key) {
        held(key);
        uses.remove(key);
    }

    /** A prompt's last block is queued first, since it is worth nothing without those before it. */
    @Override
    public void used(List<BlockKey> blocks) {
        for (BlockKey key : blocks.reversed()) {
            uses.merge(key, 1, Integer::sum);
            if (usedOnce.remove(key) || reused.remove(key)) {
                released(key);
            }
        }
    }

    @Override
    public BlockKey victim() {
        SequencedSet<BlockKey> queue = usedOnce.isEmpty() ? reused : usedOnce;
        return queue.isEmpty() ? null : queue.getFirst();
    }
}

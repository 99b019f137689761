package io.tiermem.core.kv.store;

import io.tiermem.api.TierMemException;
import io.tiermem.api.extension.BlockKey;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * The committed blocks that should be in the folder and are not, and why. A flush reports them. A loss is forgotten
 * once the block has been written and synced after all, or would be gone anyway: because it was deleted, or because the
 * folder has since taken as many blocks as its quota holds. Needs the lock.
 */
final class Losses {
    private static final int MOST_CAUSES_NAMED = 3;

    /**
     * One lost block.
     *
     * @param order its place among the blocks that were offered to the folder, or -1 if it was lost after its write
     * @param writesBefore how many blocks had been written when it was lost
     */
    private record Loss(long order, long writesBefore, TierMemException why) {}

    private final SequencedMap<BlockKey, Loss> losses = new LinkedHashMap<>();
    private final int capacity;
    private long writes;

    Losses(int capacity) {
        this.capacity = capacity;
    }

    void add(BlockKey key, long order, TierMemException why) {
        Loss earlier = losses.get(key);
        losses.putLast(key, new Loss(earlier == null ? order : Math.min(order, earlier.order), writes, why));
        if (losses.size() > capacity) {
            losses.pollFirstEntry();
        }
    }

    /** Notes that a block has been written, and returns the number of that write. */
    long countWrite() {
        writes++;
        while (!losses.isEmpty() && writes - losses.firstEntry().getValue().writesBefore >= capacity) {
            losses.pollFirstEntry();
        }
        return writes;
    }

    long writes() {
        return writes;
    }

    void forget(BlockKey key) {
        losses.remove(key);
    }

    void forgetAll(Predicate<BlockKey> which) {
        losses.keySet().removeIf(which);
    }

    List<BlockKey> keys() {
        return List.copyOf(losses.keySet());
    }

    /** Throws if any of the blocks that were offered before some place in the order is lost. */
    void requireNoneBefore(long order) {
        List<TierMemException> causes = losses.values().stream()
                .filter(loss -> loss.order < order)
                .map(Loss::why)
                .toList();
        if (causes.isEmpty()) {
            return;
        }
        Map<String, Long> counts = causes.stream()
                .collect(Collectors.groupingBy(
                        why -> String.valueOf(why.getMessage()), LinkedHashMap::new, Collectors.counting()));
        String named = counts.entrySet().stream()
                .limit(MOST_CAUSES_NAMED)
                .map(cause -> (counts.size() > 1 ? cause.getValue() + " of them: " : "") + cause.getKey())
                .collect(Collectors.joining(". "));
        throw new TierMemException(
                causes.getFirst().reason(),
                causes.size() + (causes.size() == 1 ? " KV block was" : " KV blocks were") + " not stored. " + named,
                causes.getFirst());
    }
}

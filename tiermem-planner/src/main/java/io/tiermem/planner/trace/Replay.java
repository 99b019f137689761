package io.tiermem.planner.trace;

import io.tiermem.core.kv.policy.Level;
import io.tiermem.core.kv.policy.Lru;
import io.tiermem.core.kv.policy.Policy;
import io.tiermem.trace.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Runs requests, in order, through one cold level of the KV cache. It makes the calls that the cache makes. */
public final class Replay {
    /** What chooses the blocks to evict. */
    public enum Eviction {
        DEFAULT,
        LRU,
        /** Belady's rule, which knows the future. */
        OPTIMAL
    }

    /**
     * The counts of one replay.
     *
     * @param hits for each request, its leading run of cached blocks
     */
    public record Result(List<Integer> hits, long requestedBlocks, long evictedBlocks) {
        public long hitBlocks() {
            return hits.stream().mapToLong(Integer::longValue).sum();
        }

        /** Returns the fraction of requested blocks that were hits, or 0 if none was requested. */
        public double hitRate() {
            return requestedBlocks == 0 ? 0 : (double) hitBlocks() / requestedBlocks;
        }
    }

    private final Level<Long, Long> level;
    private final long capacity;
    private long evicted;

    private Replay(Policy<Long> policy, long capacity) {
        this.level = Level.create(policy, Long::longValue);
        this.capacity = capacity;
    }

    /** Replays a trace on a level of {@code capacity} blocks. */
    public static Result run(List<Request> trace, long capacity, Eviction eviction) {
        Policy<Long> policy = switch (eviction) {
            case DEFAULT -> Policy.create(capacity);
            case LRU -> new Lru<>();
            case OPTIMAL -> new Belady<>(trace);
        };
        var replay = new Replay(policy, capacity);
        // The optimum may decline a new block, so it chooses once the request is in. A real cache needs room first.
        long room = eviction == Eviction.OPTIMAL ? Long.MAX_VALUE : capacity;
        var hits = new ArrayList<Integer>(trace.size());
        long requested = 0;
        for (Request request : trace) {
            hits.add(replay.leadingHits(request.ids()));
            replay.serve(request.ids(), room);
            requested += request.ids().size();
        }
        return new Result(List.copyOf(hits), requested, replay.evicted);
    }

    private int leadingHits(List<Long> chain) {
        int hits = 0;
        while (hits < chain.size() && level.get(chain.get(hits)) != null) {
            hits++;
        }
        return hits;
    }

    /** Of a chain longer than the room, only the start is stored. */
    private void serve(List<Long> chain, long room) {
        List<Long> stored = chain.size() <= room
                ? chain
                : chain.stream().distinct().limit(room).toList();
        stored.forEach(level::hold);
        for (Long id : stored) {
            if (level.get(id) == null) {
                shrinkTo(room - 1);
                level.add(id, id);
            }
        }
        level.request(chain);
        stored.forEach(level::release);
        shrinkTo(capacity);
    }

    private void shrinkTo(long blocks) {
        while (level.size() > blocks) {
            level.remove(Objects.requireNonNull(level.victim()));
            evicted++;
        }
    }
}

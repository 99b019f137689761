package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.Loads.Load;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The search for the longest cached prefix of one chain, and the wait for its blocks. Needs the lock. */
final class Prefix {
    private final Parts parts;
    private final List<BlockKey> chain;

    /** For each block that was claimed, its load, or null if it was in memory. */
    private final List<@Nullable Load> loads = new ArrayList<>();

    /** How many leading blocks the pool or this process seems to have. */
    private int pooled;

    private int arrived;

    Prefix(Parts parts, List<BlockKey> chain) {
        this.parts = parts;
        this.chain = chain;
    }

    /**
     * Asks the pool for the blocks that this process lacks.
     *
     * @param answered runs later, under the lock
     * @return false if there is nothing to ask, or nobody
     */
    boolean askPool(Runnable answered) {
        if (parts.pool == null || !parts.pool.up()) {
            return false;
        }
        int known = length();
        if (known < chain.size()) {
            parts.pool.lookup(chain.subList(known, chain.size()), count -> {
                pooled = known + count;
                answered.run();
            });
        }
        return known < chain.size();
    }

    /** Counts the leading blocks that are in memory or can be brought there. */
    private int length() {
        int length = 0;
        while (length < chain.size() && (frame(length) != null || source(length) != null)) {
            length++;
        }
        return length;
    }

    private @Nullable Frame frame(int index) {
        Frame frame = parts.catalog.find(chain.get(index));
        Load load = frame == null ? parts.loads.get(chain.get(index)) : null;
        return load != null && !load.source.stuck() ? load.frame : frame;
    }

    private @Nullable Source source(int index) {
        if (parts.loads.get(chain.get(index)) != null) {
            return null;
        } else if (parts.disk != null && !parts.disk.stuck() && parts.disk.slots.readable(chain.get(index))) {
            return parts.disk;
        }
        return index < pooled && parts.pool != null && parts.pool.up() ? parts.pool : null;
    }

    /** Gives an empty sequence all its frames, those of the prefix first, and starts the loads; or changes nothing. */
    boolean claim(Sequence sequence) {
        List<@Nullable Frame> found = new ArrayList<>();
        List<@Nullable Source> sources = new ArrayList<>();
        int present = 0;
        int idle = 0;
        for (int index = 0; index < chain.size(); index++) {
            Frame frame = frame(index);
            Source source = frame == null ? source(index) : null;
            if (frame == null && source == null) {
                break;
            }
            found.add(frame);
            sources.add(source);
            present += frame == null ? 0 : 1;
            idle += frame != null && frame.references == 0 ? 1 : 0;
        }
        if (parts.closed || !parts.memory.canTake(sequence.maxBlocks - present, idle)) {
            return false;
        }
        found.stream().filter(Objects::nonNull).forEach(parts.memory::retain);
        for (int index = 0; index < found.size(); index++) {
            Frame frame = found.get(index);
            Load load = frame == null
                    ? parts.loads.add(chain.get(index), index, Objects.requireNonNull(sources.get(index)))
                    : frame.key == null ? parts.loads.get(chain.get(index)) : null;
            if (frame == null) {
                frame = Objects.requireNonNull(load).frame;
                parts.memory.retain(frame);
            }
            sequence.adopt(frame);
            loads.add(load);
            if (load != null) {
                parts.loads.demand(load);
            }
        }
        sequence.fill();
        parts.catalog.touch(chain.subList(0, found.size()));
        return true;
    }

    /** Returns whether there is nothing more to wait for. */
    boolean settled() {
        for (; arrived < loads.size(); arrived++) {
            Load load = loads.get(arrived);
            if (load != null && !load.arrived) {
                return load.ended;
            }
        }
        return true;
    }

    /** Ends the wait. The sequence keeps the blocks that have arrived, and lacks a frame for each of the others. */
    void cut(Sequence sequence) {
        if (!settled()) {
            Objects.requireNonNull(loads.get(arrived)).source.late();
        }
        sequence.found(chain.subList(0, arrived), loads.size());
        parts.counters.requested += chain.size();
        parts.counters.hits += arrived;
        abandon();
    }

    /** Calls off the loads that nobody waits for any more. */
    void abandon() {
        loads.stream().filter(Objects::nonNull).forEach(parts.loads::abandon);
    }

    /** Starts to load the prefix, as far as there is room. Loads take at most half of the memory that way. */
    void hint() {
        int most = parts.memory.frames.capacity / 2;
        List<Frame> passed = new ArrayList<>(); // The later blocks must not evict the earlier.
        for (int index = 0; index < Math.min(chain.size(), most) && !parts.closed; index++) {
            Frame frame = frame(index);
            Source source = frame == null ? source(index) : null;
            if (frame != null) {
                parts.memory.retain(frame);
                passed.add(frame);
            } else if (source != null && parts.loads.size() < most && parts.memory.canTake(1, 0)) {
                var _ = parts.loads.add(chain.get(index), index, source);
            } else {
                break;
            }
        }
        passed.reversed().forEach(parts.memory::release);
    }
}

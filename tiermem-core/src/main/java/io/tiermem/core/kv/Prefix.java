package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.BlockLoad;
import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.kv.memory.Loads;
import io.tiermem.core.kv.memory.Memory;
import io.tiermem.core.kv.memory.Source;
import io.tiermem.core.kv.store.PoolLink;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The search for the longest cached prefix of one chain, and the wait for its blocks. Needs the lock. */
final class Prefix {
    private final Memory memory;
    private final Loads allLoads;
    private final Catalog catalog;
    private final List<BlockKey> chain;

    /** For each block that was claimed, its load, or null if it was in memory. */
    private final List<@Nullable BlockLoad> loads = new ArrayList<>();

    /** How many leading blocks the pool or this process seems to have. */
    private int pooled;

    private int arrived;

    Prefix(Memory memory, Loads allLoads, Catalog catalog, List<BlockKey> chain) {
        this.memory = memory;
        this.allLoads = allLoads;
        this.catalog = catalog;
        this.chain = chain;
    }

    /** Asks the pool for the blocks that this process lacks. The action runs under the lock, with whether it asked. */
    void askPool(PoolLink pool, Consumer<Boolean> answered) {
        int known = pool.up() ? length() : chain.size();
        if (known == chain.size()) {
            answered.accept(false);
            return;
        }
        pool.lookup(chain.subList(known, chain.size()), count -> {
            pooled = known + count;
            answered.accept(true);
        });
    }

    /** Counts the leading blocks that are in memory or can be brought there. */
    private int length() {
        int length = 0;
        while (length < chain.size() && (frame(length) != null || source(length) != null)) {
            length++;
        }
        return length;
    }

    /** Returns how many leading blocks the pool or this process seemed to have, or 0 if the pool has not answered. */
    int pooled() {
        return pooled;
    }

    /** Returns the frame that holds a block or is being filled with it, if there is one. */
    @Nullable
    Frame frame(int index) {
        Frame frame = catalog.find(chain.get(index));
        BlockLoad load = frame == null ? allLoads.get(chain.get(index)) : null;
        return load != null && !load.source.stuck() ? load.frame : frame;
    }

    private @Nullable Source source(int index) {
        return source(index, index < pooled);
    }

    /** Returns where a load of a block could start from, if none is under way. */
    @Nullable
    Source source(int index, boolean seenInPool) {
        return allLoads.get(chain.get(index)) != null ? null : catalog.source(chain.get(index), seenInPool);
    }

    /**
     * Gives an empty sequence all its frames, those of the prefix first, and starts the loads. If there is no room, it
     * takes nothing and returns false.
     */
    boolean claim(Sequence sequence) {
        List<@Nullable Frame> found = new ArrayList<>();
        List<@Nullable Source> sources = new ArrayList<>();
        for (int index = 0; index < chain.size(); index++) {
            Frame frame = frame(index);
            Source source = frame == null ? source(index) : null;
            if (frame == null && source == null) {
                break;
            }
            found.add(frame);
            sources.add(source);
        }
        List<Frame> shared = found.stream().filter(Objects::nonNull).toList();
        if (!sequence.findRoom(shared)) {
            return false;
        }
        shared.forEach(memory::retain);
        for (int index = 0; index < found.size(); index++) {
            Frame frame = found.get(index);
            BlockLoad load = frame == null
                    ? allLoads.add(chain.get(index), index, Objects.requireNonNull(sources.get(index)))
                    : frame.key() == null ? allLoads.get(chain.get(index)) : null;
            if (frame == null) {
                frame = Objects.requireNonNull(load).frame;
                memory.retain(frame);
            }
            sequence.adopt(frame);
            loads.add(load);
            if (load != null) {
                allLoads.demand(load);
            }
        }
        sequence.fill();
        catalog.touch(chain.subList(0, found.size()));
        return true;
    }

    /** Runs an action under the lock once there is nothing more to wait for. */
    void whenSettled(Runnable action) {
        if (settled()) {
            action.run();
        } else {
            Objects.requireNonNull(loads.get(arrived)).whenEnded(() -> whenSettled(action));
        }
    }

    private boolean settled() {
        for (; arrived < loads.size(); arrived++) {
            BlockLoad load = loads.get(arrived);
            if (load != null && !load.arrived()) {
                return load.ended();
            }
        }
        return true;
    }

    /**
     * Ends the wait, and returns how many leading blocks have arrived. The sequence keeps those. It gives up the frames
     * of the later loads, and must reserve new ones.
     */
    int cut(Sequence sequence) {
        if (!settled()) {
            Objects.requireNonNull(loads.get(arrived)).source.late();
        }
        sequence.found(chain.subList(0, arrived), loads.size());
        abandon();
        return arrived;
    }

    /** Calls off the loads that nobody waits for any more. */
    void abandon() {
        loads.stream().filter(Objects::nonNull).forEach(allLoads::abandon);
    }

    /** Counts the blocks of the prefix that would have to be loaded. */
    int missing() {
        return (int) IntStream.range(0, length())
                .filter(index -> frame(index) == null)
                .count();
    }

    /** Starts to prefetch the prefix, as far as there is room. Prefetches take at most half of the memory. */
    void hint() {
        int most = memory.capacity / 2;
        List<Frame> passed = new ArrayList<>(); // The later blocks must not evict the earlier.
        for (int index = 0; index < Math.min(chain.size(), most); index++) {
            Frame frame = frame(index);
            Source source = frame == null ? source(index) : null;
            if (frame != null) {
                memory.retain(frame);
                passed.add(frame);
            } else if (source != null && allLoads.size() < most && memory.canTake(1, 0)) {
                var _ = allLoads.add(chain.get(index), index, source);
            } else {
                break;
            }
        }
        passed.reversed().forEach(memory::release);
    }
}

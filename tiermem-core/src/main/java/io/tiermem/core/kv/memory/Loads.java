package io.tiermem.core.kv.memory;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The blocks on their way into memory. A block is loaded once however many want it, demand first. Needs the lock. */
public final class Loads {
    /** Caches a block that has arrived, if there is still a place for it. */
    public interface Arrivals {
        void arrived(BlockKey key, int depth, Frame frame);
    }

    private final Memory memory;
    private final Arrivals arrivals;
    private final Map<BlockKey, BlockLoad> loads = new LinkedHashMap<>();
    private final Map<Source, Integer> blocksInFlight = new LinkedHashMap<>();

    public Loads(Memory memory, Arrivals arrivals) {
        this.memory = memory;
        this.arrivals = arrivals;
    }

    public @Nullable BlockLoad get(BlockKey key) {
        return loads.get(key);
    }

    public int size() {
        return loads.size();
    }

    /** Takes a frame for a block, for which there must be room, and queues its load as a prefetch. */
    public BlockLoad add(BlockKey key, int depth, Source source) {
        var load = new BlockLoad(key, depth, memory.take(), source);
        loads.put(key, load);
        blocksInFlight.putIfAbsent(source, 0);
        source.reads().add(Urgency.BACKGROUND, List.of(load));
        return load;
    }

    /** Moves a load ahead of the hints. */
    public void demand(BlockLoad load) {
        var _ = load.source.reads().promote(load);
    }

    /** Calls off a load that has not started, unless a sequence waits for it. */
    public void abandon(BlockLoad load) {
        if (!load.started && !load.ended() && !load.frame.inSequence()) {
            load.source.reads().remove(load);
            end(load, false);
        }
    }

    /** Calls off the hints that have not started, to free their frames. */
    public void abandonHints() {
        blocksInFlight
                .keySet()
                .forEach(source -> source.reads().items(Urgency.BACKGROUND).forEach(this::abandon));
    }

    /** Disowns the loads of blocks that were deleted: no request joins them, and what they read is not cached. */
    public void forget(Predicate<BlockKey> which) {
        for (BlockLoad load : List.copyOf(loads.values())) {
            if (which.test(load.key)) {
                load.deleted = true;
                loads.remove(load.key);
                abandon(load);
            }
        }
    }

    public void step() {
        for (Source source : blocksInFlight.keySet()) {
            start(source, Urgency.DEMAND);
            start(source, Urgency.BACKGROUND);
        }
    }

    private void start(Source source, Urgency urgency) {
        TransferQueue<BlockLoad> queue = source.reads();
        while (queue.canStart(urgency) && source.hasRoom(inFlight(source))) {
            BlockLoad first = queue.take(urgency);
            if (!source.has(first.key)) {
                end(first, false);
                continue;
            }
            List<BlockLoad> run = new ArrayList<>(List.of(first));
            for (BlockLoad next = queue.peek(urgency);
                    next != null && source.hasRoom(inFlight(source) + run.size()) && source.joins(run, next);
                    next = queue.peek(urgency)) {
                run.add(queue.take(urgency));
            }
            for (BlockLoad load : run) {
                load.started = true;
                load.frame.lastOwner = Frame.Stain.UNKNOWN;
            }
            blocksInFlight.merge(source, run.size(), Integer::sum);
            queue.start(urgency, source.read(run, (load, arrived) -> {
                blocksInFlight.merge(source, -1, Integer::sum);
                end(load, arrived);
            }));
        }
    }

    private int inFlight(Source source) {
        return blocksInFlight.getOrDefault(source, 0);
    }

    private void end(BlockLoad load, boolean arrived) {
        loads.remove(load.key, load);
        if (arrived) {
            load.frame.lastOwner = load.key.tenant();
            if (!load.deleted && memory.get(load.key) == null) {
                arrivals.arrived(load.key, load.depth, load.frame);
            }
        }
        memory.release(load.frame);
        load.end(arrived, null);
    }
}

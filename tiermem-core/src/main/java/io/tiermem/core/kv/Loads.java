package io.tiermem.core.kv;

import io.tiermem.api.extension.BlockKey;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** The blocks on their way into memory. A block is loaded once however many want it, demand first. Needs the lock. */
final class Loads {
    /** One block on its way. It refers to its frame until it ends. */
    static final class Load {
        final BlockKey key;
        final int depth;
        final Frame frame;
        final Source source;
        boolean started;
        boolean ended;
        boolean arrived;

        /** Whether its tenant's data has been deleted since, so that it must not be cached. */
        boolean deleted;

        Load(BlockKey key, int depth, Frame frame, Source source) {
            this.key = key;
            this.depth = depth;
            this.frame = frame;
            this.source = source;
        }
    }

    private static final class Lane {
        final SequencedSet<Load> demands = new LinkedHashSet<>();
        final SequencedSet<Load> hints = new LinkedHashSet<>();
        int inFlight;
    }

    private final Parts parts;
    private final Map<BlockKey, Load> loads = new LinkedHashMap<>();
    private final Map<Source, Lane> lanes = new LinkedHashMap<>();

    Loads(Parts parts) {
        this.parts = parts;
    }

    @Nullable
    Load get(BlockKey key) {
        return loads.get(key);
    }

    int size() {
        return loads.size();
    }

    /** Queues a hint into a new frame, for which there must be room. */
    Load add(BlockKey key, int depth, Source source) {
        var load = new Load(key, depth, parts.memory.take(), source);
        loads.put(key, load);
        lane(source).hints.add(load);
        return load;
    }

    private Lane lane(Source source) {
        return lanes.computeIfAbsent(source, _ -> new Lane());
    }

    /** Moves a load ahead of the hints. */
    void demand(Load load) {
        if (lane(load.source).hints.remove(load)) {
            lane(load.source).demands.add(load);
        }
    }

    /** Calls off a load that has not started, unless a sequence waits for it. */
    void abandon(Load load) {
        if (!load.started && !load.ended && load.frame.sequences == 0) {
            lane(load.source).demands.remove(load);
            lane(load.source).hints.remove(load);
            end(load, false);
        }
    }

    /** Calls off the hints that have not started, to free their frames. */
    void abandonHints() {
        lanes.values().forEach(lane -> List.copyOf(lane.hints).forEach(this::abandon));
    }

    /** Sees that no load of a tenant's is cached or joined. */
    void delete(long tenant) {
        for (Load load : new ArrayList<>(loads.values())) {
            if (load.key.tenant() == tenant) {
                load.deleted = true;
                loads.remove(load.key);
                abandon(load);
            }
        }
    }

    void step() {
        lanes.forEach((source, lane) -> {
            while (lane.inFlight < source.window()
                    && source.ready()
                    && !(lane.demands.isEmpty() && lane.hints.isEmpty())) {
                SequencedSet<Load> queue = lane.demands.isEmpty() ? lane.hints : lane.demands;
                List<Load> run = new ArrayList<>();
                do {
                    Load load = queue.removeFirst();
                    load.started = true;
                    load.frame.lastOwner = Frame.Stain.UNKNOWN;
                    lane.inFlight++;
                    run.add(load);
                } while (lane.inFlight < source.window() && !queue.isEmpty() && source.joins(run, queue.getFirst()));
                source.read(run, (load, arrived) -> {
                    lane.inFlight--;
                    end(load, arrived);
                });
            }
        });
    }

    private void end(Load load, boolean arrived) {
        load.ended = true;
        load.arrived = arrived;
        loads.remove(load.key, load);
        if (arrived) {
            load.frame.lastOwner = load.key.tenant();
            if (!load.deleted && !parts.closed && parts.memory.get(load.key) == null) {
                var _ = parts.catalog.admit(load.key, load.depth, load.frame);
            }
        }
        parts.memory.release(load.frame);
    }
}

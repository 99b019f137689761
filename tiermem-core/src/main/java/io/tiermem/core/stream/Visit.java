package io.tiermem.core.stream;

import io.tiermem.api.spi.Signal;
import io.tiermem.core.sync.Monitor;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** One step's stay on the stage, from when its copies may start until its lease closes. */
final class Visit {
    final int step;
    final int slot;

    /** Where its ranges lie. One that is missing here is leased at its stable address. */
    final Map<Extent, Long> positions;

    /** The chunks that are still to be copied, or, while a lease waits, to arrive. */
    final Set<Chunk> pending = new LinkedHashSet<>();

    /** Wakes the lease that waits for its chunks, if one does. */
    @Nullable
    Signal waiter;

    @Nullable
    RuntimeException failure;

    private final NavigableMap<Long, Chunk> chunks = new TreeMap<>();

    /** Cuts the ranges into chunks at the multiples of a size on the stage. */
    Visit(int step, int slot, Map<Extent, Long> positions, long chunkBytes) {
        this.step = step;
        this.slot = slot;
        this.positions = positions;
        positions.forEach((extent, start) -> {
            long end = start + extent.byteSize();
            for (long at = start, stop; at < end; at = stop) {
                stop = Math.min(end, (at / chunkBytes + 1) * chunkBytes);
                chunks.put(at, new Chunk(new Extent(extent.file(), extent.offset() + at - start, stop - at), at));
            }
        });
        pending.addAll(chunks.values());
    }

    Collection<Chunk> chunks() {
        return chunks.values();
    }

    /** Returns whether copying a chunk would overwrite bytes that this visit needs. */
    boolean clashesWith(Chunk chunk) {
        return !chunk.equals(chunks.get(chunk.position()))
                && !Chunk.within(chunks, chunk.position(), chunk.end()).isEmpty();
    }

    void wake() {
        if (waiter != null) {
            Monitor.afterUnlock(waiter::fire);
            waiter = null;
        }
    }
}

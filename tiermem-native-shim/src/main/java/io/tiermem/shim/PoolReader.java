package io.tiermem.shim;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.shim.PoolSlots.Entry;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One look at a pool. It stores nothing there, takes no lock and never waits. */
final class PoolReader {
    private static final int ATTEMPTS = 3;

    private final PoolSlots slots;
    private final PoolTombstones tombstones;
    private final long now = PoolSlots.now();

    PoolReader(PoolMemory memory) {
        slots = new PoolSlots(memory);
        tombstones = new PoolTombstones(memory);
    }

    int lookup(List<BlockKey> chain) {
        int found = 0;
        while (found < chain.size() && find(chain.get(found)) != null) {
            found++;
        }
        return found;
    }

    /** Tries again only if the key has moved to another slot meanwhile. */
    boolean read(BlockKey key, MemorySegment into) {
        Entry failed = null;
        for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
            Entry entry = find(key);
            if (entry != null && !entry.equals(failed) && slots.read(entry, into)) {
                return true;
            }
            failed = entry;
        }
        return false;
    }

    @Nullable
    Entry find(BlockKey key) {
        List<Entry> found = slots.find(key);
        return !found.isEmpty() && isLive(found.getLast()) ? found.getLast() : null;
    }

    boolean isLive(Entry entry) {
        return entry.expires() > now && !tombstones.hide(entry);
    }
}

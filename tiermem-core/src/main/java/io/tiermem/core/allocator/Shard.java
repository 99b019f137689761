package io.tiermem.core.allocator;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The buffers that some threads allocated, and a cache of the small slots that those buffers left. A buffer comes back
 * here whichever thread closes it, so allocating and freeing each take one monitor that is seldom contended.
 *
 * <p>A cached slot keeps its chunk from going back. So the cache is emptied when it, or the chunks that it may be
 * keeping, grow large beside the open buffers. That starts a new epoch, and slots from earlier ones are not cached:
 * once many buffers have all been freed, nothing is left here.
 *
 * <p>The monitor is never held during a call to the heap.
 */
class Shard {
    private static final int IDLE_PAGES = 4;
    /** Pinned pages are of no use to anybody else, so fewer of them may idle. */
    private static final int IDLE_PINNED_PAGES = 1;

    final Heap heap;

    private final long mostCached;
    private final long idleBytes;
    /** A stack for each size class. */
    private final @Nullable Slot[] cache;
    /** Every slot that it has taken and not given back. */
    private final List<Slot> slots = new ArrayList<>();
    /** The chunks that it has taken slots from in this epoch. */
    private final Set<Chunk> chunks = new HashSet<>();
    /** The total size of those chunks except the first, which may be large only because other threads hold much. */
    private long chunkBytes;

    private long epoch;
    private long cachedBytes;
    private long askedBytes;
    private boolean abandoned;

    private Shard(Heap heap) {
        this.heap = heap;
        mostCached = heap.pageSize / 8;
        idleBytes = (heap.pinned ? IDLE_PINNED_PAGES : IDLE_PAGES) * heap.pageSize;
        cache = new Slot[SizeClasses.of(mostCached) + 1];
    }

    /** Returns a shard that shares no cache line with the next. */
    @SuppressWarnings("unused")
    static Shard padded(Heap heap) {
        return new Shard(heap) {
            long p0, p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11, p12, p13, p14, p15;
        };
    }

    /** Returns a slot for a buffer, which counts as open from now on. */
    final Slot take(long byteSize) {
        heap.requireOpen();
        Slot slot = byteSize <= mostCached ? reuse(byteSize) : null;
        if (slot == null) {
            slot = heap.take(byteSize <= mostCached ? SizeClasses.length(byteSize) : byteSize);
            if (!enrol(slot, byteSize)) {
                heap.give(List.of(slot), true);
                heap.requireOpen();
            }
        }
        return slot;
    }

    /** Zeroes the start of a pinned slot. The monitor keeps a closing allocator from unmapping it meanwhile. */
    final synchronized void zeroPinned(Slot slot, long byteSize) {
        heap.requireOpen();
        slot.chunk.pinnedBytes.asSlice(slot.offset, byteSize).fill((byte) 0);
    }

    private synchronized @Nullable Slot reuse(long byteSize) {
        int sizeClass = SizeClasses.of(byteSize);
        Slot slot = cache[sizeClass];
        if (slot != null) {
            cache[sizeClass] = slot.next;
            cachedBytes -= slot.length;
            slot.asked = byteSize;
            askedBytes += byteSize;
        }
        return slot;
    }

    private synchronized boolean enrol(Slot slot, long byteSize) {
        if (abandoned) {
            return false;
        }
        slot.asked = byteSize;
        slot.epoch = epoch;
        slot.index = slots.size();
        slots.add(slot);
        askedBytes += byteSize;
        if (slot.length <= mostCached && chunks.add(slot.chunk) && chunks.size() > 1) {
            chunkBytes += slot.chunk.byteSize();
        }
        return true;
    }

    /** Stops counting a slot's buffer as open. */
    final synchronized void retire(Slot slot) {
        uncount(slot);
    }

    private void uncount(Slot slot) {
        askedBytes -= Math.max(0, slot.asked);
        slot.asked = Slot.IDLE;
    }

    /** Takes back the slot of a buffer that is closed and has no lease. */
    final void free(Slot slot, boolean wait) {
        List<Slot> surplus;
        synchronized (this) {
            if (abandoned) {
                return;
            }
            uncount(slot);
            boolean hoarding = cachedBytes > idleBytes + askedBytes / 4 || chunkBytes > idleBytes + 4 * askedBytes;
            if (!hoarding && slot.epoch == epoch && slot.length <= mostCached) {
                int sizeClass = SizeClasses.of(slot.length);
                slot.next = cache[sizeClass];
                cache[sizeClass] = slot;
                cachedBytes += slot.length;
                return;
            }
            surplus = hoarding ? drain() : new ArrayList<>(1);
            surplus.add(forget(slot));
        }
        heap.give(surplus, wait);
    }

    /** Empties the cache. */
    final void trim() {
        heap.give(drain(), true);
    }

    /** Gives all of its slots back to a pinned heap that has closed, whether or not their buffers are open. */
    final void abandon() {
        List<Slot> all;
        synchronized (this) {
            abandoned = true;
            all = List.copyOf(slots);
            slots.clear();
            Arrays.fill(cache, null);
        }
        heap.give(all, true);
    }

    private synchronized List<Slot> drain() {
        List<Slot> drained = new ArrayList<>();
        for (Slot top : cache) {
            for (Slot slot = top; slot != null; slot = slot.next) {
                drained.add(forget(slot));
            }
        }
        Arrays.fill(cache, null);
        chunks.clear();
        chunkBytes = 0;
        cachedBytes = 0;
        epoch++;
        return drained;
    }

    private Slot forget(Slot slot) {
        Slot last = slots.removeLast();
        if (!last.equals(slot)) {
            last.index = slot.index;
            slots.set(slot.index, last);
        }
        return slot;
    }

    final synchronized long askedBytes() {
        return askedBytes;
    }

    final synchronized void report(Leaks leaks) {
        slots.stream().filter(slot -> slot.asked != Slot.IDLE).forEach(slot -> leaks.buffer(slot.asked));
    }
}

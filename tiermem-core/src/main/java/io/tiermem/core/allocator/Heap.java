package io.tiermem.core.allocator;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.budget.Extents;
import io.tiermem.core.page.PageRange;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Divides chunks of one kind into slots, by best fit.
 *
 * <p>A new chunk is a sixteenth of what the heap holds, so a small budget is taken a page at a time and a large one in
 * few regions. A slot of a page or more that would fill much of a chunk gets a chunk of its own. An empty chunk goes
 * back at once, except for one spare page; or if it is pinned, to the {@link Parking}.
 *
 * <p>The monitor guards the books, and is never held during a call to {@link Chunks}.
 */
final class Heap {
    /** Every slot's offset and length is a multiple of this. */
    static final long GRAIN = 64;

    private static final long MOST_BYTES = 1L << 60;
    private static final long MOST_CHUNK_PAGES = 64;

    /** One range. The chunks lie on one line of numbers, with gaps so that their free runs never merge. */
    static final class Chunk {
        final PageRange range;
        private final long start;
        private final boolean shared;
        private long taken;
        /** The offset from which all free space holds zeros. */
        long dirtyEnd;

        private Chunk(PageRange range, long start, boolean shared) {
            this.range = range;
            this.start = start;
            this.shared = shared;
        }

        long byteSize() {
            return range.byteSize();
        }
    }

    final Chunks source;
    final long pageSize;

    private final String name;
    private final Tier preferred;
    private final boolean pinned;
    private final Parking parking;
    /** Lets threads that run out together share one new chunk. */
    private final ReentrantLock growing = new ReentrantLock();

    private final TreeMap<Long, Chunk> chunks = new TreeMap<>();
    private final Extents free = new Extents();
    private @Nullable Chunk spare;
    private long nextStart;
    /** The bytes of its chunks, less those too large for sharing. */
    private long held;

    private volatile boolean closed;

    Heap(Chunks source, String name, Tier preferred, boolean pinned) {
        this.source = source;
        this.name = name;
        this.preferred = preferred;
        this.pinned = pinned;
        pageSize = source.pageSize();
        parking = new Parking(source);
    }

    static long roundUp(long value, long powerOfTwo) {
        return (value + powerOfTwo - 1) & -powerOfTwo;
    }

    void requireOpen() {
        if (closed) {
            throw closed(name);
        }
    }

    static IllegalStateException closed(String name) {
        return new IllegalStateException("The allocator " + name + " is closed");
    }

    /** Takes a slot of at least this size, with a new chunk if need be. */
    Slot take(long byteSize) {
        if (byteSize > MOST_BYTES) {
            throw new TierMemException(
                    Reason.NO_CAPACITY, "No address space holds " + byteSize + " bytes; ask " + name + " for less");
        }
        long length = roundUp(Math.max(1, byteSize), GRAIN);
        if (length >= pageSize && length > growth() / 4) {
            return grow(length, roundUp(length, pageSize), false);
        }
        Slot slot = fit(length);
        return slot == null ? growShared(length) : slot;
    }

    private synchronized long growth() {
        return Math.clamp(held / 16 / pageSize, 1, MOST_CHUNK_PAGES) * pageSize;
    }

    private Slot growShared(long length) {
        boolean turn = awaitTurn();
        try {
            long least = roundUp(length, pageSize);
            long wanted = Math.max(least, growth());
            Slot slot = fit(length);
            if (slot != null) {
                return slot;
            }
            try {
                return grow(length, wanted, true);
            } catch (TierMemException e) {
                if (wanted == least || e.reason() != Reason.NO_CAPACITY) {
                    throw e;
                }
                return grow(length, least, true);
            }
        } finally {
            if (turn) {
                growing.unlock();
            }
        }
    }

    /**
     * Waits briefly for the right to grow. The thread that has it may be waiting for pins, and the caller has a
     * deadline of its own.
     */
    private boolean awaitTurn() {
        try {
            return growing.tryLock() || growing.tryLock(1, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    private Slot grow(long length, long chunkSize, boolean shared) {
        requireOpen();
        PageRange range;
        try {
            range = pinned ? pinnedRegion(length, chunkSize) : source.allocate(name, chunkSize, preferred);
        } catch (TierMemException e) {
            Slot slot = fit(length); // The shortage has emptied the caches.
            if (slot == null) {
                throw e;
            }
            return slot;
        }
        Slot slot = adopt(range, length, shared);
        if (slot == null) {
            source.free(range, true);
            throw closed(name);
        }
        return slot;
    }

    private PageRange pinnedRegion(long least, long wanted) {
        PageRange parked = parking.take(least, wanted);
        return parked == null ? source.allocatePinned(name, wanted, preferred) : parked;
    }

    private synchronized @Nullable Slot adopt(PageRange range, long length, boolean shared) {
        if (closed) {
            return null;
        }
        var chunk = new Chunk(range, nextStart, shared);
        nextStart += shared ? chunk.byteSize() + 1 : 1;
        chunks.put(chunk.start, chunk);
        held += weight(chunk);
        if (shared && length < chunk.byteSize()) {
            free.give(chunk.start + length, chunk.byteSize() - length);
        }
        return cut(chunk, 0, length);
    }

    private long weight(Chunk chunk) {
        return chunk.shared || chunk.byteSize() <= MOST_CHUNK_PAGES / 4 * pageSize ? chunk.byteSize() : 0;
    }

    private synchronized @Nullable Slot fit(long length) {
        requireOpen();
        long start = free.take(length);
        if (start < 0) {
            return null;
        }
        Chunk chunk = Objects.requireNonNull(chunks.floorEntry(start)).getValue();
        return cut(chunk, start - chunk.start, length);
    }

    private Slot cut(Chunk chunk, long offset, long length) {
        if (chunk.equals(spare)) {
            spare = null;
        }
        chunk.taken += length;
        return new Slot(chunk, offset, length, offset < chunk.dirtyEnd);
    }

    /**
     * Takes slots back.
     *
     * @param wait whether to wait until the chunks that this empties are back with the runtime
     */
    void give(List<Slot> slots, boolean wait) {
        List<Chunk> empty = new ArrayList<>();
        synchronized (this) {
            for (Slot slot : slots) {
                if (merge(slot)) {
                    empty.add(remove(slot.chunk));
                }
            }
        }
        if (pinned && !closed && !empty.isEmpty()) {
            parking.give(empty);
        } else {
            empty.forEach(chunk -> source.free(chunk.range, wait));
        }
    }

    /** Returns whether the slot's chunk should go back. */
    private boolean merge(Slot slot) {
        Chunk chunk = slot.chunk;
        chunk.taken -= slot.length;
        if (slot.dirty) {
            chunk.dirtyEnd = Math.max(chunk.dirtyEnd, slot.offset + slot.length);
        }
        if (chunk.shared) {
            free.give(chunk.start + slot.offset, slot.length);
        }
        if (chunk.taken == 0 && spare == null && chunk.shared && chunk.byteSize() == pageSize && !pinned && !closed) {
            spare = chunk;
            return false;
        }
        return chunk.taken == 0;
    }

    private Chunk remove(Chunk chunk) {
        if (chunks.remove(chunk.start) != null) {
            held -= weight(chunk);
        }
        if (chunk.shared) {
            free.withdraw(chunk.start);
        }
        return chunk;
    }

    /** Gives the empty chunks back. */
    void trim() {
        parking.trim();
        Chunk chunk;
        synchronized (this) {
            chunk = spare == null ? null : remove(spare);
            spare = null;
        }
        if (chunk != null) {
            source.free(chunk.range, true);
        }
    }

    /**
     * Refuses further slots, and frees the chunks. Pinned ones go only with their last slot, since no lease protects a
     * native call that is using them.
     */
    void close() {
        List<Chunk> all;
        synchronized (this) {
            closed = true;
            all = pinned ? List.of() : List.copyOf(chunks.values());
        }
        parking.close();
        all.forEach(chunk -> source.free(chunk.range, true));
    }
}

package io.tiermem.core.allocator;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.budget.Extents;
import io.tiermem.core.page.PageRange;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.SequencedSet;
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
 * <p>The monitor guards the books, and is never held during a call to {@link Chunks}. It may be taken under
 * the runtime's lock.
 */
final class Heap {
    /** Every slot's offset and length is a multiple of this. */
    static final long GRAIN = 64;

    private static final long MOST_BYTES = 1L << 60;
    private static final long MOST_CHUNK_PAGES = 64;

    final Chunks source;
    final long pageSize;
    final boolean pinned;
    final Salvage salvage;

    private final String name;
    private final Tier preferred;
    private final Parking parking;
    /** Lets threads that run out together share one new chunk. */
    private final ReentrantLock growing = new ReentrantLock();

    private final TreeMap<Long, Chunk> chunks = new TreeMap<>();
    private final Extents free = new Extents();
    /** The pages that may have become worth packing, oldest first. */
    private final SequencedSet<ChunkPage> changed = new LinkedHashSet<>();

    private @Nullable Chunk spare;
    private long nextStart;
    /** The bytes of its chunks, less those too large for sharing. */
    private long held;

    private volatile boolean closed;

    @SuppressWarnings("NullAway") // The salvage uses the heap only once it has slots.
    Heap(Chunks source, String name, Tier preferred, boolean pinned) {
        this.source = source;
        this.name = name;
        this.preferred = preferred;
        this.pinned = pinned;
        pageSize = source.pageSize();
        parking = new Parking(source);
        salvage = new Salvage(this);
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
        var chunk = new Chunk(range, nextStart, shared, pinned);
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
        var slot = new Slot(chunk, offset, length, offset < chunk.dirtyEnd);
        chunk.slots.put(offset, slot);
        return slot;
    }

    /** Returns the buffers whose bytes are on a page, stopping once they have more than some bytes in all. */
    synchronized List<Buffer> occupants(ChunkPage page, long enoughBytes) {
        TreeMap<Long, Slot> slots = page.chunk().slots;
        long from = Objects.requireNonNullElse(slots.floorKey(page.offset()), page.offset());
        List<Buffer> found = new ArrayList<>();
        long bytes = 0;
        for (Slot slot : slots.subMap(from, page.offset() + pageSize).values()) {
            Buffer buffer = slot.occupant;
            if (buffer != null && buffer.offset + buffer.byteSize() > page.offset()) {
                found.add(buffer);
                bytes += buffer.byteSize();
                if (bytes > enoughBytes) {
                    break;
                }
            }
        }
        return found;
    }

    /** Notes that the pages at the ends of a slot may be worth packing. */
    synchronized void noteChanged(Slot slot) {
        if (slot.chunk.shared && !pinned) {
            changed.add(new ChunkPage(slot.chunk, slot.offset & -pageSize));
            changed.add(new ChunkPage(slot.chunk, (slot.offset + slot.length - 1) & -pageSize));
        }
    }

    synchronized void noteChanged(ChunkPage page) {
        if (!page.chunk().slots.isEmpty()) {
            changed.add(page);
        }
    }

    /** Hands over the oldest of the pages that were so noted. */
    synchronized List<ChunkPage> takeChanged(int most) {
        List<ChunkPage> pages = changed.stream().limit(most).toList();
        pages.forEach(changed::remove);
        return pages;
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
        chunk.slots.remove(slot.offset);
        noteChanged(slot);
        if (slot.dirty) {
            chunk.dirtyEnd = Math.max(chunk.dirtyEnd, slot.offset + slot.length);
        }
        if (chunk.shared) {
            free.give(chunk.start + slot.offset, slot.length);
        }
        if (chunk.slots.isEmpty()
                && spare == null
                && chunk.shared
                && chunk.byteSize() == pageSize
                && !pinned
                && !closed) {
            spare = chunk;
            return false;
        }
        return chunk.slots.isEmpty();
    }

    private Chunk remove(Chunk chunk) {
        if (chunks.remove(chunk.start) != null) {
            held -= weight(chunk);
        }
        if (chunk.shared) {
            free.withdraw(chunk.start);
            for (long offset = 0; offset < chunk.byteSize(); offset += pageSize) {
                changed.remove(new ChunkPage(chunk, offset));
            }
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

package io.tiermem.core.allocator;

import io.tiermem.core.page.PageRange;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The chunks that closed arenas left, zeroed and {@linkplain Chunks#park parked} for the next. Mapping a chunk anew
 * costs more than zeroing it, and here the zeroing covers only what was used, and is shared among threads.
 *
 * <p>The monitor is never held during a call to {@link Chunks}.
 */
final class Parking {
    private static final int MOST_PAGES = 128;
    /** Less than this is likely to be in the closing thread's caches, where another thread would only slow it. */
    private static final int PAGES_PER_THREAD = 8;

    private static final int MOST_THREADS = Math.min(4, Runtime.getRuntime().availableProcessors());

    private final Chunks source;
    private final long pageSize;
    /** Oldest first. */
    private final List<PageRange> regions = new ArrayList<>();

    private long bytes;
    private boolean closed;

    Parking(Chunks source) {
        this.source = source;
        pageSize = source.pageSize();
    }

    /** Returns the largest region within some sizes, pinned again, or null if there is none. */
    @Nullable
    PageRange take(long least, long most) {
        for (PageRange range; (range = remove(least, most)) != null; ) {
            if (source.unpark(range)) {
                return range;
            }
        }
        return null;
    }

    private synchronized @Nullable PageRange remove(long least, long most) {
        PageRange best = regions.reversed().stream()
                .filter(range -> range.byteSize() >= least && range.byteSize() <= most)
                .max(Comparator.comparingLong(PageRange::byteSize))
                .orElse(null);
        if (best != null) {
            regions.remove(best);
            bytes -= best.byteSize();
        }
        return best;
    }

    /** Parks empty pinned chunks, and frees those that there is no room for. */
    void give(List<Heap.Chunk> chunks) {
        List<PageRange> kept = new ArrayList<>();
        List<MemorySegment> used = new ArrayList<>();
        long room = MOST_PAGES * pageSize;
        for (Heap.Chunk chunk : chunks) {
            if (chunk.byteSize() > room) {
                source.free(chunk.range, true);
                continue;
            }
            room -= chunk.byteSize();
            kept.add(chunk.range);
            MemorySegment whole = chunk.range.view(Arena.global());
            for (long offset = 0; offset < chunk.dirtyEnd; offset += pageSize) {
                used.add(whole.asSlice(offset, Math.min(pageSize, chunk.dirtyEnd - offset)));
            }
        }
        zero(used);
        kept.forEach(source::park);
        free(add(kept));
    }

    /** Waits only for pieces that a helper has begun, so it makes no difference if none ever runs. */
    private void zero(List<MemorySegment> pieces) {
        var next = new AtomicInteger();
        var done = new Semaphore(0);
        Runnable work = () -> {
            for (int i; (i = next.getAndIncrement()) < pieces.size(); ) {
                try {
                    pieces.get(i).fill((byte) 0);
                } finally {
                    done.release();
                }
            }
        };
        for (int i = 1; i < Math.min(MOST_THREADS, pieces.size() / PAGES_PER_THREAD); i++) {
            source.submit(work);
        }
        work.run();
        done.acquireUninterruptibly(pieces.size());
    }

    /** Returns the regions that must go to make room. */
    private synchronized List<PageRange> add(List<PageRange> parked) {
        regions.addAll(parked);
        parked.forEach(range -> bytes += range.byteSize());
        return removeOver(closed ? 0 : MOST_PAGES * pageSize);
    }

    private synchronized List<PageRange> removeOver(long limit) {
        List<PageRange> removed = new ArrayList<>();
        while (bytes > limit) {
            removed.add(regions.removeFirst());
            bytes -= removed.getLast().byteSize();
        }
        return removed;
    }

    private void free(List<PageRange> surplus) {
        surplus.forEach(range -> source.free(range, true));
    }

    void trim() {
        free(removeOver(0));
    }

    void close() {
        synchronized (this) {
            closed = true;
        }
        trim();
    }
}

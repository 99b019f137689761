package io.tiermem.core.allocator;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The chunks that closed arenas left, zeroed and {@linkplain Chunks#park parked} for the next. Mapping a chunk anew
 * costs more than zeroing it, and here the zeroing covers only what was used.
 *
 * <p>The monitor is never held during a call to {@link Chunks}.
 */
final class Parking {
    private static final int MOST_PAGES = 128;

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
    void give(List<Chunk> chunks) {
        List<PageRange> kept = new ArrayList<>();
        List<PageRange> used = new ArrayList<>();
        long room = MOST_PAGES * pageSize;
        for (Chunk chunk : chunks) {
            if (chunk.byteSize() > room) {
                source.free(chunk.range, true);
                continue;
            }
            room -= chunk.byteSize();
            kept.add(chunk.range);
            used.add(new PageRange(chunk.range.region, 0, chunk.dirtyEnd, Access.WRITE));
        }
        Wiper.zero(source, used);
        kept.forEach(source::park);
        free(add(kept));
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

package io.tiermem.core.slice;

import io.tiermem.core.page.PageRange;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * The addresses of a cache, and which of them are free. All slabs lie in one range of positions, with a gap between
 * them so that no frame spans two. Free positions cost no memory.
 */
final class Slabs {
    private record Extent(long start, long size) {}

    private final long pageSize;
    private final NavigableMap<Long, PageRange> slabs = new TreeMap<>();
    private final NavigableMap<Long, Extent> freeByStart = new TreeMap<>();
    private final NavigableSet<Extent> freeBySize =
            new TreeSet<>(Comparator.comparingLong(Extent::size).thenComparingLong(Extent::start));
    private long end;

    Slabs(long pageSize) {
        this.pageSize = pageSize;
    }

    /** Returns the first position for a slab that is about to be made. */
    long reserve(long byteSize) {
        long start = end;
        end += byteSize + pageSize;
        return start;
    }

    void add(long start, PageRange slab) {
        slabs.put(start, slab);
        free(start, slab.byteSize());
    }

    List<PageRange> all() {
        return List.copyOf(slabs.values());
    }

    long largestFree() {
        return freeBySize.isEmpty() ? 0 : freeBySize.last().size;
    }

    /**
     * Returns an aligned position in the smallest free extent with room. The caller has made sure that there is one.
     */
    long find(long byteSize, long alignment) {
        Extent best = smallest(byteSize);
        if (FrameSizes.roundUp(best.start, alignment) + byteSize > best.start + best.size) {
            best = smallest(byteSize + alignment);
        }
        return FrameSizes.roundUp(best.start, alignment);
    }

    private Extent smallest(long byteSize) {
        return Objects.requireNonNull(freeBySize.ceiling(new Extent(0, byteSize)));
    }

    /** Takes some free positions, and returns their memory. */
    PageRange take(long position, long byteSize) {
        Extent around = Objects.requireNonNull(freeByStart.floorEntry(position)).getValue();
        remove(around);
        insert(around.start, position);
        insert(position + byteSize, around.start + around.size);
        return memory(position, byteSize);
    }

    void free(long position, long byteSize) {
        long start = position;
        long stop = position + byteSize;
        Map.Entry<Long, Extent> before = freeByStart.lowerEntry(start);
        Extent after = freeByStart.get(stop);
        if (before != null && before.getKey() + before.getValue().size == start) {
            start = before.getKey();
            remove(before.getValue());
        }
        if (after != null) {
            stop += after.size;
            remove(after);
        }
        insert(start, stop);
    }

    /** Returns whether no frame touches a page. */
    boolean empty(long page) {
        Map.Entry<Long, Extent> around = freeByStart.floorEntry(page * pageSize);
        return around != null && around.getKey() + around.getValue().size >= (page + 1) * pageSize;
    }

    PageRange memory(long position, long byteSize) {
        Map.Entry<Long, PageRange> slab = Objects.requireNonNull(slabs.floorEntry(position));
        return (PageRange) slab.getValue().slice(position - slab.getKey(), byteSize);
    }

    private void insert(long start, long stop) {
        if (start < stop) {
            var extent = new Extent(start, stop - start);
            freeByStart.put(start, extent);
            freeBySize.add(extent);
        }
    }

    private void remove(Extent extent) {
        freeByStart.remove(extent.start);
        freeBySize.remove(extent);
    }
}

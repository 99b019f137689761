package io.tiermem.core.page;

import io.tiermem.api.Range;
import io.tiermem.core.policy.Heat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A range, and the pinning of its pages. */
public class Slice implements Range {
    public final Area area;
    /** From the start of the region. */
    public final long offset;

    public final long firstPage;
    /** One past the last page. An empty range has no pages. */
    public final long endPage;

    public final Access access;

    private final long byteSize;

    public Slice(Area area, long offset, long byteSize, Access access) {
        this.area = area;
        this.offset = offset;
        this.byteSize = byteSize;
        this.access = access;
        firstPage = offset >>> area.pageShift;
        endPage = byteSize == 0 ? firstPage : ((offset + byteSize - 1) >>> area.pageShift) + 1;
    }

    /** Returns the guard of the buffer that it is part of, if any. */
    public @Nullable Guard guard() {
        return null;
    }

    @Override
    public final long byteSize() {
        return byteSize;
    }

    @Override
    public final Range slice(long offset, long byteSize) {
        Objects.checkFromIndexSize(offset, byteSize, this.byteSize);
        return derive(this.offset + offset, byteSize, access);
    }

    @Override
    public final Range forWrite() {
        return derive(offset, byteSize, Access.WRITE);
    }

    @Override
    public final Range forOverwrite() {
        Guard guard = guard();
        return derive(offset, byteSize, guard != null && guard.mustFetch() ? Access.WRITE : Access.OVERWRITE);
    }

    private Slice derive(long offset, long byteSize, Access access) {
        if (access != Access.READ && !area.writable()) {
            throw new UnsupportedOperationException(
                    area.name + " is a mapped file, and read-only; copy it into an allocated region to change it");
        }
        Guard guard = guard();
        return guard == null
                ? new Slice(area, offset, byteSize, access)
                : new Slice(area, offset, byteSize, access) {
                    @Override
                    public Guard guard() {
                        return guard;
                    }
                };
    }

    @Override
    public final MemorySegment segment() {
        if (area.segment == null) {
            throw new UnsupportedOperationException(
                    area.name + " is writable memory; lease it and use the lease's segment");
        }
        return area.segment.asSlice(offset, byteSize);
    }

    /** Returns its bytes for as long as an arena lives. They must be pinned for that long. */
    public final MemorySegment view(Arena arena) {
        MemorySegment view = area.space.view(offset, byteSize, arena);
        return access == Access.READ ? view.asReadOnly() : view;
    }

    /** Returns its address on a side where it is pinned. */
    public final long address(int side) {
        if (side == Page.HOST) {
            return view(Arena.global()).address();
        }
        return byteSize == 0 ? 0 : area.onDevice(side).address() + offset;
    }

    /** Returns how many pages a lease on it counts as hits or misses. Slice caches keep their own count. */
    public final long countedPages() {
        return area.discardable() ? 0 : endPage - firstPage;
    }

    /** Pins every page without the lock, or none. */
    public final boolean tryPin(int side, Heat heat) {
        PageTable table = area.table(side);
        for (long index = firstPage; index < endPage; index++) {
            Page page = table.find(index);
            if (page == null || !page.tryPin(access != Access.READ)) {
                unpin(table, index);
                return false;
            }
            heat.touch(page);
        }
        return firstPage < endPage;
    }

    /** Pins every page, resident or not. Needs the lock. */
    public final void pin(int side) {
        for (long index = firstPage; index < endPage; index++) {
            area.table(side).page(index).pin(access != Access.READ);
        }
    }

    /** Removes the pins, and returns whether any of the pages is in a slower tier than it might be. */
    public final boolean unpin(int side) {
        return unpin(area.table(side), endPage);
    }

    private boolean unpin(PageTable table, long end) {
        boolean slow = false;
        for (long index = firstPage; index < end; index++) {
            Page page = Objects.requireNonNull(table.find(index));
            slow |= page.slow;
            page.unpin(access != Access.READ);
        }
        return slow;
    }

    /** Returns the pages of some ranges in order, each with the one access that serves them all. Needs the lock. */
    public static Map<Page, Access> pages(int side, List<Slice> slices) {
        Map<Page, Access> pages = new LinkedHashMap<>();
        for (Slice slice : slices) {
            for (long index = slice.firstPage; index < slice.endPage; index++) {
                pages.merge(
                        slice.area.table(side).page(index), slice.accessTo(index), (a, b) -> a == b ? a : Access.WRITE);
            }
        }
        return pages;
    }

    /** An overwrite of part of a page needs the rest of it. */
    private Access accessTo(long page) {
        long end = Math.min((page + 1) << area.pageShift, area.space.byteSize());
        boolean whole = offset <= page << area.pageShift && offset + byteSize >= end;
        return access == Access.OVERWRITE && !whole ? Access.WRITE : access;
    }

    /** Counts the distinct pages of some ranges, without touching the page table. */
    public static long countPages(List<Slice> slices) {
        var ends = new HashMap<Area, Long>();
        long count = 0;
        for (Slice slice : slices.stream()
                .sorted(Comparator.comparingLong(slice -> slice.firstPage))
                .toList()) {
            long end = Math.max(slice.firstPage, ends.getOrDefault(slice.area, 0L));
            count += Math.max(0, slice.endPage - end);
            ends.put(slice.area, Math.max(end, slice.endPage));
        }
        return count;
    }

    @Override
    public String toString() {
        return area.name + "[" + offset + ", " + (offset + byteSize) + ")";
    }
}

package io.tiermem.core.page;

import io.tiermem.api.Range;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.Store;
import io.tiermem.core.policy.Heat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A range, and the pinning of its pages. */
public class PageRange implements Range {
    public final RegionState region;
    /** From the start of the region. */
    public final long offset;

    public final long firstPage;
    /** One past the last page. An empty range has no pages. */
    public final long endPage;

    public final Access access;

    private final long byteSize;

    /** What {@link #tryPinOnlyPage} found last. A page never leaves its table, so a race only costs another look. */
    private @Nullable Page onlyPage;

    public PageRange(RegionState region, long offset, long byteSize, Access access) {
        this.region = region;
        this.offset = offset;
        this.byteSize = byteSize;
        this.access = access;
        firstPage = offset >>> region.pageShift;
        endPage = byteSize == 0 ? firstPage : ((offset + byteSize - 1) >>> region.pageShift) + 1;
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

    private PageRange derive(long offset, long byteSize, Access access) {
        if (access != Access.READ && !region.writable()) {
            throw new UnsupportedOperationException(
                    region.name + " is a mapped file, and read-only; copy it into an allocated region to change it");
        }
        Guard guard = guard();
        return guard == null
                ? new PageRange(region, offset, byteSize, access)
                : new PageRange(region, offset, byteSize, access) {
                    @Override
                    public Guard guard() {
                        return guard;
                    }
                };
    }

    @Override
    public final MemorySegment segment() {
        if (region.segment == null) {
            throw new UnsupportedOperationException(
                    region.name + " is writable memory; lease it and use the lease's segment");
        }
        return region.segment.asSlice(offset, byteSize);
    }

    /** Returns its bytes for as long as an arena lives. They must be pinned for that long. */
    public final MemorySegment view(Arena arena) {
        MemorySegment view = region.space.view(offset, byteSize, arena);
        return access == Access.READ ? view.asReadOnly() : view;
    }

    /** Returns its address on a side where it is pinned. */
    public final long address(int side) {
        if (side == Page.HOST) {
            return view(Arena.global()).address();
        }
        return byteSize == 0 ? 0 : region.onDevice(side).address() + offset;
    }

    /** Returns the tier that holds its first page, which must be pinned on the host. */
    public final Store hostStore() {
        return Objects.requireNonNull(region.table(Page.HOST).find(firstPage)).ledger().store;
    }

    /** Returns its bytes, which must be pinned on the host, as the pieces of a copy to or from an offset on a device. */
    public final List<Piece> pieces(long deviceOffset) {
        List<Piece> pieces = new ArrayList<>();
        for (long index = firstPage; index < endPage; index++) {
            Page page = Objects.requireNonNull(region.table(Page.HOST).find(index));
            long from = Math.max(offset, page.offset());
            long to = Math.min(offset + byteSize, (index + 1) << region.pageShift);
            pieces.add(new Piece(
                    deviceOffset + from - offset, page.ledger().frames(), page.frame, from - page.offset(), to - from));
        }
        return pieces;
    }

    final boolean covers(Page page) {
        return region.equals(page.region) && firstPage <= page.index && page.index < endPage;
    }

    /** Returns one of its region's pages on a side. Needs the lock. */
    public final Page page(int side, long index) {
        return region.table(side).page(index);
    }

    /** Returns how many pages a lease on it counts as hits or misses. Slice caches keep their own count. */
    public final long countedPages() {
        return region.discardable() ? 0 : endPage - firstPage;
    }

    /** Pins every page without the lock, or none. */
    public final boolean tryPin(int side, Heat heat) {
        PageTable table = region.table(side);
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

    /** Pins the page of a range that lies in one, without the lock, and returns it. Returns null if it pinned nothing. */
    public final @Nullable Page tryPinOnlyPage(int side, Heat heat) {
        Page page = onlyPage;
        if (page == null || page.side != side) {
            page = endPage - firstPage == 1 ? region.table(side).find(firstPage) : null;
            onlyPage = page;
        }
        if (page == null || !page.tryPin(access != Access.READ)) {
            return null;
        }
        heat.touch(page);
        return page;
    }

    /** Pins every page, resident or not. Needs the lock. */
    final void pin(int side) {
        for (long index = firstPage; index < endPage; index++) {
            region.table(side).page(index).pin(access != Access.READ);
        }
    }

    /** Removes the pins, and returns whether any of the pages is in a slower tier than it might be. */
    public final boolean unpin(int side) {
        return unpin(region.table(side), endPage);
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
    public static Map<Page, Access> pages(int side, List<PageRange> ranges) {
        Map<Page, Access> pages = new LinkedHashMap<>();
        for (PageRange range : ranges) {
            for (long index = range.firstPage; index < range.endPage; index++) {
                pages.merge(
                        range.region.table(side).page(index),
                        range.accessTo(index),
                        (a, b) -> a == b ? a : Access.WRITE);
            }
        }
        return pages;
    }

    /** An overwrite of part of a page needs the rest of it. */
    private Access accessTo(long page) {
        long end = Math.min((page + 1) << region.pageShift, region.space.byteSize());
        boolean whole = offset <= page << region.pageShift && offset + byteSize >= end;
        return access == Access.OVERWRITE && !whole ? Access.WRITE : access;
    }

    /** Counts the distinct pages of some ranges, without touching the page table. */
    public static long countPages(List<PageRange> ranges) {
        var ends = new HashMap<RegionState, Long>();
        long count = 0;
        for (PageRange range : ranges.stream()
                .sorted(Comparator.comparingLong(range -> range.firstPage))
                .toList()) {
            long end = Math.max(range.firstPage, ends.getOrDefault(range.region, 0L));
            count += Math.max(0, range.endPage - end);
            ends.put(range.region, Math.max(end, range.endPage));
        }
        return count;
    }

    @Override
    public String toString() {
        return region.name + "[" + offset + ", " + (offset + byteSize) + ")";
    }
}

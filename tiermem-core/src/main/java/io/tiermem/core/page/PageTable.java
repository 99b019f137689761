package io.tiermem.core.page;

import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The pages of a region on one side. It has two levels and fills in as pages are touched. It is written under the
 * runtime's lock and read without it; a reader that sees no page takes the lock.
 */
final class PageTable {
    private static final int CHUNK_BITS = 9;
    private static final int CHUNK_MASK = (1 << CHUNK_BITS) - 1;

    private final RegionState region;
    private final int side;
    private final @Nullable Page[] @Nullable [] chunks;

    PageTable(RegionState region, int side, long pages) {
        this.region = region;
        this.side = side;
        chunks = new Page[Math.toIntExact((pages >>> CHUNK_BITS) + 1)][];
    }

    /** Returns a page, or null if nothing has touched it. The index may be one past either end. */
    @Nullable
    Page find(long index) {
        @Nullable Page[] chunk = index < 0 ? null : chunks[(int) (index >>> CHUNK_BITS)];
        return chunk == null ? null : chunk[(int) index & CHUNK_MASK];
    }

    /** Returns a page, making it if need be. Needs the lock. */
    Page page(long index) {
        Page page = find(index);
        if (page == null) {
            int slot = (int) (index >>> CHUNK_BITS);
            @Nullable Page[] chunk = chunks[slot];
            if (chunk == null) {
                chunk = new Page[(int) Math.min(CHUNK_MASK + 1, region.pageCount() + 1)];
                chunks[slot] = chunk;
            }
            Content content = side == Page.HOST
                    ? new Content(region.writable() ? Content.Home.ZEROS : Content.Home.CURRENT, region.sides())
                    : region.table(Page.HOST).page(index).content;
            page = new Page(region, side, index, content);
            content.copies[side] = page;
            chunk[(int) index & CHUNK_MASK] = page;
        }
        return page;
    }

    void forEach(Consumer<Page> visitor) {
        for (@Nullable Page[] chunk : chunks) {
            for (int i = 0; chunk != null && i < chunk.length; i++) {
                Page page = chunk[i];
                if (page != null) {
                    visitor.accept(page);
                }
            }
        }
    }
}

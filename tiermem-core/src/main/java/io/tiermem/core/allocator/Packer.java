package io.tiermem.core.allocator;

import io.tiermem.api.TierMemException;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.SharedPages;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;
import org.slf4j.LoggerFactory;

/**
 * Keeps a few small buffers from dragging their whole page to the drive and back.
 *
 * <p>While memory is short, the buffers of a thinly used page are packed into {@link Copies}, and the page is forgotten,
 * so that it leaves without a write and returns without a read. A buffer cannot move, since every lease on it has the
 * same address. Its next lease therefore copies its bytes back.
 *
 * <p>Only a miss shows that memory is short, so the thread that is about to wait for one does the packing. It reads no
 * page for the purpose: the page that missed is packed at the next miss.
 */
final class Packer {
    /** This bounds the work that one lease does for others. */
    private static final int PAGES_PER_MISS = 64;

    final Copies copies;
    /**
     * A page whose buffers have up to this many bytes is thinly used. With a GPU there is none, since copying a buffer
     * back would have to wait for its neighbours' leases there.
     */
    final long mostPerPage;

    private final Heap heap;
    private final SharedPages pages;
    private final ReentrantLock packing = new ReentrantLock();

    Packer(Heap heap, Copies copies) {
        this.heap = heap;
        this.copies = copies;
        pages = heap.source.pages();
        mostPerPage = pages.anyDevice() ? 0 : heap.pageSize / 4;
    }

    /** Hears that a lease on a small buffer is about to wait for its page. */
    void noteMiss(Slot slot) {
        if (packing.tryLock()) {
            try {
                heap.takeChanged(PAGES_PER_MISS).forEach(this::pack);
            } catch (TierMemException e) {
                // The buffers stay where they are, and the lease reports whatever concerns it.
                LoggerFactory.getLogger("io.tiermem").debug("Buffers could not be packed", e);
            } finally {
                packing.unlock();
            }
        }
        heap.noteChanged(slot);
    }

    private void pack(ChunkPage page) {
        PageRange start = page.start();
        if (SharedPages.away(start.region, start.firstPage)) {
            return;
        }
        List<Buffer> buffers = heap.occupants(page, mostPerPage);
        if (buffers.stream().mapToLong(Buffer::byteSize).sum() > mostPerPage) {
            return;
        }
        if (!SharedPages.leased(start.region, start.firstPage)) {
            buffers.forEach(buffer -> buffer.pack(copies));
            if (pages.forget(start, () -> heap.occupants(page, 0).isEmpty(), 0)) {
                return;
            }
        }
        heap.noteChanged(page); // It is in use, so the next miss tries again.
    }
}

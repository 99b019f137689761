package io.tiermem.core.allocator;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.SharedPages;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Makes a page fit for a buffer that has no bytes on it yet, whatever has become of the bytes that it had.
 *
 * <p>A page without other buffers is forgotten, which also saves reading it. Any other is tested. If it turns out to be
 * damaged, or lost with its GPU, the buffers that were on it are marked as lost and it is forgotten too. Their leases
 * then go on throwing, and never show the zeros that have replaced their bytes.
 */
final class Salvage {
    /** How long it waits for the leases on lost buffers to end. Those that are on their way fail at once. */
    private static final long PATIENCE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final Heap heap;

    Salvage(Heap heap) {
        this.heap = heap;
    }

    /** Prepares the pages that the first bytes of a slot share with others. A whole page is simply overwritten. */
    void makeUsable(Slot slot, long byteSize) {
        long end = slot.offset + byteSize;
        long headEnd = Math.min(end, Heap.roundUp(slot.offset, heap.pageSize));
        makeUsable(slot.chunk, slot.offset, headEnd);
        makeUsable(slot.chunk, Math.max(headEnd, end & -heap.pageSize), end);
    }

    private void makeUsable(Chunk chunk, long from, long to) {
        var part = new PageRange(chunk.range.region, from, to - from, Access.READ);
        var page = new ChunkPage(chunk, from & -heap.pageSize);
        if (from == to || !SharedPages.away(part.region, part.firstPage)) {
            return;
        }
        while (!forgetIfEmpty(page)) {
            long before = chunk.timesForgotten.get();
            TierMemException loss = lossOf(part);
            if (loss == null || giveUp(page, loss, before)) {
                return;
            } else if (chunk.timesForgotten.get() == before) {
                throw new TierMemException(
                        loss.reason(),
                        "The buffer " + part
                                + " shares a page with lost buffers that are still leased; close their leases. "
                                + loss.getMessage(),
                        loss);
            }
        }
    }

    private boolean forgetIfEmpty(ChunkPage page) {
        BooleanSupplier empty = () -> heap.occupants(page, 0).isEmpty();
        return empty.getAsBoolean() && forget(page, empty, 0);
    }

    /** Returns why the bytes of a page are gone for good, or null if they are not. Other failures are thrown. */
    private @Nullable TierMemException lossOf(PageRange part) {
        try {
            if (heap.source.pages().knownIntact(part)) {
                return null;
            }
        } catch (TierMemException e) {
            var _ = asLoss(e); // That GPU is lost, but another may have the page.
        }
        try {
            heap.source.use(part, Long.MAX_VALUE, _ -> {});
            return null;
        } catch (TierMemException e) {
            return asLoss(e);
        }
    }

    private static TierMemException asLoss(TierMemException failure) {
        if (failure.reason() != Reason.DAMAGED && failure.reason() != Reason.UNAVAILABLE) {
            throw failure;
        }
        return failure;
    }

    /** Forgets a lost page, unless another thread may have done so since the loss was seen. */
    private boolean giveUp(ChunkPage page, TierMemException loss, long timesBefore) {
        return forget(
                page,
                () -> page.chunk().timesForgotten.get() == timesBefore
                        && heap.occupants(page, Long.MAX_VALUE).stream().allMatch(buffer -> buffer.lose(loss)),
                PATIENCE_NANOS);
    }

    private boolean forget(ChunkPage page, BooleanSupplier unused, long waitNanos) {
        BooleanSupplier counted = () -> {
            boolean yes = unused.getAsBoolean();
            page.chunk().timesForgotten.addAndGet(yes ? 1 : 0);
            return yes;
        };
        return heap.source.pages().forget(page.start(), counted, waitNanos);
    }
}

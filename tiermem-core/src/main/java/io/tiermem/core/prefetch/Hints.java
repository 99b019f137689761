package io.tiermem.core.prefetch;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.Residency;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Ranges that users expect to lease soon. Hinted pages take any free frames, but evict for no more than a quarter of
 * the tier; a longer hint goes on as its pages are used, and so acts as read-ahead. Hints that go unused expire.
 * A hint to overwrite reads nothing: it only gets frames ready on the host for pages that were never written.
 */
final class Hints {
    private static final int MAX_QUEUED = 4096;
    private static final long LIFETIME = TimeUnit.SECONDS.toNanos(5);

    private final Platform platform;
    private final Pager pager;
    private final Residency residency;
    private final Queue<PageRange> queue = new ConcurrentLinkedQueue<>();
    private final AtomicInteger queued = new AtomicInteger();
    /** The pages fetched and not yet used, with when, oldest first. */
    private final Map<Page, Long> unused = new LinkedHashMap<>();

    /** How many pages of the first queued range are done. */
    private long done;

    private long lastUse;

    Hints(Platform platform, Pager pager, Residency residency) {
        this.platform = platform;
        this.pager = pager;
        this.residency = residency;
    }

    /** Queues a range, or drops it if too many are waiting. It needs no lock. */
    void add(PageRange range) {
        if (queued.incrementAndGet() <= MAX_QUEUED) {
            queue.add(range);
        } else {
            queued.decrementAndGet();
        }
    }

    void used(Page page) {
        if (page.hinted()) {
            lastUse = platform.nanoTime();
            forget(page);
        }
    }

    private void forget(Page page) {
        unused.remove(page);
        residency.noteHinted(page, false);
    }

    /** Gives up on pages that nobody came for, and on the rest of a range that nobody is reading. */
    void expire(long now) {
        while (!unused.isEmpty()) {
            Map.Entry<Page, Long> oldest = unused.entrySet().iterator().next();
            Page page = oldest.getKey();
            if (page.region.usable() && now - oldest.getValue() < LIFETIME) {
                return;
            }
            PageRange current = queue.peek();
            if (done > 0 && current != null && current.region.equals(page.region) && now - lastUse >= LIFETIME) {
                nextRange();
            }
            forget(page);
        }
    }

    /** Goes on until it has started one fetch, and returns whether it did. */
    boolean advance() {
        for (PageRange range = queue.peek(); range != null; range = queue.peek()) {
            boolean overwrite = range.access == Access.OVERWRITE;
            if (!range.region.usable()
                    || (overwrite && pager.side != Page.HOST)
                    || range.firstPage + done == range.endPage) {
                nextRange();
                continue;
            }
            Page page = range.page(pager.side, range.firstPage + done);
            if (overwrite && !(page.absent() && page.neverWritten())) {
                done++;
                continue;
            } else if (pager.mustLeaveFirst(page)) {
                return false;
            } else if (page.hinted() || !pager.canPrefetch(page)) {
                done++;
                continue;
            }
            boolean room = pager.placement.hasFreeFrame(page.region.account)
                    || unused.size() <= page.region.account.limit(pager.placement.ledgers) / 4;
            if (!room || !pager.prefetch(page)) {
                return false;
            }
            done++;
            residency.noteHinted(page, true);
            unused.put(page, platform.nanoTime());
            return true;
        }
        return false;
    }

    private void nextRange() {
        queue.remove();
        queued.decrementAndGet();
        done = 0;
    }
}

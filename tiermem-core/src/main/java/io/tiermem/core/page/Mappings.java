package io.tiermem.core.page;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.sync.Monitor;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Counts the kernel mappings that regions take, since the JVM dies when the process runs out of them. Neighbouring
 * pages share a mapping if both are vacant, or if their frames are neighbours too.
 */
final class Mappings {
    /** A file's own mapping, and the padding on either side that aligns it. Vacant writable memory is all one. */
    private static final int PER_FILE = 3;
    /** Each job in flight can split a mapping in three. */
    private static final int IN_FLIGHT = 4 * Platform.QUEUE_DEPTH;
    /** The value of {@code vm.max_map_count} in the distributions that raise it. */
    private static final long USUAL_RAISED_LIMIT = 1 << 20;

    private final long limit;
    private long count;
    private boolean warned;

    Mappings(long limit) {
        this.limit = limit - IN_FLIGHT;
    }

    boolean full() {
        return count >= limit;
    }

    /** Returns whether it is time to evict pages just to save mappings. */
    boolean scarce() {
        return count >= limit - limit / 16;
    }

    /** Counts the mappings of a new region, or with -1 those of a region that is gone. */
    void book(RegionState region, int sign) {
        count += (long) sign * (region.writable() ? 1 : PER_FILE);
    }

    /** Books a page's frame as installed or as gone. It must have the frame at the time. */
    void book(Page page, boolean installed) {
        if (page.onHost()) {
            count += installed ? cost(page) : -cost(page);
            if (!warned && scarce()) {
                warned = true;
                Monitor.afterUnlock(this::warn);
            }
        }
    }

    private void warn() {
        LoggerFactory.getLogger("io.tiermem")
                .warn(
                        "Scattered pages take nearly all of the {} mappings that this process can spare, so pages are"
                                + " evicted even if the budget has room; raise the limit, as with sysctl -w"
                                + " vm.max_map_count={}, and start the runtime again",
                        limit,
                        Math.max(USUAL_RAISED_LIMIT, 4 * limit));
    }

    /** Returns how many more mappings there are with a page's frame installed than without: from -2 to 2. */
    static int cost(Page page) {
        PageTable table = page.region.table(Page.HOST);
        return cost(page, table.find(page.index - 1), -1) + cost(page, table.find(page.index + 1), 1);
    }

    private static int cost(Page page, @Nullable Page neighbour, int distance) {
        if (neighbour == null || !neighbour.installed()) {
            return 1;
        }
        return page.ledger().equals(neighbour.ledger) && neighbour.frame == page.frame + distance ? -1 : 0;
    }
}

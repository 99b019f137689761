package io.tiermem.core.page;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Content.Home;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.sync.Monitor;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What an allocator may learn of, and do to, a page that several of its buffers share. Each method concerns the first
 * page of the range that it is given. Call it without the lock.
 */
public final class SharedPages {
    private final Platform platform;
    private final Monitor monitor;
    private final Residency residency;
    private final Pagers pagers;

    public SharedPages(Platform platform, Monitor monitor, Residency residency, Pagers pagers) {
        this.platform = platform;
        this.monitor = monitor;
        this.residency = residency;
        this.pagers = pagers;
    }

    public boolean anyDevice() {
        return pagers.all().size() > 1;
    }

    /** Returns whether a page has been used and is not in the host's memory. It takes no lock, so it may be behind. */
    public static boolean away(RegionState region, long index) {
        Page page = region.table(Page.HOST).find(index);
        return page != null && (!page.readable() || page.blank);
    }

    /** Returns whether a page is in the host's memory and under a lease there. It takes no lock either. */
    public static boolean leased(RegionState region, long index) {
        Page page = region.table(Page.HOST).find(index);
        return page != null && page.pinned();
    }

    /**
     * Returns true if a page's bytes are known to be safe without reading them: they are zeros, or the GPU that has them
     * still answers. The test is to clear the range there, so it must hold nothing of value.
     *
     * @throws io.tiermem.api.TierMemException if that GPU fails
     */
    public boolean knownIntact(PageRange part) {
        if (monitor.read(() -> content(part).home == Home.ZEROS)) {
            return true;
        }
        for (Page copy : monitor.get(() -> pinOnWriter(part))) {
            try {
                part.region.onDevice(copy.side).clear(copy.index, part.offset - copy.offset(), part.byteSize());
                return true;
            } finally {
                copy.unpin(false);
                monitor.requestStep();
            }
        }
        return false;
    }

    /** Pins and returns the copy on the GPU that wrote a page, or nothing if the page does not depend on one. */
    private static List<Page> pinOnWriter(PageRange part) {
        Content content = content(part);
        Page copy = content.copies[content.writer];
        if (content.home != Home.STALE || copy == null || copy.onHost() || copy.state != State.PRESENT || copy.blank) {
            return List.of();
        }
        copy.pin(false);
        return List.of(copy);
    }

    /**
     * Gives up a page's bytes, so that it is neither written nor read back, and is the first to be evicted. Until its
     * next write, what was zero stays zero and the rest holds anything.
     *
     * @param unused is asked last, under the lock, at a moment when no lease has the page or can get it
     * @param waitNanos how long to wait for such a moment and a yes
     * @return whether the bytes were given up
     */
    public boolean forget(PageRange part, BooleanSupplier unused, long waitNanos) {
        BooleanSupplier attempt = () -> tryForget(part, unused);
        return waitNanos == 0
                ? monitor.get(attempt::getAsBoolean)
                : monitor.await(platform.newSignal(), attempt, waitNanos);
    }

    private boolean tryForget(PageRange part, BooleanSupplier unused) {
        Content content = content(part);
        @Nullable Page[] bySide = content.copies;
        List<Page> copies = Arrays.stream(bySide).filter(Objects::nonNull).toList();
        if (!part.region.usable() || !Coherence.atRest(content)) {
            return false;
        }
        boolean forgotten = copies.stream().allMatch(Page::tryShut) && unused.getAsBoolean();
        if (forgotten) {
            content.home = Home.ZEROS;
        }
        copies.forEach(copy -> residency.noteSpent(copy, copy.spent || forgotten));
        return forgotten;
    }

    private static Content content(PageRange part) {
        return part.page(Page.HOST, part.firstPage).content;
    }
}

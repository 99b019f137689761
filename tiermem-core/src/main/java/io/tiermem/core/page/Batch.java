package io.tiermem.core.page;

import io.tiermem.core.page.Page.State;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Pages that one lease or prefetch asked for together. They share copies to and from a device, and may become a {@link
 * Run}. It is only an intention: if some of them are called off, the others arrive as single pages.
 */
final class Batch {
    /** The most pages in one copy. A copy holds a transfer slot, which a small lease may be waiting for. */
    static final int MOST_IN_COPY = 8;

    private final List<Page> pages;
    private final boolean forRun;

    private Batch(List<Page> pages, boolean forRun) {
        this.pages = pages;
        this.forRun = forRun;
    }

    /**
     * Puts each of some pages in a batch. Adjacent pages are meant for a run if a plan has put them in one, or if they
     * lie in one large range. The pages of a discardable region are used and given up one by one, so they stay single.
     */
    static void form(List<Page> pages, List<PageRange> ranges, int mostInRun) {
        List<PageRange> large = ranges.stream()
                .filter(range -> mostInRun > 1 && !range.region.discardable())
                .filter(range -> range.endPage - range.firstPage >= Run.LEAST_PAGES)
                .toList();
        List<Page> singles = new ArrayList<>();
        for (int start = 0, end; start < pages.size(); start = end) {
            Object whole = wholeOf(pages.get(start), large);
            end = start + 1;
            while (whole != null
                    && end < Math.min(pages.size(), start + mostInRun)
                    && pages.get(end).follows(pages.get(end - 1))
                    && whole.equals(wholeOf(pages.get(end), large))) {
                end++;
            }
            if (end - start >= Run.LEAST_PAGES) {
                add(pages.subList(start, end), true);
            } else {
                singles.addAll(pages.subList(start, end));
            }
        }
        for (int start = 0; start < singles.size(); start += MOST_IN_COPY) {
            add(singles.subList(start, Math.min(singles.size(), start + MOST_IN_COPY)), false);
        }
    }

    /** Returns the planned run or else the large range that a page is part of, if any. */
    private static @Nullable Object wholeOf(Page page, List<PageRange> large) {
        return page.plannedRun != null
                ? page.plannedRun
                : large.stream().filter(range -> range.covers(page)).findFirst().orElse(null);
    }

    private static void add(List<Page> pages, boolean forRun) {
        var batch = new Batch(List.copyOf(pages), forRun);
        pages.forEach(page -> page.batch = batch);
    }

    /** Returns whether it is meant for a run, and some of its pages still wait for victims to leave. */
    boolean awaitsFrames() {
        return forRun && pages.stream().anyMatch(page -> equals(page.batch) && page.state == State.WAITING);
    }

    /** Returns the run to map for it now, if any. */
    @Nullable
    Run runToMap() {
        return forRun && pages.stream().allMatch(page -> queued(page) && !page.mapped) ? new Run(pages) : null;
    }

    /** Returns a page that can be filled, and those that share its copy between the host and a device. */
    List<Page> copiedWith(Page page, int most) {
        Page source = source(page);
        if (source == null || source.onHost() == page.onHost()) {
            return List.of(page);
        }
        Stream<Page> others = pages.stream()
                .filter(other -> !other.equals(page) && queued(other))
                .filter(other ->
                        other.region.equals(page.region) && page.ledger().equals(other.ledger))
                .filter(other -> {
                    Page from = source(other);
                    return from != null && source.ledger().equals(from.ledger);
                });
        return Stream.concat(Stream.of(page), others)
                .limit(most)
                .sorted(Comparator.comparingLong(each -> each.index))
                .toList();
    }

    /** Returns the copy from which to fill a page, or null for its home. */
    static @Nullable Page source(Page page) {
        return Coherence.source(
                page, other -> page.onHost() || DeviceJobs.store(page).reaches(DeviceJobs.store(other)));
    }

    private boolean queued(Page page) {
        return equals(page.batch) && page.state == State.QUEUED;
    }
}

package io.tiermem.core.page;

import io.tiermem.core.policy.Heat;
import io.tiermem.core.policy.Shelf;
import java.util.List;
import java.util.Objects;

/**
 * Adjacent pages on a device that share one handle of memory. Mapping a handle takes longer than copying a page,
 * whatever its size, so large ranges move in runs.
 *
 * <p>Each page of a run counts as a frame and has its own pins and its own coherence. The pages only get their memory
 * together, and give it up together: a pin on one keeps them all.
 */
public final class Run {
    /** The fewest pages that share a handle: 32 MiB. */
    public static final int LEAST_PAGES = 16;

    /** 128 MiB. */
    private static final int MOST_PAGES = 64;

    /** A tenant's limit holds at least this many runs, so that a pin on one keeps little of it. */
    private static final int LEAST_RUNS_IN_LIMIT = 32;

    final List<Page> pages;

    /** Makes a run of adjacent pages, in the order of their addresses. */
    public Run(List<Page> pages) {
        this.pages = pages;
    }

    /** Returns the most pages in a run of a tenant, which is 1 where there are no runs. */
    public static int mostPages(Account account, Placement placement) {
        long share = account.limit(placement.ledgers) / LEAST_RUNS_IN_LIMIT;
        return placement.side() == Page.HOST || share < LEAST_PAGES
                ? 1
                : (int) Math.min(MOST_PAGES, Long.highestOneBit(share));
    }

    /** Asks that its pages arrive together, and in a run with no others. */
    public void plan() {
        pages.forEach(page -> page.plannedRun = this);
    }

    /** Takes that back, except where another plan has asked since. */
    public void unplan() {
        pages.stream().filter(page -> equals(page.plannedRun)).forEach(page -> page.plannedRun = null);
    }

    /** Returns whether all of it could leave now. */
    boolean canLeave() {
        return pages.stream()
                .allMatch(page ->
                        page.state == Page.State.PRESENT && !page.pinned() && !page.reserved() && !page.dirty());
    }

    /**
     * Returns whether no page of it is wanted more than a victim. Pages that a plan would put in another run do not
     * count, so that a run which is older than the plan soon makes way for the plan's own.
     */
    boolean followsVictim(Page victim, Heat heat) {
        Shelf shelf = Objects.requireNonNull(victim.shelf());
        for (Page page : pages) {
            Shelf own = page.shelf();
            boolean wanted = own == null
                    || own.compareTo(shelf) > 0
                    || (own == Shelf.MAIN && shelf == Shelf.MAIN && heat.of(page) > heat.of(victim));
            if (wanted && Objects.equals(page.plannedRun, victim.plannedRun)) {
                return false;
            }
        }
        return canLeave();
    }
}

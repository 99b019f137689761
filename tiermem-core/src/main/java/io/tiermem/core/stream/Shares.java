package io.tiermem.core.stream;

import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.prefetch.Loop;
import io.tiermem.core.prefetch.Scheduler;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A stream's place among the plans of its device and of the host. The device's scheduler keeps the start of the stage
 * mapped, as far as the stream's share of the frames goes, and the layout follows that share.
 */
final class Shares {
    /** A new layout copies nearly everything again, which the share divided by this is not worth. */
    private static final int SLACK = 64;

    private final Streams runtime;
    private final Account account;
    private final List<List<Extent>> steps;
    private final long pageSize;
    private final long allPages;
    private final long largestStepPages;
    private final Loop stagePages;

    /** Prefetches the ranges of writable memory, as any plan does. */
    private final @Nullable Loop writable;

    private @Nullable Loop onHost;
    private long laidOutPages = -1;
    private boolean shrank;

    Shares(Streams runtime, Account account, Stage stage, List<List<Extent>> steps, List<List<PageRange>> others) {
        this.runtime = runtime;
        this.account = account;
        this.steps = steps;
        pageSize = runtime.platform().pageSize();
        allPages = stage.region.pageCount();
        largestStepPages = steps.stream()
                .mapToLong(step -> Layout.pagesFor(step, pageSize))
                .max()
                .orElseThrow();
        // A loop keeps the end of each step, so the pages are listed backwards.
        List<List<PageRange>> pages = new ArrayList<>(Collections.nCopies(steps.size(), List.of()));
        pages.set(
                0,
                LongStream.range(0, allPages)
                        .mapToObj(page -> stage.range(page * pageSize, pageSize))
                        .toList()
                        .reversed());
        stagePages = runtime.device().keep(account, pages);
        stagePages.needs(largestStepPages
                + others.stream().mapToLong(PageRange::countPages).max().orElse(0));
        writable = others.stream().allMatch(List::isEmpty)
                ? null
                : runtime.device().add(account, others);
    }

    /** Returns a new layout if the stream's share has changed. However small that is, a step may take what it needs. */
    @Nullable
    Layout layOut() {
        long pages = Math.max(stagePages.frames(), largestStepPages);
        boolean worthGrowing = pages - laidOutPages > pages / SLACK || pages == allPages;
        if (pages == laidOutPages || (pages > laidOutPages && !worthGrowing)) {
            return null;
        }
        // A share that keeps shrinking, as beside a growing KV cache, is met with pages in hand.
        long inHand = pages < laidOutPages && shrank ? pages / SLACK : 0;
        shrank = pages < laidOutPages;
        laidOutPages = Math.max(pages - inHand, largestStepPages);
        var layout = new Layout(steps, laidOutPages * pageSize, pageSize);
        remove(runtime.host(), onHost);
        List<List<PageRange>> streamed = IntStream.range(0, steps.size())
                .mapToObj(step ->
                        layout.streamed(step).stream().map(Extent::range).toList())
                .toList();
        onHost = streamed.stream().allMatch(List::isEmpty)
                ? null
                : runtime.host().keep(account, streamed);
        return layout;
    }

    /** Notes that the engine takes a step, and returns what to run when its lease closes or fails. */
    Runnable take(int step) {
        Runnable ofWritable = take(runtime.device(), writable, step);
        Runnable ofStage = take(runtime.device(), stagePages, step);
        take(runtime.host(), onHost, step).run();
        return () -> {
            ofWritable.run();
            ofStage.run();
        };
    }

    private static Runnable take(Scheduler scheduler, @Nullable Loop loop, int step) {
        return loop == null ? () -> {} : scheduler.take(loop, step, List.of());
    }

    void close() {
        remove(runtime.device(), stagePages);
        remove(runtime.device(), writable);
        remove(runtime.host(), onHost);
    }

    private static void remove(Scheduler scheduler, @Nullable Loop loop) {
        if (loop != null) {
            scheduler.remove(loop);
        }
    }
}

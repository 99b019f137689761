package io.tiermem.core.prefetch;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.Residency;
import io.tiermem.core.page.Run;
import io.tiermem.core.policy.LoopLayout;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The prefetcher of one plan. A cursor runs ahead of the engine through the loop's pages, at most one pass ahead and
 * only while the window has room. Steps are counted on through the passes, so that "ahead" needs no wrapping.
 */
public final class Loop {
    private record Expected(long step, Page page) {}

    final Account account;
    private final Residency residency;
    /** Whether it only keeps pages and streams none, as the host does for a device's plan. */
    final boolean keepOnly;

    private final List<Map<Page, Access>> stepPages;

    private final List<Page> pages = new ArrayList<>();
    private final int[][] steps;
    private final Deque<Expected> ahead = new ArrayDeque<>();
    /** Streamed pages under open leases. A lease closes without the lock. */
    private final AtomicInteger held = new AtomicInteger();

    private final AtomicInteger openLeases = new AtomicInteger();

    private BitSet kept = new BitSet();
    private List<Run> runs = List.of();
    private int window;

    /** The most pages that one of its leases needs. KV sequences leave room for that. */
    long largestStep;

    private int frames;

    /** The step that the engine should take next. */
    private long next;

    private long cursorStep;
    private int cursorPage;

    /** For a plan on a device, the loop on the host that keeps as many as it can of the pages that stream. */
    @Nullable
    Loop backing;

    // The Scheduler keeps these, to tell whether the plan still runs.
    boolean running;
    long lastUsed;
    long longestGap;
    double passesMissed;

    /** Makes the prefetcher for steps of distinct pages. */
    Loop(Account account, Residency residency, List<Map<Page, Access>> stepPages, boolean keepOnly) {
        this.keepOnly = keepOnly;
        this.stepPages = stepPages;
        largestStep =
                keepOnly ? 0 : stepPages.stream().mapToInt(Map::size).max().orElse(0);
        this.account = account;
        this.residency = residency;
        Map<Page, Integer> numbers = new HashMap<>();
        steps = new int[stepPages.size()][];
        for (int step = 0; step < steps.length; step++) {

            steps[step] = stepPages.get(step).keySet().stream()
                    .mapToInt(page -> numbers.computeIfAbsent(page, _ -> {
                        pages.add(page);
                        return pages.size() - 1;
                    }))
                    .toArray();
        }
    }

    int size() {
        return pages.size();
    }

    /** Returns how many frames it has been given. Needs the lock. */
    public int frames() {
        return frames;
    }

    int steps() {
        return steps.length;
    }

    /** Says how many pages one lease may need of a loop that only keeps pages, whose steps do not tell. */
    public void needs(long pages) {
        largestStep = pages;
    }

    boolean leased() {
        return openLeases.get() > 0;
    }

    /** Lays the loop out for a number of frames, and returns whether that changed it. With none, it stops. */
    boolean resize(int newFrames, int mostInRun) {
        // A change that the window can absorb is not worth a new layout.
        if (newFrames == frames
                || (newFrames > 0 && newFrames < pages.size() && Math.abs(newFrames - frames) <= window / 16)) {
            return false;
        }
        frames = newFrames;
        var nowKept = new BitSet();
        window = 0;
        runs.forEach(Run::unplan);
        runs = List.of();
        if (frames > 0) {
            RunLayout planned = keepOnly
                    ? new RunLayout(List.of(), LoopLayout.withoutWindow(steps, pages.size(), frames))
                    : RunLayout.of(pages, steps, frames, mostInRun);
            runs = planned.runs();
            runs.forEach(Run::plan);
            LoopLayout layout = planned.inPages();
            nowKept.set(0, pages.size());
            nowKept.andNot(layout.streamed());
            window = layout.window();
        }
        rewind(next);
        for (int number = 0; number < pages.size(); number++) {
            residency.noteLayout(pages.get(number), kept.get(number), nowKept.get(number), frames > 0);
        }
        kept = nowKept;
        return true;
    }

    /** Returns, for each step, the host's copies of the pages that it streams and only reads. */
    List<Map<Page, Access>> streamedReadsOnHost() {
        List<Map<Page, Access>> onHost = new ArrayList<>();
        for (int step = 0; step < steps.length; step++) {
            Map<Page, Access> reads = new LinkedHashMap<>();
            for (int number : steps[step]) {
                Page page = pages.get(number);
                if (frames > 0 && !kept.get(number) && stepPages.get(step).get(page) == Access.READ) {
                    reads.put(page.hostCopy(), Access.READ);
                }
            }
            onHost.add(reads);
        }
        return onHost;
    }

    /** Notes that the engine takes a step, and returns what to run when its lease closes or fails. */
    Runnable take(int step) {
        long taken = next + Math.floorMod(step - next, steps.length);
        next = taken + 1;
        int streamed = 0;
        for (int number : steps[step]) {
            if (!kept.get(number)) {
                streamed++;
                residency.noteSpent(pages.get(number), true);
            }
        }
        if (cursorStep <= taken) {
            rewind(next);
        }
        while (!ahead.isEmpty() && ahead.element().step <= taken) {
            residency.noteStepPassed(ahead.remove().page);
        }
        int count = streamed;
        held.addAndGet(count);
        openLeases.incrementAndGet();
        return () -> {
            held.addAndGet(-count);
            openLeases.decrementAndGet();
        };
    }

    private void rewind(long step) {
        while (!ahead.isEmpty()) {
            residency.noteStepPassed(ahead.remove().page);
        }
        cursorStep = step;
        cursorPage = 0;
    }

    /** Moves the cursor on until it has started one fetch, and returns whether it did. */
    boolean advance(Pager pager) {
        while (frames > 0 && cursorStep < next + steps.length) {
            int number = (int) (cursorStep % steps.length);
            int[] step = steps[number];
            if (cursorPage == step.length) {
                cursorStep++;
                cursorPage = 0;
                continue;
            }
            Page page = pages.get(step[cursorPage]);
            boolean streams = !kept.get(step[cursorPage]);
            boolean wanted = page.region.usable()
                    && stepPages.get(number).get(page) != Access.OVERWRITE
                    && !(streams && keepOnly);
            if ((streams && !keepOnly && ahead.size() + held.get() >= window)
                    || (wanted && pager.mustLeaveFirst(page))) {
                return false;
            }
            // A page that another side is writing is left to demand.
            boolean fetch = wanted && pager.canPrefetch(page);
            if (fetch && !pager.prefetch(page)) {
                return false;
            }
            cursorPage++;
            if (streams && !keepOnly) {
                ahead.add(new Expected(cursorStep, page));
                residency.noteExpected(page);
            }
            if (fetch) {
                return true;
            }
        }
        return false;
    }
}

package io.tiermem.core.prefetch;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.page.FramesAhead;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.Placement;
import io.tiermem.core.page.Residency;
import io.tiermem.core.page.Run;
import io.tiermem.core.policy.FairShares;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Shares the frames among the running plans, and the background slots among plans and hints.
 *
 * <p>A plan runs from its first step until it rests, and a resting plan's pages compete like any others. Running plans
 * split the frames evenly within their tenants' quotas, and one that needs less leaves the rest to the others. A frame
 * saves a plan one read in a pass, so pages outside the plans get frames when they would save more: when they miss
 * twice in one pass.
 */
public final class Scheduler {
    private static final long MIN_REST = TimeUnit.SECONDS.toNanos(1);
    private static final int PASSES_TO_REST = 2;

    private final Platform platform;
    private final Placement placement;
    private final Monitor monitor;
    private final Pager pager;
    private final Residency residency;
    private final Accounts accounts;

    /** For a device, the host's scheduler. */
    private final @Nullable Scheduler host;

    private final Hints hints;
    private final List<Loop> loops = new ArrayList<>();

    /** Frames left to hot pages outside the plans. */
    private int outside;

    private int repeatedMisses;
    private int passStart;
    private int turn;

    public Scheduler(
            Platform platform,
            Monitor monitor,
            Pager pager,
            Residency residency,
            Accounts accounts,
            @Nullable Scheduler host) {
        this.platform = platform;
        this.monitor = monitor;
        this.pager = pager;
        this.residency = residency;
        this.accounts = accounts;
        this.host = host;
        placement = pager.placement;
        hints = new Hints(platform, pager, residency);
    }

    /** Adds a plan. It starts to prefetch at once if that takes frames from no other. */
    public Loop add(Account account, List<List<PageRange>> steps) {
        return add(account, steps, false);
    }

    /** Adds a plan that keeps as many pages as it has frames for, from the end of each step, and streams none. */
    public Loop keep(Account account, List<List<PageRange>> steps) {
        return add(account, steps, true);
    }

    private Loop add(Account account, List<List<PageRange>> steps, boolean keepOnly) {
        monitor.assertHeld();
        List<Map<Page, Access>> pages =
                steps.stream().map(step -> PageRange.pages(pager.side, step)).toList();
        var loop = new Loop(account, residency, pages, keepOnly);
        add(loop);
        return loop;
    }

    private void add(Loop loop) {
        boolean alone = loops.stream().noneMatch(other -> other.running);
        loops.add(loop);
        if (alone) {
            loop.lastUsed = platform.nanoTime();
            loop.running = true;
            share();
        }
    }

    public void remove(Loop loop) {
        monitor.assertHeld();
        loops.remove(loop);
        resize(loop, 0);
        share();
    }

    /**
     * A plan on a device has a second loop on the host. The pages that it cannot keep come straight from their home.
     */
    private void resize(Loop loop, int frames) {
        if (!loop.resize(frames, Run.mostPages(loop.account, placement)) || host == null || loop.keepOnly) {
            return;
        }
        if (loop.backing != null) {
            host.remove(loop.backing);
            loop.backing = null;
        }
        List<Map<Page, Access>> onHost = loop.streamedReadsOnHost();
        if (!onHost.stream().allMatch(Map::isEmpty)) {
            loop.backing = new Loop(loop.account, residency, onHost, true);
            host.add(loop.backing);
        }
    }

    /** Returns the pages of the largest step in a tenant's plans. */
    public long largestStep(Account account) {
        return loops.stream()
                .filter(loop -> loop.account.equals(account))
                .mapToLong(loop -> loop.largestStep)
                .max()
                .orElse(0);
    }

    /** Queues a hint. It needs no lock. */
    public void hint(PageRange range) {
        hints.add(range);
    }

    /** Notes that a plan takes a step, and returns what to run when its lease closes or fails. */
    public Runnable take(Loop loop, int step, Collection<Page> pages) {
        monitor.assertHeld();
        long now = platform.nanoTime();
        boolean changed = !loop.running;
        if (loop.running) {
            loop.longestGap = Math.max(now - loop.lastUsed, loop.longestGap - loop.longestGap / (4L * loop.steps()));
        }
        loop.running = true;
        loop.lastUsed = now;
        for (Loop other : loops) {
            other.passesMissed += 1.0 / loop.steps();
        }
        loop.passesMissed = 0;
        if (step == 0) {
            endPass();
        }
        if (changed || step == 0) {
            share();
        }
        pages.forEach(hints::used);
        Runnable onClose = loop.take(step);
        if (host != null && loop.backing != null) {
            host.take(loop.backing, step, List.of()).run();
        }
        return onClose;
    }

    private void endPass() {
        outside = repeatedMisses > 0
                ? Math.min(placement.capacity() / 2, outside + repeatedMisses)
                : outside - Math.ceilDiv(outside, 16);
        repeatedMisses = 0;
        passStart = placement.heat.now();
    }

    /** Notes a lease outside any plan that needed the lock. */
    public void touch(Collection<Page> pages) {
        for (Page page : pages) {
            if (page.absent() && placement.heat.touchedSince(page, passStart)) {
                repeatedMisses = Math.min(placement.capacity(), repeatedMisses + 1);
            }
            placement.heat.touch(page);
            residency.noteSpent(page, false);
            hints.used(page);
        }
        PageRange next = FramesAhead.after(pages, placement);
        if (next != null) {
            hints.add(next);
        }
    }

    /** Divides the frames among the running plans again. */
    public void share() {
        List<Loop> running = loops.stream().filter(loop -> loop.running).toList();
        if (running.isEmpty()) {
            return;
        }
        long[] least = new long[running.size()];
        long[] most = new long[running.size()];
        long held = 0;
        for (Account account : accounts) {
            long plans = running.stream()
                    .filter(loop -> loop.account.equals(account))
                    .count();
            long own = placement.heldOutsidePlans(account);
            long guaranteed = account.guaranteed(placement.ledgers);
            long used = account.used(placement.ledgers);
            held += plans > 0 ? own : Math.max(own, Math.min(used, guaranteed));
            for (int i = 0; i < running.size(); i++) {
                if (running.get(i).account.equals(account)) {
                    most[i] = Math.clamp(
                            (account.limit(placement.ledgers) - own) / plans,
                            0,
                            running.get(i).size());
                    least[i] = Math.clamp((guaranteed - own) / plans, 0, most[i]);
                }
            }
        }
        long[] frames = FairShares.divide(placement.capacity() - Math.max(outside, held), least, most);
        for (int i = 0; i < running.size(); i++) {
            resize(running.get(i), (int) Math.max(1, frames[i]));
        }
    }

    /** Closes the plans of a tenant that has closed. */
    public void removeAll(Account account) {
        loops.stream().filter(loop -> loop.account.equals(account)).toList().forEach(this::remove);
    }

    /** Lets go of what unused plans and hints hold. */
    public void expire() {
        long now = platform.nanoTime();
        hints.expire(now);
        for (Loop loop : loops) {
            if (loop.running && !loop.leased() && rests(loop, now)) {
                loop.running = false;
                resize(loop, 0);
                share();
            }
        }
    }

    /**
     * Returns whether a plan counts as idle: other plans have made over two passes since its last step, or other leases have
     * missed while it stood still.
     */
    private boolean rests(Loop loop, long now) {
        return loop.passesMissed > PASSES_TO_REST
                || (repeatedMisses > 0 && now - loop.lastUsed > Math.max(MIN_REST, 4 * loop.longestGap));
    }

    /** Starts fetches, taking turns among the plans and the hints, until none can go on. */
    public void prefetch() {
        int sources = loops.size() + 1;
        int start = turn;
        for (int stuck = 0, source = start % sources; stuck < sources; source = (source + 1) % sources) {
            if (source == loops.size() ? hints.advance() : loops.get(source).advance(pager)) {
                stuck = 0;
                turn = source + 1;
            } else {
                stuck++;
            }
        }
    }
}

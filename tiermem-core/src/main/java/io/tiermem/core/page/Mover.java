package io.tiermem.core.page;

import static io.tiermem.core.transfer.Urgency.BACKGROUND;
import static io.tiermem.core.transfer.Urgency.DEMAND;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.events.Events;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.page.PageJobs.Job;
import io.tiermem.core.page.PageJobs.NoMemory;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the transfers that {@link Placement} has decided on.
 *
 * <p>Background work is not queued ahead of time: its sources ask for {@link #hasRoom} and add one page or run at a time,
 * so there is never a backlog to reorder. A job keeps its frame until it ends, whoever has stopped waiting for it.
 *
 * <p>A {@link Run} is mapped by a job of its own, while earlier copies go on. Its pages then queue again to be filled.
 */
final class Mover {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");

    /** Hears how transfers end. */
    interface Listener {
        /** A transfer of a page has ended, well or not. */
        void moved(Page page);

        /** A page could not be brought in. If the fault was not with its own bytes, another try may work. */
        void notLoaded(Page page, TierMemException why, boolean mayRetry);

        /** A page's region has failed for good. */
        void broken(Page page, TierMemException why);
    }

    private final Platform platform;
    private final Placement placement;
    private final Residency residency;
    private final PageJobs jobs;
    private final Listener listener;
    private final TransferQueue<Page> queue;
    private long failures;
    private @Nullable TierMemException lastFailure;

    Mover(Platform platform, Monitor monitor, Placement placement, Scratch scratch, Listener listener) {
        this.platform = platform;
        queue = new TransferQueue<>(monitor, Platform.QUEUE_DEPTH, platform::finish);
        this.placement = placement;
        this.listener = listener;
        residency = placement.residency;
        jobs = new PageJobs(platform, scratch);
    }

    /** Starts to bring in the absent and the refillable pages of a lease, or returns false if they do not fit now. */
    boolean demand(Request request, List<Page> absent, List<Page> stale) {
        return enqueue(
                DEMAND, placement.reserve(absent, request::access, Placement.ANY), absent, stale, request.ranges);
    }

    /** Returns whether pages must be evicted to save kernel mappings. Only the host's pages use any. */
    private boolean shedding() {
        return placement.side() == Page.HOST && residency.mappings.scarce();
    }

    static boolean canPrefetch(Page page) {
        return (page.absent() || page.refillable()) && Coherence.tryJoin(page, false);
    }

    /** Starts to bring in a page and its planned run in the background, or returns false if that cannot be done now. */
    boolean prefetch(Page page) {
        if (!hasRoom() || shedding() || !canPrefetch(page)) {
            return false;
        }
        List<Page> absent = new ArrayList<>();
        List<Page> stale = new ArrayList<>();
        for (Page each : page.plannedRun == null ? List.of(page) : page.plannedRun.pages) {
            if (canPrefetch(each)) {
                (each.absent() ? absent : stale).add(each);
            }
        }
        stale.forEach(each -> each.pin(false)); // None of them may be chosen as a victim.
        List<Page> first = placement.reserve(absent, _ -> Access.READ, Placement.UNWANTED);
        stale.forEach(each -> each.unpin(false));
        return enqueue(BACKGROUND, first, absent, stale, List.of());
    }

    /** Evicts a run that can leave, unless a lease has just pinned a page of it. */
    void discard(Run run) {
        if (placement.evict(run)) {
            queue.add(DEMAND, List.of(run.pages.getFirst()));
        }
    }

    /**
     * Evicts a page of the host whose frame holds no valid bytes, so that it can be fetched anew. Returns false if the
     * page is moving, or pinned by an overwrite that is about to fill it.
     */
    boolean discard(Page page) {
        boolean abandoned = page.onHost() && page.state == State.PRESENT && page.tryShut();
        if (abandoned) {
            residency.depart(page, null, null);
            queue.add(DEMAND, List.of(page));
        }
        return abandoned;
    }

    /** Returns whether background work may start. */
    boolean hasRoom() {
        return queue.waiting(DEMAND) == 0 && hasSlot();
    }

    boolean hasSlot() {
        return queue.running(BACKGROUND) + queue.waiting(BACKGROUND) < Platform.QUEUE_DEPTH;
    }

    /** Queues the first moves that a reservation has returned, or returns false if it failed. */
    private boolean enqueue(
            Urgency urgency, @Nullable List<Page> first, List<Page> absent, List<Page> stale, List<PageRange> ranges) {
        if (first == null) {
            return false;
        }
        if (!absent.isEmpty()) {
            Batch.form(absent, ranges, Run.mostPages(absent.getFirst().region.account, placement));
        }
        stale.forEach(residency::refill);
        Batch.form(stale, List.of(), 1);
        queue.add(urgency, Stream.concat(stale.stream(), first.stream()).toList());
        return true;
    }

    /** Returns how many transfers have failed. */
    long failures() {
        return failures;
    }

    @Nullable
    TierMemException lastFailure() {
        return lastFailure;
    }

    /** Takes back the queued work for pages that no lease waits for any more. */
    void withdraw() {
        queue.items(DEMAND).forEach(this::withdraw);
        queue.items(BACKGROUND).stream()
                .filter(page -> !beneficiary(page).region.usable())
                .forEachOrdered(this::withdraw);
    }

    private void withdraw(Page page) {
        // A run goes on leaving, since its frames may be promised to several pages.
        boolean revocable = page.state != State.LEAVING || (page.nextOccupant != null && page.run == null);
        if (revocable && !beneficiary(page).pinned()) {
            queue.remove(page);
            placement.undo(page);
        }
    }

    private static Page beneficiary(Page page) {
        return page.nextOccupant == null ? page : page.nextOccupant;
    }

    /** Fills the free slots. */
    void dispatch() {
        dispatch(DEMAND);
        dispatch(BACKGROUND);
        while (shedding() && queue.hasSlot(BACKGROUND)) {
            // The victim is at the end of a run of pages, so that evicting it never splits a mapping.
            Page victim = placement.choose(
                    Placement.ANY, _ -> true, page -> Mappings.cost(page) >= 0 && placement.canGoHome(page));
            if (victim == null) {
                break;
            }
            residency.depart(victim, null, null);
            depart(victim);
        }
    }

    private void dispatch(Urgency urgency) {
        List<Page> notYet = new ArrayList<>();
        while (queue.canStart(urgency) && !(shedding() && residency.mappings.full())) {
            Page page = queue.take(urgency);
            if (page.state != State.QUEUED) {
                depart(urgency, page);
            } else if (!arrive(urgency, page)) {
                notYet.add(page);
            }
        }
        queue.add(urgency, notYet);
    }

    /** Starts the next job for a page that has a frame, or returns false if it has to wait. */
    private boolean arrive(Urgency urgency, Page page) {
        Batch batch = Objects.requireNonNull(page.batch);
        Run run = batch.runToMap();
        if (run != null) {
            map(urgency, run);
        } else if (batch.awaitsFrames() || !Coherence.canFill(page)) {
            return false;
        } else {
            load(urgency, batch.copiedWith(page, shedding() ? 1 : Batch.MOST_IN_COPY));
        }
        return true;
    }

    private void map(Urgency urgency, Run run) {
        TierLedger ledger = run.pages.getFirst().ledger();
        beginLoading(run.pages);
        submit(urgency, run.pages, DeviceJobs.map(run), failure -> {
            if (failure != null) {
                failLoading(run.pages, ledger, failure, false);
                return;
            }
            for (Page page : run.pages.reversed()) {
                page.run = run;
                residency.set(page, State.QUEUED);
                proceed(urgency, page);
            }
        });
    }

    /** Fills one page from its home, or some from their other copies. */
    private void load(Urgency urgency, List<Page> pages) {
        Page first = pages.getFirst();
        TierLedger ledger = first.ledger();
        List<Page> sources =
                pages.stream().map(Batch::source).filter(Objects::nonNull).toList();
        sources.forEach(source -> source.pin(false));
        // If the source is a device that turns out to be lost, another copy may do. This is decided now, because a
        // second load from the same source may mark it as failed before this one ends.
        boolean tryElsewhere = sources.stream().anyMatch(source -> !source.onHost() && !source.failedAsSource);
        beginLoading(pages);
        pages.forEach(_ -> placement.heat.tick(placement.capacity()));
        boolean demand = urgency == DEMAND;
        Job job = sources.isEmpty() ? jobs.fetch(first, demand) : DeviceJobs.copy(pages, sources, demand);
        submit(urgency, pages, job, failure -> {
            sources.forEach(source -> source.unpin(false));
            if (failure == null) {
                pages.forEach(page -> residency.set(page, State.PRESENT));
                return;
            }
            sources.forEach(source -> source.failedAsSource = true);
            if (sources.isEmpty() && failure.reason() == Reason.DAMAGED) {
                first.content.onScratch = first.content.onScratch.failedAt(first.content.onScratch.moved());
            }
            failLoading(pages, ledger, failure, tryElsewhere);
        });
    }

    private void beginLoading(List<Page> pages) {
        for (Page page : pages) {
            queue.remove(page);
            residency.set(page, State.LOADING);
        }
    }

    private void failLoading(List<Page> pages, TierLedger ledger, TierMemException failure, boolean tryElsewhere) {
        pages.forEach(page -> residency.abort(page, false));
        boolean mayRetry = exhausted(ledger, failure) || tryElsewhere;
        pages.forEach(page -> listener.notLoaded(page, failure, mayRetry));
    }

    /** Puts a page that has waited for its frame, or for its run's handle, at the front, if it is still wanted. */
    private void proceed(Urgency urgency, Page page) {
        if (page.pinned() || (urgency == BACKGROUND && page.region.usable())) {
            queue.addFirst(urgency, page);
        } else {
            residency.abort(page, true);
        }
    }

    /** Runs, in the background, a departure that has been booked. */
    void depart(Page page) {
        depart(BACKGROUND, page);
    }

    private void depart(Urgency urgency, Page page) {
        List<Page> pages = page.leavesWith();
        submit(urgency, pages, jobs.depart(page), failure -> {
            TierLedger target = page.target;
            List<Page> nextOccupants = pages.stream()
                    .map(each -> each.nextOccupant)
                    .filter(Objects::nonNull)
                    .toList();
            if (failure == null) {
                pages.forEach(residency::leave);
                nextOccupants.forEach(next -> proceed(urgency, next));
                return;
            }
            pages.forEach(residency::stay);
            pages.forEach(placement.heat::reprieve);
            if (target != null) {
                exhausted(target, failure);
            }
            nextOccupants.forEach(next -> listener.notLoaded(next, failure, true));
        });
    }

    /** Exchanges, in the background, the tiers of two pages whose gates are shut. */
    void exchange(Page hot, Page cold, Runnable ended) {
        int spare = residency.beginExchange(hot, cold);
        Job job = jobs.exchange(hot, cold, spare);
        Events.Span demotion = Events.migration(platform, cold.subject(), job.to(), job.from(), job.bytes(), false);
        submit(BACKGROUND, List.of(hot), job, failure -> {
            Monitor.afterUnlock(() -> demotion.end(failure));
            residency.endExchange(hot, cold, spare, failure == null);
            if (cold.region.failure != null) {
                listener.broken(cold, cold.region.failure);
            }
            ended.run();
        });
    }

    /** Writes home, in the background, a dirty page whose gates are shut. It stays, and is then the next to go. */
    void clean(Page page, Runnable ended) {
        residency.writes.spend(1);
        residency.set(page, State.CLEANING);
        int touched = placement.heat.lastTouch(page);
        submit(BACKGROUND, List.of(page), jobs.write(page, () -> {}), failure -> {
            residency.set(page, State.PRESENT);
            if (failure != null) {
                placement.heat.reprieve(page);
            } else if (placement.heat.lastTouch(page) == touched) {
                residency.cool(page);
            }
            ended.run();
        });
    }

    /** Shrinks a tier that has less memory than its budget, and returns whether that was the failure. */
    private static boolean exhausted(TierLedger ledger, TierMemException failure) {
        if (!(failure.getCause() instanceof NoMemory)) {
            return false;
        }
        int before = ledger.budget();
        ledger.exhausted();
        int after = ledger.budget();
        if (after < before) {
            Monitor.afterUnlock(() -> LOG.warn(
                    "The {} budget is cut from {} pages to {}. {}",
                    ledger.tier(),
                    before,
                    after,
                    failure.getMessage()));
        }
        return true;
    }

    private void submit(Urgency urgency, List<Page> pages, Job job, Consumer<@Nullable TierMemException> then) {
        Page page = pages.getFirst();
        boolean demand = urgency == DEMAND;
        Events.Span migration = Events.migration(platform, page.subject(), job.from(), job.to(), job.bytes(), demand);
        long bytes = pages.size() * platform.pageSize();
        Executor threads = work -> platform.submit(job.from(), job.to(), bytes, demand, work);
        queue.start(urgency, Transfer.blocking(threads, () -> runRecorded(page, job, migration), failure -> {
            job.ended().accept(failure == null);
            if (failure != null) {
                note(urgency, page, failure);
            }
            // The gates shut before any waiter wakes, so that its next lease cannot slip through.
            if (failure != null && page.region.failure != null) {
                listener.broken(page, page.region.failure);
            }
            then.accept(failure);
            pages.forEach(listener::moved);
        }));
    }

    private static void runRecorded(Page page, Job job, Events.Span migration) {
        try {
            job.work().run();
            migration.end(null);
        } catch (RuntimeException | Error e) {
            TierMemException failure = Transfer.explain(e);
            migration.end(failure);
            Events.fault(page.subject(), job.from(), job.to(), failure);
            throw failure;
        }
    }

    private void note(Urgency urgency, Page page, TierMemException failure) {
        lastFailure = failure;
        failures++;
        if (failure.reason() == Reason.FILE_CHANGED) {
            page.region.failure = failure;
        } else if (!(urgency == DEMAND && page.state == State.LOADING) && Long.bitCount(failures) == 1) {
            // A lease reports its own failure. Others are logged at the 1st, 2nd, 4th, 8th time and so on.
            long count = failures;
            Monitor.afterUnlock(() -> LOG.warn("A transfer failed ({} so far): {}", count, failure.getMessage()));
        }
    }
}

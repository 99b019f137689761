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
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Runs the transfers that {@link Placement} has decided on.
 *
 * <p>Background work is not queued ahead of time: its sources ask for {@link #hasRoom} and add one page at a time,
 * so there is never a backlog to reorder. A job keeps its frame until it ends, whoever has stopped waiting for it.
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
        queue = new TransferQueue<>(monitor, Platform.QUEUE_DEPTH);
        this.placement = placement;
        this.listener = listener;
        residency = placement.residency;
        jobs = new PageJobs(platform, scratch);
    }

    /** Starts to bring in all of some absent pages for a lease, or returns false if they do not fit now. */
    boolean demand(List<Page> pages, Function<Page, Access> access) {
        return enqueue(DEMAND, placement.reserve(pages, access, Placement.ANY));
    }

    /** Returns whether pages must be evicted to save kernel mappings. Only the host's pages use any. */
    private boolean shedding() {
        return placement.side() == Page.HOST && residency.mappings.scarce();
    }

    /** Starts to bring in an absent page in the background, or returns false if that cannot be done now. */
    boolean prefetch(Page page) {
        return hasRoom()
                && !shedding()
                && Coherence.tryJoin(page, false)
                && enqueue(BACKGROUND, placement.reserve(List.of(page), _ -> Access.READ, Placement.UNWANTED));
    }

    /**
     * Evicts a page whose frame holds no valid bytes, so that it can be fetched anew. Returns false if the page is
     * moving, or pinned by an overwrite that is about to fill it.
     */
    boolean discard(Page page) {
        boolean abandoned = page.state == State.PRESENT && page.tryShut();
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

    private boolean enqueue(Urgency urgency, @Nullable List<Page> pages) {
        if (pages == null) {
            return false;
        }
        queue.add(urgency, pages);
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
        if (!beneficiary(page).pinned() && (page.state != State.LEAVING || page.nextOccupant != null)) {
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
            } else if (Coherence.canFill(page)) {
                load(urgency, page);
            } else {
                notYet.add(page);
            }
        }
        queue.add(urgency, notYet);
    }

    private void load(Urgency urgency, Page page) {
        TierLedger ledger = page.ledger();
        Page source = Coherence.source(
                page, other -> page.onHost() || DeviceJobs.store(page).reaches(DeviceJobs.store(other)));
        if (source != null) {
            source.pin(false);
        }
        // If the source is a device that turns out to be lost, another copy may do. This is decided now, because a
        // second load from the same source may mark it as failed before this one ends.
        boolean tryElsewhere = source != null && !source.onHost() && !source.failedAsSource;
        residency.set(page, State.LOADING);
        placement.heat.tick(placement.capacity());
        submit(urgency, page, jobs.load(page, source, urgency == DEMAND), failure -> {
            if (source != null) {
                source.unpin(false);
            }
            if (failure == null) {
                residency.set(page, State.PRESENT);
                return;
            }

            if (source != null) {
                source.failedAsSource = true;
            } else if (failure.reason() == Reason.DAMAGED) {
                page.content.onScratch = page.content.onScratch.failedAt(page.content.onScratch.moved());
            }
            if (page.unfilled) {
                page.unfilled = false;
                page.blank = true;
                residency.set(page, State.PRESENT);
            } else {
                residency.drop(page, false);
            }
            listener.notLoaded(page, failure, exhausted(ledger, failure) || tryElsewhere);
        });
    }

    /** Runs, in the background, a departure that has been booked. */
    void depart(Page page) {
        depart(BACKGROUND, page);
    }

    private void depart(Urgency urgency, Page page) {
        submit(urgency, page, jobs.depart(page), failure -> {
            Page nextOccupant = page.nextOccupant;
            TierLedger target = page.target;
            if (failure != null) {
                residency.stay(page);
                placement.heat.reprieve(page);
                if (target != null) {
                    exhausted(target, failure);
                }
                if (nextOccupant != null) {
                    listener.notLoaded(nextOccupant, failure, true);
                }
            } else if (residency.leave(page) != null && nextOccupant != null) {
                if (nextOccupant.pinned() || (urgency == BACKGROUND && nextOccupant.region.usable())) {
                    queue.addFirst(urgency, nextOccupant);
                } else {
                    residency.drop(nextOccupant, true);
                }
            }
        });
    }

    /** Exchanges, in the background, the tiers of two pages whose gates are shut. */
    void exchange(Page hot, Page cold, Runnable ended) {
        int spare = residency.beginExchange(hot, cold);
        Job job = jobs.exchange(hot, cold, spare);
        Events.Span demotion = Events.migration(platform, cold.subject(), job.to(), job.from(), job.bytes(), false);
        submit(BACKGROUND, hot, job, failure -> {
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
        submit(BACKGROUND, page, jobs.write(page, () -> {}), failure -> {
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

    private void submit(Urgency urgency, Page page, Job job, Consumer<@Nullable TierMemException> then) {
        boolean demand = urgency == DEMAND;
        Events.Span migration = Events.migration(platform, page.subject(), job.from(), job.to(), job.bytes(), demand);
        Executor threads = work -> platform.submit(job.from(), job.to(), demand, work);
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
            listener.moved(page);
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

package io.tiermem.core.page;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Request.Obstacle;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The leases that wait on one side. A request waits in a queue until it is {@linkplain Admission admitted}, and then
 * for its pages to arrive.
 *
 * <p>A change looks only at the requests that it can help: those at the front of each queue, and those that await a
 * page whose transfer has just ended. The latter may be far back in a queue, so that one read serves all who want it.
 */
final class Demands {
    /** How often a request starts again after a failed eviction before it reports the failure. */
    private static final int RETRIES = 16;

    private final Platform platform;
    private final Monitor monitor;
    private final Placement placement;
    private final Mover mover;
    private final Precedence precedence;
    private final Recall recall;
    private final Admission admission;

    /** Each tenant has a queue for frames, so that one at its quota holds up no other. */
    private final Map<Account, LeaseQueue> forFrames = new LinkedHashMap<>();

    private final LeaseQueue forOtherSides;
    private final SequencedSet<Request> admitted = new LinkedHashSet<>();
    private final Map<Page, SequencedSet<Request>> byAwaitedPage = new HashMap<>();

    /** The requests to try in the next step, wherever they are in their queue, as the page they await has moved. */
    private final SequencedSet<Request> woken = new LinkedHashSet<>();

    /** The admitted writes that have their pages, and wait until other copies are at rest and unpinned. */
    private final SequencedSet<Request> almostReady = new LinkedHashSet<>();

    Demands(Platform platform, Monitor monitor, Placement placement, Mover mover, Precedence precedence) {
        this.platform = platform;
        this.monitor = monitor;
        this.placement = placement;
        this.mover = mover;
        this.precedence = precedence;
        recall = new Recall(placement);
        admission = new Admission(platform, placement, mover, precedence, recall);
        forOtherSides = new LeaseQueue(monitor, precedence);
    }

    /** Grants or admits a new request if it can, after those that were there first. Otherwise it queues it. */
    void add(Request request) {
        request.number = precedence.nextNumber();
        request.arrivedAt = platform.nanoTime();
        step();
        if (!advance(request)) {
            enqueue(request);
        }
    }

    /** Queues a request that the runtime makes for itself during a step. The next step tries it. */
    void addInternal(Request request) {
        request.number = precedence.nextNumber();
        request.internal = true;
        enqueue(request);
        woken.add(request);
    }

    private void enqueue(Request request) {
        if (request.hasMet(Obstacle.OTHER_SIDE)) {
            forOtherSides.add(request);
        } else {
            forFrames
                    .computeIfAbsent(request.account, _ -> new LeaseQueue(monitor, precedence))
                    .add(request);
        }
    }

    /** Returns the queues in which requests wait, that of the oldest request first. */
    private List<LeaseQueue> queues() {
        List<LeaseQueue> queues = new ArrayList<>(forFrames.values());
        queues.add(forOtherSides);
        queues.removeIf(queue -> queue.size() == 0);
        queues.sort(Comparator.comparingLong(queue -> Objects.requireNonNull(queue.first()).number));
        return queues;
    }

    /** Returns how many requests are not yet admitted. */
    int queued() {
        int count = forOtherSides.size();
        for (LeaseQueue queue : forFrames.values()) {
            count += queue.size();
        }
        return count;
    }

    /** Returns whether a lease that closes could help a request. */
    boolean waitingForPins() {
        return queued() > 0 || !almostReady.isEmpty();
    }

    /** Returns the foremost requests that wait for frames, which background work must then leave alone. */
    List<Request> starved() {
        return queued() == 0
                ? List.of()
                : queues().stream()
                        .flatMap(LeaseQueue::front)
                        .filter(Request::starved)
                        .toList();
    }

    /** Admits the requests that fit, and grants those whose pages are all ready. */
    void step() {
        monitor.assertHeld();
        do {
            admission.startRound();
            woken.addAll(almostReady);
            while (!woken.isEmpty()) {
                var _ = advance(woken.removeFirst());
            }
            if (queued() > 0) {
                queues().forEach(queue -> queue.serve(this::advance));
            }
        } while (recall.update(starved()) || !woken.isEmpty());
    }

    /** Takes a request as far as it can go now, and returns whether it is past the queue. */
    private boolean advance(Request request) {
        if (!request.admitted && !admission.tryAdmit(request)) {
            awaitFirstMissing(request);
            return false;
        }
        stopWaiting(request);
        Page unready = firstUnready(request);
        if (unready == null) {
            grant(request);
            return true;
        }
        admitted.add(request);
        if (unready.readable()) {
            almostReady.add(request);
        } else {
            await(request, unready);
        }
        return true;
    }

    private void awaitFirstMissing(Request request) {
        for (Page page : request.pages) {
            if (!page.readable() || page.blank) {
                await(request, page);
                return;
            }
        }
    }

    private void await(Request request, Page page) {
        if (!page.equals(request.awaited)) {
            stopAwaiting(request);
            request.awaited = page;
            byAwaitedPage.computeIfAbsent(page, _ -> new LinkedHashSet<>()).add(request);
        }
    }

    private void stopAwaiting(Request request) {
        Set<Request> others = request.awaited == null ? null : byAwaitedPage.get(request.awaited);
        if (others != null && others.remove(request) && others.isEmpty()) {
            byAwaitedPage.remove(request.awaited);
        }
        request.awaited = null;
    }

    private void stopWaiting(Request request) {
        if (request.queue != null) {
            request.queue.remove(request);
        }
        stopAwaiting(request);
        admitted.remove(request);
        almostReady.remove(request);
        woken.remove(request);
    }

    /** Marks the requests that await a page, so that the next step tries them. */
    void moved(Page page) {
        Set<Request> awaiting = byAwaitedPage.remove(page);
        if (awaiting != null) {
            awaiting.forEach(request -> request.awaited = null);
            woken.addAll(awaiting);
        }
    }

    /**
     * Returns the first page that a request still waits for, or null. The second pass is for writes: a page that was
     * ready is not while another side evicts its copy.
     */
    private static @Nullable Page firstUnready(Request request) {
        for (; request.arrived < request.pages.size(); request.arrived++) {
            if (!ready(request, request.pages.get(request.arrived))) {
                return request.pages.get(request.arrived);
            }
        }
        for (Page page : request.pages) {
            if (!ready(request, page)) {
                return page;
            }
        }
        return null;
    }

    private static boolean ready(Request request, Page page) {
        return request.access(page) == Access.READ ? page.readable() : Coherence.mayWrite(page);
    }

    private void grant(Request request) {
        for (Page page : request.pages) {
            if (request.access(page) != Access.READ) {
                if (page.blank) {
                    moved(page); // Readers have been waiting for it to get its bytes.
                }
                Coherence.write(page, placement.residency::refreshGatesAndShelf);
            }
            placement.residency.refreshGatesAndShelf(page);
        }
        request.end(null);
    }

    /** Ends a request, unless it has ended. */
    void cancel(Request request, RuntimeException why) {
        if (!request.ended()) {
            boolean hadTransfers = request.admitted;
            fail(request, why);
            if (hadTransfers) {
                mover.withdraw();
            }
        }
    }

    /**
     * Handles a failed load. The request that started it fails, unless it may retry; all others go back to the queue.
     */
    void notLoaded(Page page, TierMemException why, boolean mayRetry) {
        for (Request request :
                admitted.stream().filter(each -> each.wants(page)).toList()) {
            if (request.fetching.contains(page) && (!mayRetry || ++request.retries > RETRIES)) {
                fail(request, why);
            } else {
                stopWaiting(request);
                request.retreat();
                enqueue(request);
                woken.add(request);
            }
        }
        if (mayRetry) {
            // The tier may have run out of memory, so that what is left can never hold a request.
            failAll(request -> request.pages.size() > request.account.limit(placement.ledgers), () -> why);
        }
        mover.withdraw();
    }

    void failAll(Predicate<Request> which, Supplier<RuntimeException> why) {
        List<Request> failed = Stream.concat(
                        admitted.stream(), queues().stream().flatMap(LeaseQueue::all))
                .filter(which)
                .toList();
        failed.forEach(request -> fail(request, why.get()));
        forFrames
                .entrySet()
                .removeIf(entry -> entry.getKey().closed && entry.getValue().size() == 0);
        mover.withdraw();
    }

    private void fail(Request request, RuntimeException why) {
        if (!request.ended()) {
            stopWaiting(request);
            request.retreat();
            request.end(why);
        }
    }
}

package io.tiermem.core.migration;

import io.tiermem.api.TierMemException;
import io.tiermem.core.coherence.Coherence;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.Page.State;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;

/**
 * The leases that are waiting, oldest first.
 *
 * <p>A request is admitted once there is a frame for every page that it lacks. Until then it holds nothing, so requests
 * cannot deadlock on halves of what they need. A later request that fits may pass one that does not: its thread may
 * hold the very pins that the earlier one waits for. Nothing that a request does before it is granted changes a byte,
 * so one that fails loses nothing.
 */
public final class Demands {
    /** How many failed evictions a request sits out before it reports one. */
    private static final int RETRIES = 16;

    private final List<Request> requests = new ArrayList<>();
    private final Placement placement;
    private final Residency residency;
    private final Mover mover;

    private final Recall recall;

    public Demands(Placement placement, Mover mover) {
        this.placement = placement;
        residency = placement.residency;
        recall = new Recall(placement);
        this.mover = mover;
    }

    public void add(Request request) {
        List<Page> counted =
                request.pages.stream().filter(page -> !page.area.discardable()).toList();
        long present = counted.stream().filter(Page::readable).count();
        request.account.hits.add(present);
        request.account.misses += counted.size() - present;
        requests.add(request);
    }

    /** Adds a request that the runtime makes for itself. */
    void addUncounted(Request request) {
        requests.add(request);
    }

    /** Returns whether a lease that closes could help a request. An admitted write may wait for a failed hit's pin. */
    public boolean waitingForLeases() {
        for (Request request : requests) {
            if (!request.admitted
                    || request.arrived == request.pages.size()
                    || request.pages.get(request.arrived).readable()) {
                return true;
            }
        }
        return false;
    }

    /** Returns the requests that are waiting for frames, which background work must then leave alone. */
    public List<Request> starved() {
        return requests.isEmpty()
                ? List.of()
                : requests.stream().filter(Request::starved).toList();
    }

    void failStarved(TierMemException why) {
        fail(Request::starved, () -> why);
    }

    /** Admits the requests that fit and grants those whose pages are all ready. */
    public void step() {
        boolean again;
        do {
            again = false;
            for (int i = 0; i < requests.size(); i++) {
                Request request = requests.get(i);
                request.admitted = request.admitted || admit(request);
                if (request.admitted && arrived(request)) {
                    requests.remove(i--);
                    again |= grant(request);
                }
            }
            again |= recall.update(starved());
        } while (again);
    }

    private boolean admit(Request request) {
        request.lacking = 0;
        request.conflicted = false;
        List<Page> missing = new ArrayList<>();
        if (recall.holdsBack(request)) {
            request.lacking = 1;
            return false;
        }
        boolean settled = true;
        for (Page page : request.pages) {
            Access access = request.access(page);
            if (!Coherence.tryJoin(page, access != Access.READ)) {
                request.conflicted = true;
                return false;
            } else if (page.blank && access != Access.OVERWRITE) {
                var _ = mover.discard(page);
                settled = false;
            } else if (page.state == State.LEAVING) {
                settled = false;
            } else if (page.state == State.ABSENT) {
                missing.add(page);
            }
        }
        if (!settled) {
            return false;
        }
        // Pin first, so that none of the request's own pages is chosen as a victim.
        request.slices.forEach(slice -> slice.pin(request.side));
        if (mover.demand(missing, request::access)) {
            request.fetching.addAll(missing);
            return true;
        }
        request.slices.forEach(slice -> slice.unpin(request.side));
        request.lacking = missing.size();
        return false;
    }

    /** Once a page is ready it stays so, except that another side may start to evict a copy that a write will void. */
    private static boolean arrived(Request request) {
        while (request.arrived < request.pages.size() && ready(request, request.pages.get(request.arrived))) {
            request.arrived++;
        }
        return request.arrived == request.pages.size() && request.pages.stream().allMatch(page -> ready(request, page));
    }

    private static boolean ready(Request request, Page page) {
        return request.access(page) == Access.READ ? page.readable() : Coherence.mayWrite(page);
    }

    /** Grants a request, and returns whether that made a blank page fit for others. */
    private boolean grant(Request request) {
        boolean unblanked = false;
        for (Page page : request.pages) {
            if (request.access(page) != Access.READ) {
                unblanked |= page.blank;
                Coherence.write(page, residency::review);
            }
            residency.review(page);
        }
        request.end(null);
        return unblanked;
    }

    /** Ends a request that is still waiting. */
    public void cancel(Request request, RuntimeException why) {
        fail(request::equals, () -> why);
    }

    /** Fails the request that started a page's transfer, unless it may try again. Those that only joined it do. */
    public void notLoaded(Page page, TierMemException why, boolean mayRetry) {
        List<Request> failed = new ArrayList<>();
        for (Request request : requests) {
            if (mayRetry && request.pages.size() > request.account.limit(placement.pools)) {
                failed.add(request); // The tier has run out of memory, and what is left can never hold it.
            } else if (request.wants(page)) {
                request.retreat();
                if (request.fetching.contains(page) && (!mayRetry || ++request.retries > RETRIES)) {
                    failed.add(request);
                }
            }
        }
        fail(failed::contains, () -> why);
    }

    /** Fails the requests for a region that is no longer usable. */
    public void retire(Area area, Supplier<RuntimeException> why) {
        fail(request -> request.slices.stream().anyMatch(slice -> slice.area.equals(area)), why);
    }

    private void fail(Predicate<Request> which, Supplier<RuntimeException> why) {
        for (Request request : requests.stream().filter(which).toList()) {
            requests.remove(request);
            request.retreat();
            request.end(why.get());
        }
        mover.withdraw();
    }
}

package io.tiermem.core.page;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Page.State;
import io.tiermem.core.page.Request.Obstacle;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Admits a request once there is a frame for every page that it lacks. Until then it holds nothing, so two requests
 * cannot deadlock with each holding part of what it needs. Admission changes no page's contents, so a request that
 * fails afterwards loses no data.
 */
final class Admission {
    private final Platform platform;
    private final Placement placement;
    private final Mover mover;
    private final Precedence precedence;
    private final Recall recall;

    /**
     * For each tenant, a number of frames that it could not get in this round. Requests that need as many or more then
     * skip the search for victims.
     */
    private final Map<Account, Integer> tooMany = new HashMap<>();

    Admission(Platform platform, Placement placement, Mover mover, Precedence precedence, Recall recall) {
        this.platform = platform;
        this.placement = placement;
        this.mover = mover;
        this.precedence = precedence;
        this.recall = recall;
    }

    /** Forgets what did not fit, since frames may have become free. */
    void startRound() {
        tooMany.clear();
    }

    /** Pins a request's pages and starts their transfers, or notes in the request why not. */
    boolean tryAdmit(Request request) {
        request.lacking = 0;
        if (precedence.holdsBack(request, placement.ledgers)) {
            request.blockedBy(Obstacle.EARLIER_REQUEST);
            return false;
        } else if (!request.reserved() && recall.holdsBack(request)) {
            return lacks(request, 1);
        }
        List<Page> missing = new ArrayList<>();
        List<Page> stale = new ArrayList<>();
        boolean settled = true;
        for (Page page : request.pages) {
            Access access = request.access(page);
            if (!Coherence.tryJoin(page, access != Access.READ)) {
                request.blockedBy(Obstacle.OTHER_SIDE);
                return false;
            } else if (page.refillable() && access != Access.OVERWRITE) {
                stale.add(page);
            } else if (page.blank && access != Access.OVERWRITE) {
                var _ = mover.discard(page);
                settled = false;
            } else if (page.state == State.LEAVING) {
                settled = false;
            } else if (page.state == State.ABSENT) {
                missing.add(page);
            }
        }
        if (settled && !reserve(request, missing, stale)) {
            return lacks(request, missing.size());
        }
        request.admitted = settled;
        request.unblocked(platform.nanoTime());
        return settled;
    }

    private boolean reserve(Request request, List<Page> missing, List<Page> stale) {
        if (missing.size() >= tooMany.getOrDefault(request.account, Integer.MAX_VALUE)) {
            return false;
        }
        // The pins come first, so that none of the request's own pages is chosen as a victim.
        request.ranges.forEach(range -> range.pin(request.side));
        if (mover.demand(request, missing, stale)) {
            request.fetching.addAll(missing);
            request.fetching.addAll(stale);
            return true;
        }
        request.ranges.forEach(range -> range.unpin(request.side));
        evictPartlyWantedRuns(request);
        if (missing.stream().noneMatch(page -> page.region.lifelong)) { // An arena has fewer frames to choose from.
            tooMany.merge(request.account, request.pages.size(), Math::min);
        }
        return false;
    }

    /** A request's own pins would keep the whole of a run that it needs only part of, and it may need those frames. */
    private void evictPartlyWantedRuns(Request request) {
        request.pages.stream()
                .map(page -> page.run)
                .filter(Objects::nonNull)
                .distinct()
                .filter(run -> !request.wantsAllWith(run.pages.getFirst()) && run.canLeave())
                .forEachOrdered(mover::discard);
    }

    private boolean lacks(Request request, int frames) {
        request.lacking = frames;
        request.blockedBy(Obstacle.FRAMES);
        for (TierLedger ledger : placement.ledgers) {
            request.needsSharedFrames |= request.account.share(ledger).hasRoom();
        }
        return false;
    }
}

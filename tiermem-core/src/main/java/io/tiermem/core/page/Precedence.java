package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Request.Obstacle;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Decides which leases must give way to the first requests of {@linkplain LeaseQueue strict queues}, on any side. */
final class Precedence {
    private static final long LONGEST_PATIENCE = TimeUnit.MILLISECONDS.toNanos(100);
    private static final int PATIENCES_PER_TIMEOUT = 16;

    /** How long the first request of a queue may be passed over. */
    final long patienceNanos;

    private final Residency residency;
    private final Accounts accounts;
    private final List<LeaseQueue> strict = new ArrayList<>();
    private long arrivals;

    Precedence(Residency residency, Accounts accounts, long timeoutNanos) {
        this.residency = residency;
        this.accounts = accounts;
        patienceNanos = Math.clamp(timeoutNanos / PATIENCES_PER_TIMEOUT, 1, LONGEST_PATIENCE);
    }

    long nextNumber() {
        return arrivals++;
    }

    void noteStrict(LeaseQueue queue, boolean isStrict) {
        if (isStrict && strict.isEmpty()) {
            residency.holdGatesShut(accounts);
        }
        var _ = isStrict ? strict.add(queue) : strict.remove(queue);
        if (strict.isEmpty()) {
            residency.allowOpenGates();
        }
    }

    /** Returns whether a request must wait for an earlier one. The ledgers are those of its side. */
    boolean holdsBack(Request request, List<TierLedger> ledgers) {
        for (LeaseQueue queue : strict) {
            Request first = queue.first();
            if (first != null
                    && first.number < request.number
                    && !request.internal
                    && (first.side == request.side
                            ? takesFrames(request, first, ledgers)
                            : conflicts(request, first))) {
                return true;
            }
        }
        return false;
    }

    /**
     * Returns whether a later request would pin frames that the first one needs. Another tenant's request does so only
     * if that tenant is beyond its guarantee.
     */
    private static boolean takesFrames(Request later, Request first, List<TierLedger> ledgers) {
        long guaranteed = later.account.guaranteed(ledgers);
        boolean borrows = guaranteed == 0 || later.account.used(ledgers) > guaranteed;
        return first.hasMet(Obstacle.FRAMES)
                && !later.reserved()
                && (later.account.equals(first.account) || (first.needsSharedFrames && borrows))
                && !later.pages.stream().allMatch(first::wants);
    }

    private static boolean conflicts(Request later, Request first) {
        for (Page page : later.pages) {
            Page copy = page.content.copies[first.side];
            if (copy != null
                    && first.wants(copy)
                    && (later.access(page) != Access.READ || first.access(copy) != Access.READ)) {
                return true;
            }
        }
        return false;
    }
}

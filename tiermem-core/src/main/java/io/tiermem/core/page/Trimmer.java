package io.tiermem.core.page;

import io.tiermem.api.TierMemException;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account.Share;
import org.jspecify.annotations.Nullable;

/** Evicts from the tiers and the tenants that are over a limit which has shrunk. */
final class Trimmer {
    private static final int MOST_FAILURES = 16;

    private final Placement placement;
    private final Mover mover;
    private long failuresAtStart;
    private @Nullable TierMemException failure;

    Trimmer(Placement placement, Mover mover) {
        this.placement = placement;
        this.mover = mover;
    }

    /** Starts what evictions it can, and returns whether everything is within its limit. */
    boolean step() {
        if (within()) {
            restart();
            return true;
        }
        if (failure == null && mover.failures() - failuresAtStart > MOST_FAILURES) {
            failure = mover.lastFailure();
        }
        for (Page victim;
                !stuck()
                        && mover.hasSlot()
                        && (victim = placement.evict(Placement.ANY, Trimmer::over, null)) != null; ) {
            mover.depart(victim);
        }
        if (!stuck() && mover.hasSlot() && placement.ledgers.size() > 1) {
            makeRefuge();
        }
        return false;
    }

    /** A page without a home can only move to the host's other tier. If that tier is full, this evicts a page there. */
    private void makeRefuge() {
        Page homeless = placement.choose(Placement.ANY, Trimmer::over, page -> !placement.canGoHome(page));
        if (homeless == null) {
            return;
        }
        placement.residency.refreshGatesAndShelf(homeless);
        TierLedger other = placement.ledgers.get(1 - homeless.ledger().number);
        Page victim = other.freeing() > 0
                ? null
                : placement.choose(
                        Placement.ANY,
                        share -> share.ledger.equals(other) && Placement.yields(share, homeless.region.account),
                        placement::canGoHome);
        if (victim != null) {
            placement.residency.depart(victim, null, null);
            mover.depart(victim);
        }
    }

    private boolean within() {
        for (TierLedger ledger : placement.ledgers) {
            for (Account account : placement.accounts) {
                if (!account.share(ledger).within() || ledger.free() < 0) {
                    return false;
                }
            }
        }
        return true;
    }

    /** Returns whether a share must give up more than it is already giving up. */
    static boolean over(Share share) {
        return share.settled() > share.maximum()
                || (share.ledger.free() + share.ledger.freeing() < 0 && share.settled() > share.guaranteed());
    }

    /** Returns whether it has stopped because transfers keep failing. */
    boolean stuck() {
        return failure != null;
    }

    @Nullable
    TierMemException failure() {
        return failure;
    }

    void giveUp(TierMemException why) {
        failure = why;
    }

    /** Lets it try again after it was stuck. */
    void restart() {
        failuresAtStart = mover.failures();
        failure = null;
    }
}

package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account.Share;
import java.util.List;

/**
 * Gets borrowed frames back from tenants who keep them pinned. While a tenant waits for its guarantee, the borrowers'
 * leases all go through the lock, and may pin only what leaves that guarantee free.
 */
final class Recall {
    private final Placement placement;
    /** The guarantees of the tenants who are waiting for them. */
    private long owed;

    Recall(Placement placement) {
        this.placement = placement;
    }

    /**
     * Starts or ends the recall. Returns whether it has eased, so that requests which it held back should try again.
     */
    boolean update(List<Request> starved) {
        if (starved.isEmpty() && owed == 0) {
            return false;
        }
        long before = owed;
        List<Account> creditors = starved.stream()
                .filter(request -> request.pages.size() <= request.account.guaranteed(placement.ledgers))
                .map(request -> request.account)
                .filter(account -> placement.ledgers.stream()
                        .map(account::share)
                        .anyMatch(own -> own.settled() < own.guaranteed()))
                .distinct()
                .toList();
        owed = creditors.stream()
                .mapToLong(account -> account.guaranteed(placement.ledgers))
                .sum();
        for (Account account : placement.accounts) {
            for (TierLedger ledger : placement.ledgers) {
                Share share = account.share(ledger);
                boolean recalled = owed > 0 && !creditors.contains(account) && share.settled() > share.guaranteed();
                if (recalled && !share.recalled) {
                    share.forEachPage(page -> page.gates(false, false));
                }
                share.recalled = recalled;
            }
        }
        return owed < before;
    }

    /** Returns whether a borrower's request would pin frames that a waiting tenant is guaranteed. */
    boolean holdsBack(Request request) {
        if (owed == 0 || placement.ledgers.stream().noneMatch(ledger -> request.account.share(ledger).recalled)) {
            return false;
        }
        long[] pinned = {request.pages.stream().filter(page -> !page.pinned()).count()};
        for (Account account : placement.accounts) {
            for (TierLedger ledger : placement.ledgers) {
                Share share = account.share(ledger);
                if (share.recalled) {
                    share.forEachPage(page -> pinned[0] += page.pinned() ? 1 : 0);
                }
            }
        }
        return pinned[0] > placement.capacity() - owed;
    }
}

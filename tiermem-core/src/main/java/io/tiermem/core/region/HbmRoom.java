package io.tiermem.core.region;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.ReservedPages;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import java.util.function.ToLongFunction;

/**
 * The HBM of one device that one tenant's KV sequences may reserve. That is what its quota and the budget allow, less
 * other tenants' guarantees, and less the largest step of the device's plans, without which no sequence could finish.
 * Each method takes the runtime's lock.
 */
public final class HbmRoom {
    private final Monitor monitor;
    private final Accounts accounts;
    private final Limits limits;
    private final Pager pager;
    private final TierLedger ledger;
    private final ReservedPages reserved;
    private final Account account;
    private final ToLongFunction<Account> largestStep;

    /** {@code largestStep} gives the pages of the largest step in a tenant's plans on the device. */
    public HbmRoom(
            Monitor monitor,
            Accounts accounts,
            Limits limits,
            Pager pager,
            Account account,
            ToLongFunction<Account> largestStep) {
        this.monitor = monitor;
        this.accounts = accounts;
        this.limits = limits;
        this.pager = pager;
        this.account = account;
        this.largestStep = largestStep;
        ledger = pager.placement.ledgers.getFirst();
        reserved = new ReservedPages(pager.placement);
    }

    /** Returns the number of the device's side. */
    public int side() {
        return pager.side;
    }

    /** Returns whether the limits would hold if each tenant's sequences had some number of pages. */
    private boolean fits(ToLongFunction<Account> pages) {
        long claimed = 0;
        long forPlans = 0;
        for (Account each : accounts) {
            long own = pages.applyAsLong(each);
            long claim = Math.max(own, each.share(ledger).guaranteed());
            claimed += claim;
            forPlans = Math.max(forPlans, own + largestStep.applyAsLong(each) - claim);
        }
        return claimed + forPlans <= ledger.capacity()
                && pages.applyAsLong(account) + largestStep.applyAsLong(account)
                        <= account.share(ledger).maximum();
    }

    /** Throws if some pages would not fit even without any other sequence. */
    public void requireFits(long pages, String what) {
        var _ = monitor.read(() -> {
            if (!fits(each -> each.equals(account) ? pages : 0)) {
                throw new TierMemException(
                        Reason.NO_CAPACITY,
                        what + " needs " + limits.size(pages) + ", and cannot fit in " + describeLimit()
                                + "; raise that limit, or lower the sequence's length");
            }
            return true;
        });
    }

    /** Says why a sequence finds no room now, and what to do. */
    public String describeShortage() {
        return monitor.read(() -> "other sequences reserve "
                + limits.size(accounts.sum(each -> each.share(ledger).forSequences())) + " on the device, under "
                + describeLimit() + "; close some, or raise that limit");
    }

    private String describeLimit() {
        long guaranteed = accounts.sum(
                each -> each.equals(account) ? 0 : each.share(ledger).guaranteed());
        long step = 0;
        for (Account each : accounts) {
            step = Math.max(step, largestStep.applyAsLong(each));
        }
        return limits.describe(pager, account)
                + (guaranteed == 0 ? "" : ", while " + limits.size(guaranteed) + " is guaranteed to other tenants")
                + (step == 0 ? "" : ", while a plan's largest step needs " + limits.size(step));
    }

    /** Sets some pages aside for the next {@link #exchange}, or returns false if they do not fit now. */
    public boolean tryBook(long pages) {
        return monitor.read(() -> {
            boolean fits =
                    pages == 0 || fits(each -> each.share(ledger).forSequences() + (each.equals(account) ? pages : 0));
            if (fits) {
                reserved.book(account, pages);
            }
            return fits;
        });
    }

    /** Reserves some ranges, and gives up others and the pages that were booked. */
    public void exchange(List<PageRange> added, List<PageRange> removed, long booked) {
        monitor.run(() -> {
            added.forEach(range -> reserved.change(range, 1));
            removed.forEach(range -> reserved.change(range, -1));
            reserved.book(account, -booked);
        });
    }

    /** Counts the ranges that a sequence has reserved already. */
    public long countReserved(List<PageRange> ranges) {
        return monitor.read(() -> ranges.stream().filter(reserved::covers).count());
    }

    /** Returns whether a sequence has reserved a range, and the range has its frames. */
    public boolean holds(PageRange range) {
        return monitor.read(() -> reserved.settled(range));
    }
}

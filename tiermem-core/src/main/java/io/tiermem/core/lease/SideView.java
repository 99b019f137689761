package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Side;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** One side as one tenant sees it. */
public class SideView implements Side {
    private final Account account;
    private final Leases leases;

    public SideView(Account account, Leases leases) {
        this.account = account;
        this.leases = leases;
    }

    @Override
    public final Lease lease(Range range) {
        PageRange own = own(range);
        if (own.guard() == null && leases.tryPin(account, own)) {
            return leases.grant(List.of(own), null);
        }
        return lease(List.of(own), leases.timeoutNanos);
    }

    @Override
    public final Lease lease(List<? extends Range> ranges) {
        return lease(own(ranges), leases.timeoutNanos);
    }

    @Override
    public final Lease lease(List<? extends Range> ranges, Duration timeout) {
        return lease(own(ranges), TimeUnit.NANOSECONDS.convert(timeout));
    }

    private Lease lease(List<PageRange> ranges, long timeoutNanos) {
        Guards.enter(ranges);
        try {
            leases.pin(account, ranges, timeoutNanos);
        } catch (RuntimeException e) {
            Guards.exit(ranges);
            throw e;
        }
        return leases.grant(ranges, null);
    }

    @Override
    public final CompletableFuture<Lease> leaseAsync(List<? extends Range> ranges) {
        try {
            return leases.leaseAsync(account, own(ranges));
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    @Override
    public final void prefetch(Range range) {
        if (range instanceof PageRange own && own.region.account.equals(account)) {
            leases.hint(own);
        }
    }

    @Override
    public final Plan plan(List<? extends List<? extends Range>> steps) {
        return leases.plan(account, steps.stream().map(this::own).toList());
    }

    protected final List<PageRange> own(List<? extends Range> ranges) {
        PageRange[] own = new PageRange[ranges.size()];
        int count = 0;
        for (Range range : ranges) {
            own[count++] = own(range);
        }
        return List.of(own);
    }

    /** Returns a range as the runtime knows it, or throws if it is not this tenant's. */
    public final PageRange own(Range range) {
        if (range instanceof PageRange own && own.region.account.equals(account)) {
            return own;
        }
        throw new IllegalArgumentException(
                "The range " + range + " belongs to another runtime or tenant; lease it from the one that made it");
    }
}

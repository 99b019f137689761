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
import org.jspecify.annotations.Nullable;

/** One side as one tenant sees it. */
public class SideView implements Side {
    private final Account account;
    private final Leases leases;

    /** The tenant that its leases count against, or null if they are the runtime's own. */
    private final @Nullable Account holder;

    public SideView(Account account, Leases leases) {
        this(account, leases, account);
    }

    private SideView(Account account, Leases leases, @Nullable Account holder) {
        this.account = account;
        this.leases = leases;
        this.holder = holder;
    }

    /** Returns this side for the runtime's own transfers. They may outlast their tenant, and are not reported as leaks. */
    public final SideView forTransfers() {
        return new SideView(account, leases, null);
    }

    /** Counts a user's lease that is made elsewhere as open, until the result is run. */
    public final Runnable countLease() {
        return leases.open.count(account);
    }

    @Override
    public final Lease lease(Range range) {
        PageRange own = own(range);
        Guards.enter(own);
        Lease hit = holder == null ? null : leases.tryGrantOnePage(holder.traffic.leases, own);
        return hit != null ? hit : pinEntered(List.of(own), leases.timeoutNanos);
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
        return pinEntered(ranges, timeoutNanos);
    }

    /** Leases some ranges whose guards are entered, and exits those if it fails. */
    private Lease pinEntered(List<PageRange> ranges, long timeoutNanos) {
        try {
            leases.pin(account, ranges, timeoutNanos);
        } catch (RuntimeException e) {
            Guards.exit(ranges);
            throw e;
        }
        return leases.grant(holder, ranges, null);
    }

    @Override
    public final CompletableFuture<Lease> leaseAsync(List<? extends Range> ranges) {
        try {
            return leases.leaseAsync(account, holder, own(ranges));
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

package io.tiermem.core.lease;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.RegionTable;
import io.tiermem.core.page.Request;
import io.tiermem.core.page.Residency;
import io.tiermem.core.region.Limits;
import java.util.concurrent.TimeUnit;

/** Explains why a lease was not granted in time. */
public final class Timeouts {
    private final Platform platform;
    private final Residency residency;
    private final RegionTable regions;
    private final Limits limits;

    public Timeouts(Platform platform, Residency residency, RegionTable regions, Limits limits) {
        this.platform = platform;
        this.residency = residency;
        this.regions = regions;
        this.limits = limits;
    }

    static TierMemException interrupted() {
        return new TierMemException(
                Reason.CANCELLED, "The thread was interrupted while it waited for a lease", new InterruptedException());
    }

    TierMemException explain(Pager pager, Request request, long timeoutNanos) {
        return new TierMemException(
                Reason.TIMEOUT,
                "A lease timed out after " + TimeUnit.NANOSECONDS.toMillis(timeoutNanos) + " ms: "
                        + cause(pager, request));
    }

    private String cause(Pager pager, Request request) {
        if (residency.outOfMappings()) {
            return "pinned pages take all the mappings that the process can spare; raise vm.max_map_count";
        }
        String queue =
                "it waited in the queue" + (pager.queued() > 1 ? ", which holds " + pager.queued() + " leases" : "");
        return switch (request.mainObstacle(platform.nanoTime())) {
            case null ->
                "it has room in " + limits.describe(pager, request.account)
                        + " but a transfer has not delivered; check the drive or device, or allow more time";
            case FRAMES -> queue + ", as " + limits.describeShortage(pager, request.account);
            case OTHER_SIDE ->
                queue + ", as a lease on another side writes its pages, or reads what it would write; close that"
                        + " first. Leases pin " + regions.describePins();
            case EARLIER_REQUEST ->
                queue + ", behind an earlier lease that needs its pages or more room in "
                        + limits.describe(pager, request.account) + "; close leases, or allow more time. Leases pin "
                        + regions.describePins();
        };
    }
}

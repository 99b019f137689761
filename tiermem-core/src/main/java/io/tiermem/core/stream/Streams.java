package io.tiermem.core.stream;

import io.tiermem.api.Plan;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.lease.Leases;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.DeviceCopies;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.prefetch.Scheduler;
import io.tiermem.core.region.Limits;
import io.tiermem.core.region.Regions;
import io.tiermem.core.sync.Monitor;
import java.util.List;

/**
 * What the streams of one device need from the runtime.
 *
 * @param device shares the device's frames among its plans and streams
 * @param host keeps in DRAM and CXL what it can of the ranges that stream
 */
public record Streams(
        Platform platform,
        Monitor monitor,
        Regions regions,
        Limits limits,
        Pager pager,
        Leases leases,
        DeviceCopies copies,
        Scheduler device,
        Scheduler host) {
    /** Opens a stream for a tenant. Call it without the lock. */
    public Plan open(Account account, List<List<PageRange>> steps) {
        if (steps.isEmpty()) {
            throw new TierMemException(Reason.BAD_INPUT, "A stream has no steps; give it at least one");
        }
        List<PageRange> all = steps.stream().flatMap(List::stream).toList();
        long largest = steps.stream().mapToLong(PageRange::countPages).max().orElseThrow();
        monitor.run(() -> limits.requireLeasable(pager, account, all, largest, "the stream's largest step"));
        return new StreamPlan(this, account, steps);
    }
}

package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import java.util.List;

/** Leases the steps of a loop that the scheduler already knows. Their misses earn no frames for pages outside plans. */
public final class StepLeases {
    private StepLeases() {}

    /** Leases a step's ranges. {@code endStep} runs once, when the lease closes or has failed. */
    public static Lease take(Leases leases, Account account, List<PageRange> ranges, Runnable endStep) {
        boolean entered = false;
        try {
            Guards.enter(ranges);
            entered = true;
            if (!leases.tryPin(account, ranges)) {
                leases.pinUnderLock(account, ranges, leases.timeoutNanos, _ -> {});
            }
        } catch (RuntimeException e) {
            if (entered) {
                Guards.exit(ranges);
            }
            endStep.run();
            throw e;
        }
        return leases.grant(account, ranges, endStep);
    }
}

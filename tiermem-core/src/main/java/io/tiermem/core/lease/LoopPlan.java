package io.tiermem.core.lease;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.prefetch.Loop;
import io.tiermem.core.prefetch.Scheduler;
import io.tiermem.core.sync.Monitor;
import java.util.List;

/** A plan: leases that tell its {@link Loop} where the engine is. */
final class LoopPlan implements Plan {
    private final Monitor monitor;
    private final Leases leases;
    private final Scheduler scheduler;
    private final Account account;
    private final List<List<PageRange>> steps;
    private final Loop loop;
    private boolean closed;

    LoopPlan(
            Monitor monitor,
            Leases leases,
            Scheduler scheduler,
            Account account,
            List<List<PageRange>> steps,
            Loop loop) {
        this.monitor = monitor;
        this.leases = leases;
        this.scheduler = scheduler;
        this.account = account;
        this.steps = steps;
        this.loop = loop;
    }

    @Override
    public int steps() {
        return steps.size();
    }

    @Override
    public Lease acquire(int step) {
        List<PageRange> ranges = steps.get(step);
        Runnable[] endStep = {() -> {}};
        Guards.enter(ranges);
        try {
            leases.pinUnderLock(account, ranges, leases.timeoutNanos, pages -> {
                if (closed) {
                    throw new IllegalStateException("The plan is closed");
                }
                endStep[0] = scheduler.take(loop, step, pages);
            });
        } catch (RuntimeException e) {
            endStep[0].run();
            Guards.exit(ranges);
            throw e;
        }
        return leases.grant(account, ranges, () -> {
            endStep[0].run();
            monitor.requestStep();
        });
    }

    @Override
    public void close() {
        monitor.run(() -> {
            if (!closed) {
                closed = true;
                scheduler.remove(loop);
            }
        });
    }
}

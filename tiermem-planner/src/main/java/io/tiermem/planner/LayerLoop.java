package io.tiermem.planner;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.sim.EmulatedMachine;
import java.time.Duration;
import java.util.function.ObjIntConsumer;

/** An engine's loop over a plan, timed on an emulated machine's clock. */
public record LayerLoop(EmulatedMachine machine, Plan plan) {
    /** Goes round some times, computing under each step's lease, and returns the seconds of one pass. */
    public double secondsPerPass(int passes, ObjIntConsumer<Lease> compute) {
        Duration start = machine.elapsed();
        for (int pass = 0; pass < passes; pass++) {
            for (int step = 0; step < plan.steps(); step++) {
                try (Lease lease = plan.acquire(step)) {
                    compute.accept(lease, step);
                }
            }
        }
        return machine.elapsed().minus(start).toNanos() / 1e9 / passes;
    }
}

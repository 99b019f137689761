import org.jspecify.annotations.NullMarked;

/** Emulated tiers, GPUs and faults, in pure Java. Start at {@link io.tiermem.sim.EmulatedMachine}. */
@NullMarked
module io.tiermem.sim {
    requires transitive io.tiermem.api;

    exports io.tiermem.sim;
    exports io.tiermem.sim.internal to
            io.tiermem.bench,
            io.tiermem.planner;
    exports io.tiermem.sim.spi to
            io.tiermem.bench,
            io.tiermem.planner;
}

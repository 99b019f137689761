import org.jspecify.annotations.NullMarked;

/** Predicts what a model and its traffic need, and replays traces against eviction policies. It is not public API. */
@NullMarked
module io.tiermem.planner {
    requires com.fasterxml.jackson.databind;
    requires io.tiermem.core;
    requires io.tiermem.models;
    requires io.tiermem.sim;
    requires io.tiermem.trace;

    exports io.tiermem.planner to
            io.tiermem.bench,
            io.tiermem.cli;
    exports io.tiermem.planner.trace to
            io.tiermem.bench,
            io.tiermem.cli;
}

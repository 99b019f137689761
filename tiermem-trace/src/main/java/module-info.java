import org.jspecify.annotations.NullMarked;

/** Reads traces of requests and of routing, for the command line and the JMH harness. It is not public API. */
@NullMarked
module io.tiermem.trace {
    requires com.fasterxml.jackson.databind;
    requires com.fasterxml.jackson.dataformat.csv;
    requires io.tiermem.api;

    exports io.tiermem.trace to
            io.tiermem.bench,
            io.tiermem.cli,
            io.tiermem.jmh,
            io.tiermem.planner;
}

import org.jspecify.annotations.NullMarked;

/** The tiermem command line. */
@NullMarked
module io.tiermem.cli {
    requires com.fasterxml.jackson.databind;
    requires info.picocli;
    requires io.tiermem.chat;
    requires io.tiermem.core;
    requires io.tiermem.inference;
    requires io.tiermem.jlama;
    requires io.tiermem.llama;
    requires io.tiermem.models;
    requires io.tiermem.planner;
    requires io.tiermem.server;
    requires io.tiermem.shim;
    requires io.tiermem.sim;
    requires io.tiermem.trace;
    requires jdk.unsupported;
    requires me.tongfei.progressbar;

    exports io.tiermem.cli to
            io.tiermem.bench;
    exports io.tiermem.cli.env to
            io.tiermem.bench;

    opens io.tiermem.cli to
            info.picocli;
    opens io.tiermem.cli.report to
            com.fasterxml.jackson.databind;
}

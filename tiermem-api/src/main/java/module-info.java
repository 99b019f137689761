import org.jspecify.annotations.NullMarked;

/** The types that users of tiermem call. Start at {@link io.tiermem.api.TieredMemory}. */
@NullMarked
module io.tiermem.api {
    requires static transitive org.jspecify;

    exports io.tiermem.api;
    exports io.tiermem.api.extension;
    exports io.tiermem.api.spi to
            io.tiermem.bench,
            io.tiermem.cli,
            io.tiermem.core,
            io.tiermem.inference,
            io.tiermem.jlama,
            io.tiermem.jmh,
            io.tiermem.llama,
            io.tiermem.models,
            io.tiermem.planner,
            io.tiermem.server,
            io.tiermem.shim,
            io.tiermem.sim,
            io.tiermem.trace,
            io.tiermem.valkey;
}

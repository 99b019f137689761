import org.jspecify.annotations.NullMarked;

/** FFM bindings and the adapters for real tiers. It has no public API. */
@NullMarked
module io.tiermem.shim {
    requires transitive io.tiermem.api;
    requires org.slf4j;

    exports io.tiermem.shim to
            io.tiermem.core,
            io.tiermem.cli,
            io.tiermem.bench;
    exports io.tiermem.shim.cuda to
            io.tiermem.cli;

    provides io.tiermem.api.extension.Pool.Provider with
            io.tiermem.shim.SharedPoolProvider;
}

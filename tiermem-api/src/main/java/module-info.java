import org.jspecify.annotations.NullMarked;

/** The types that users of tiermem call. Start at {@link io.tiermem.api.TieredMemory}. */
@NullMarked
module io.tiermem.api {
    requires static transitive org.jspecify;

    exports io.tiermem.api;
    exports io.tiermem.api.extension;
    exports io.tiermem.api.spi to
            io.tiermem.bench,
            io.tiermem.core,
            io.tiermem.shim,
            io.tiermem.sim,
            io.tiermem.valkey;
}

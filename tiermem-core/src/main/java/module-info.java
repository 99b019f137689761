import org.jspecify.annotations.NullMarked;

/** The tiermem runtime. Start at {@link io.tiermem.TierMem}. */
@NullMarked
module io.tiermem.core {
    requires transitive io.tiermem.api;
    requires io.tiermem.shim;
    requires org.slf4j;
    requires static jdk.jfr;

    exports io.tiermem;
    exports io.tiermem.core.kv.policy to
            io.tiermem.bench,
            io.tiermem.planner;
    exports io.tiermem.core.slice.policy to
            io.tiermem.bench,
            io.tiermem.planner;

    uses io.tiermem.api.extension.Pool.Provider;
}

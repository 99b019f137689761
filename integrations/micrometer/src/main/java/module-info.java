import org.jspecify.annotations.NullMarked;

/** Micrometer meters for tiers, caches and models. Start at {@link io.tiermem.micrometer.TierMemMetrics}. */
@NullMarked
@SuppressWarnings({"requires-automatic", "requires-transitive-automatic"}) // Micrometer only names its module.
module io.tiermem.micrometer {
    requires transitive io.tiermem.api;
    requires transitive micrometer.core;
    requires static io.tiermem.inference;

    exports io.tiermem.micrometer;
}

import org.jspecify.annotations.NullMarked;

/** Tests for those who extend tiermem. Start at {@link io.tiermem.testkit.PoolContract}. */
@NullMarked
module io.tiermem.testkit {
    requires transitive io.tiermem.api;
    requires transitive org.junit.jupiter.api;
    requires transitive org.junit.jupiter.params;

    exports io.tiermem.testkit;

    opens io.tiermem.testkit to
            org.junit.platform.commons;
}

import org.jspecify.annotations.NullMarked;

/** An Apache Arrow allocator on tiered memory. Start at {@link io.tiermem.arrow.ArrowAllocators}. */
@NullMarked
module io.tiermem.arrow {
    requires transitive io.tiermem.api;
    requires transitive org.apache.arrow.memory.core;
    requires static org.apache.arrow.vector;

    exports io.tiermem.arrow;
}

package io.tiermem.api.extension;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Chooses which block leaves one level of a KV cache: its memory, or its folder.
 *
 * <p>The cache calls it under a lock, so it needs no synchronization, and must neither block nor call the cache. A
 * mistake costs hits only. If the policy throws, or names a block that may not leave, the cache logs that once and
 * evicts the block that has been idle longest.
 */
public interface EvictionPolicy {
    /** Notes that a block may be evicted from now on. It is new to the level, or its last user has let go of it. */
    void released(BlockKey key);

    /** Notes that a released block is in use again, and must not be chosen until its next release. */
    default void held(BlockKey key) {
        removed(key);
    }

    /** Notes that a block has left the level, whether it was evicted or deleted. It need not have been released. */
    void removed(BlockKey key);

    /**
     * Notes that a request has ended.
     *
     * @param blocks those of its blocks that the level has, released or not, from the start of the prompt
     */
    default void used(List<BlockKey> blocks) {}

    /** Returns the released block that is least worth keeping. A call of {@link #removed} follows if it is evicted. */
    @Nullable
    BlockKey victim();
}

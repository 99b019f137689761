package io.tiermem.core.block;

import org.jspecify.annotations.Nullable;

/**
 * The memory of one cached thing, such as a KV block or a slice. Its address holds only while something refers to it.
 *
 * @param <K> what names its bytes
 */
public abstract class Block<K> {
    @Nullable
    K key;

    int references;

    /** Returns the key under which its table has it, or null if it is not cached. */
    public final @Nullable K key() {
        return key;
    }

    /** Returns whether a lease, a sequence or a transfer refers to it. */
    public final boolean inUse() {
        return references > 0;
    }
}

package io.tiermem.core.kv.policy;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Chooses which block leaves one level of the cache, memory or the folder. It is pure and deterministic, reads no
 * clock, and its history is bounded by a multiple of the capacity. Its caller holds a lock.
 *
 * <p>A block is known by an id, 64 bits of its key. Two blocks with one id may confuse its choice, but never its books.
 *
 * @param <B> the caller's block
 */
public interface Policy<B> {
    /** One block's place in one level. */
    interface Ticket {}

    /** Returns the default policy for a level that holds this many blocks. It takes memory only as it fills. */
    static <B> Policy<B> create(long capacity) {
        return new HitDensity<>(capacity);
    }

    /** Adds a block to the level, held. */
    Ticket add(long id, B block);

    /** Keeps a block from being chosen. Holding or releasing twice is the same as once. */
    void hold(Ticket ticket);

    /**
     * Lets a block be chosen. One that no request has named since it was added, as after a restart or a prefetch,
     * counts as just used. One that a request named while it was held has the place that the request gave it.
     */
    void release(Ticket ticket);

    /** Takes a block out of the level, held or not. */
    void remove(Ticket ticket);

    /**
     * Notes that a request has ended, having used a chain of blocks. Blocks are often added, and sometimes released,
     * before this names them, and some are added only after it.
     *
     * @param ids the whole chain, root first
     * @param tickets for each, its ticket, or null if this level lacks it
     */
    void request(long[] ids, List<? extends @Nullable Ticket> tickets);

    /** Returns the released block that is least worth keeping, without removing it, or null if there is none. */
    @Nullable
    B victim();
}

package io.tiermem.api;

import java.util.List;

/**
 * The tokens of one request, and the blocks that hold their keys and values. Token <i>n</i> is in block {@code n /
 * blockTokens}; the layout inside a block is the engine's. A sequence belongs to no thread, but serves one at a time.
 */
public interface KvSequence extends AutoCloseable {
    /** Returns the number of its tokens. Just after {@link KvCache#open} that is the length of the cached prefix. */
    int length();

    /**
     * Returns a block, to be leased on the host or a device by the cache's owner. A block that is cached or committed
     * is immutable, and its range is for reading; any other is {@linkplain Range#forWrite for writing}. Ask again after
     * {@link #commit} or {@link #truncate}, which may move a block: a lease on its old range then throws.
     *
     * @throws IndexOutOfBoundsException if it holds none of the sequence's tokens
     */
    Range block(int index);

    /** Returns each {@link #block} in order. */
    List<Range> blocks();

    /**
     * Adds tokens, whose keys and values the engine then writes. The room was reserved, so this neither waits nor fails
     * for want of it. Unwritten bytes hold zeros, or what the same tenant wrote earlier.
     *
     * @throws IllegalStateException if the sequence would pass the length that it was opened for
     */
    void append(int... tokens);

    /**
     * Declares that all its tokens are written, and caches each block that is full. If an equal prefix is cached
     * already, the sequence moves to that copy, unless that would cost it its room on a device. It does not wait for the
     * folder or the pool.
     *
     * @throws IllegalStateException if one of those blocks is under a write lease, or has never been
     */
    void commit();

    /**
     * Drops the tokens from a position on. Dropping uncommitted tokens, as speculative decoding does, never fails.
     * Cutting into immutable blocks leaves them cached, copies the one that is cut, and reserves their room again.
     *
     * @throws TierMemException if there is no room for that; the sequence is then as it was
     */
    void truncate(int length);

    /**
     * Opens a sequence with the same tokens and bytes. The two share their immutable blocks, until one cuts into them;
     * the others are copied.
     *
     * @param maxTokens the length that the new sequence may reach
     * @throws TierMemException as {@link KvCache#open} does
     */
    KvSequence fork(int maxTokens);

    /**
     * Ends the sequence, in any state. Committed blocks stay cached and the rest is dropped. A block under a lease stays
     * until that closes. Closing twice does nothing.
     */
    @Override
    void close();
}

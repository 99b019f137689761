package io.tiermem.api;

/**
 * Memory that stays at its address and in its tier until it is closed, for a library that works on raw addresses. As
 * with {@code malloc}, nothing checks its use: touching it after it or its {@link Allocator} has closed can crash the
 * JVM.
 */
public interface PinnedBuffer extends AutoCloseable {
    /**
     * Returns the address of its first byte, a multiple of 64.
     *
     * @throws IllegalStateException if it is closed
     */
    long address();

    /** Returns the size that was asked for. */
    long byteSize();

    /** Frees it. Any thread may do so, and closing twice does nothing. */
    @Override
    void close();
}

package io.tiermem.api;

/**
 * A part of its owner's DRAM budget that is set aside for memory which the caller allocates itself, such as an engine's
 * work buffers. It holds no memory. Grow it before you allocate, and shrink it after you free. Any thread may use it.
 */
public interface Reservation extends AutoCloseable {
    /** Returns its size, in whole pages. That is 0 once it is closed. */
    long byteSize();

    /**
     * Changes its size, rounded up to whole pages. Shrinking never fails or waits. Growing returns once the runtime has
     * evicted enough, and has given that memory back to the system.
     *
     * @throws TierMemException with {@code NO_CAPACITY} if allocations, guarantees and other reservations leave no room,
     *     or with {@code TIMEOUT} if leases or KV sequences hold the room for too long; the size is then as it was
     * @throws IllegalStateException if it is closed, and the size is not 0
     */
    void resize(long bytes);

    /** Gives its part of the budget back. It never fails or waits. Closing twice does nothing. */
    @Override
    void close();
}

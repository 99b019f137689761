package io.tiermem.api;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * A pin that keeps ranges resident. It is not a lock: leases on one {@link Side} overlap freely. Any thread may use and
 * close a lease, unless it is {@linkplain #confine confined}.
 */
public interface Lease extends AutoCloseable {
    /**
     * Confines this lease to the calling thread, and returns it. Do so whenever its segments stay on one thread: closing
     * it then takes nanoseconds, where closing a shared one interrupts every thread of the JVM.
     *
     * {@snippet :
     * try (Lease lease = memory.lease(tensor.forWrite()).confine()) {
     *     lease.buffer().putFloat(1.0f);
     * }
     * }
     *
     * <p>Its segments of writable memory still die with it. Another thread that asks for one, uses one or closes the lease
     * gets a {@link WrongThreadException}, and the lease stays open. Once its thread has ended, any thread may close it.
     * Its {@linkplain #address addresses} work on every thread.
     *
     * <p>This does nothing to a lease whose segments are not checked, and which so is cheap to close: one on mapped files,
     * slices or a device, or of a runtime with {@code checkedLeases(false)}.
     *
     * @throws IllegalStateException if the lease is closed, or has already given out a shared segment
     * @throws WrongThreadException if it is confined to another thread
     */
    default Lease confine() {
        return this;
    }

    /** Returns the bytes of the first range. */
    default MemorySegment segment() {
        return segment(0);
    }

    /**
     * Returns the bytes of one range, by its position in the request. They are read-only unless the range is for
     * writing. Every lease on a range has it at the same address. A segment of writable memory dies with its lease.
     *
     * @throws IllegalStateException if the lease is closed
     * @throws UnsupportedOperationException if the lease is on a device, whose memory the host cannot touch
     */
    MemorySegment segment(int index);

    /** Returns the address of the first range. */
    default long address() {
        return address(0);
    }

    /**
     * Returns the address of one range on the lease's side: for a {@link Device}, a {@code CUdeviceptr}. That of an
     * empty range means nothing.
     *
     * @throws IllegalStateException if the lease is closed
     */
    long address(int index);

    /** Returns the bytes of the first range as a buffer in native byte order. */
    default ByteBuffer buffer() {
        return buffer(0);
    }

    /**
     * Returns the bytes of one range as a buffer in native byte order.
     *
     * @throws UnsupportedOperationException if the range has 2 GiB or more, as no buffer can
     */
    default ByteBuffer buffer(int index) {
        MemorySegment segment = segment(index);
        if (segment.byteSize() > Integer.MAX_VALUE - 8) {
            throw new UnsupportedOperationException(
                    "A ByteBuffer cannot hold " + Sizes.format(segment.byteSize()) + "; lease slices under 2 GiB");
        }
        return segment.asByteBuffer().order(ByteOrder.nativeOrder());
    }

    /**
     * Removes the pin. It never waits for a transfer, and closing twice does nothing.
     *
     * @throws IllegalStateException if a native call is using one of its segments; the lease then stays open
     * @throws WrongThreadException if it is confined to another thread that is alive; the lease then stays open
     */
    @Override
    void close();
}

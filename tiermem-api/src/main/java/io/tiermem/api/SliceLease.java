package io.tiermem.api;

/**
 * A lease on slices that may still be on their way. {@link #segment(int)}, {@link #address(int)} and {@link
 * #buffer(int)} wait for that one slice, up to the runtime's timeout. They throw a {@link TierMemException} if it could
 * not be read; the lease must still be closed.
 *
 * <p>Its segments are not checked: one that is read after the lease has closed shows other bytes, or crashes the JVM.
 */
public interface SliceLease extends Lease {
    /**
     * Returns whether a slice's read has ended, so that asking for its bytes will not wait.
     *
     * @throws IllegalStateException if the lease is closed
     */
    boolean ready(int index);
}

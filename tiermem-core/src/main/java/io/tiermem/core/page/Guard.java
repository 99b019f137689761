package io.tiermem.core.page;

import io.tiermem.core.sync.Monitor;
import org.jspecify.annotations.Nullable;

/** Keeps a buffer that shares its region from being freed under a lease. It is called without the runtime's lock. */
public interface Guard {
    /**
     * Runs before a lease is asked for, and may itself take leases.
     *
     * @throws IllegalStateException if the buffer is closed
     */
    void enter(boolean write);

    /** Runs once for each {@link #enter} that returned, when the lease has closed or failed. It must not wait. */
    void exit(boolean write);

    /**
     * Returns whether even an overwrite must fetch the old bytes, because a stale copy on a GPU may hold another user's
     * data.
     */
    default boolean mustFetch() {
        return false;
    }

    /**
     * Returns the lock that {@link #enter} and {@link #exit} take, so that a lease can take it once for all its ranges.
     */
    default @Nullable Monitor monitor() {
        return null;
    }
}

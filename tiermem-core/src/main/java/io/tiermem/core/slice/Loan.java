package io.tiermem.core.slice;

import io.tiermem.core.page.PageRange;
import org.jspecify.annotations.Nullable;

/**
 * The answer of the host's cache to a device's cache that has missed a slice.
 *
 * @param bytes the slice in pinned memory, or null if the device must take it from the file
 * @param giveBack ends the loan; it must run once, without a lock
 */
record Loan(SliceKey slice, @Nullable PageRange bytes, Runnable giveBack) {
    static Loan declined(SliceKey slice) {
        return new Loan(slice, null, () -> {});
    }
}

package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.shim.Libc.Function;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntToLongFunction;

/**
 * A file descriptor that is safe to close while it is in use. The last call to leave closes it, and later calls fail
 * with {@code EBADF}: a late write must never reach another file that has since been given the same number.
 */
final class Descriptor {
    private static final int CLOSED = Integer.MIN_VALUE;

    private final int fd;
    /** The calls in flight, with the sign bit set once it is closed. */
    private final AtomicInteger users = new AtomicInteger();

    Descriptor(int fd) {
        this.fd = fd;
    }

    /** Calls a function whose first argument is the descriptor. */
    long call(Function function, long... rest) {
        long[] arguments = new long[rest.length + 1];
        System.arraycopy(rest, 0, arguments, 1, rest.length);
        arguments[0] = fd;
        return use(_ -> Libc.call(function, arguments));
    }

    /** Keeps the descriptor open while an action uses its number. */
    long use(IntToLongFunction action) {
        int held = enter();
        try {
            return held < 0 ? -Libc.EBADF : action.applyAsLong(held);
        } finally {
            leave(held);
        }
    }

    /** Maps a page of the file, shared, over a page of some addresses. */
    void map(long filePage, Addresses addresses, long page, int protection) {
        int held = enter();
        try {
            addresses.map(page, 1, protection, Libc.MAP_SHARED | Libc.MAP_POPULATE, held, filePage * PAGE_SIZE);
        } finally {
            leave(held);
        }
    }

    private int enter() {
        return fd < 0 || users.getAndUpdate(count -> count < 0 ? count : count + 1) < 0 ? -1 : fd;
    }

    private void leave(int held) {
        if (held >= 0 && users.decrementAndGet() == CLOSED) {
            Libc.call(Function.CLOSE, fd);
        }
    }

    void close() {
        if (users.getAndUpdate(count -> count | CLOSED) == 0 && fd >= 0) {
            Libc.call(Function.CLOSE, fd);
        }
    }
}

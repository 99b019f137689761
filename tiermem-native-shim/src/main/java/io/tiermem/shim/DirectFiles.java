package io.tiermem.shim;

import io.tiermem.shim.Libc.Function;
import io.tiermem.shim.cuda.DirectFile;

/** Gives cuFile a descriptor of its own for an open file, as it refuses some flags, such as {@code O_TMPFILE}. */
final class DirectFiles {
    private DirectFiles() {}

    /** The result must be closed before the descriptor is. */
    static DirectFile of(int fd, String name) {
        return new DirectFile(
                name,
                () -> Libc.call(
                        Function.OPEN,
                        "/proc/self/fd/" + fd,
                        Libc.O_CLOEXEC | Abi.host().oDirect(),
                        0),
                own -> Libc.call(Function.CLOSE, own));
    }
}

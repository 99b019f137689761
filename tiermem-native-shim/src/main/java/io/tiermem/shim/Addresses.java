package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Libc.Function;

/** A reserved range of virtual addresses whose base is aligned to a page, as huge pages need. */
final class Addresses {
    private final long start;
    private final long length;
    private final long base;

    Addresses(long byteSize) {
        length = (Math.ceilDiv(byteSize, PAGE_SIZE) + 1) * PAGE_SIZE;
        start = Libc.call(Function.MMAP, 0, length, Libc.PROT_NONE, Libc.MAP_RESERVE, -1, 0);
        if (start < 0) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "Cannot reserve " + Sizes.format(byteSize) + " of addresses: " + Libc.describe(start)
                            + "; a process has about 128 TiB, so ask for less, or check ulimit -v and vm.max_map_count");
        }
        base = (start + PAGE_SIZE - 1) & -PAGE_SIZE;
    }

    long of(long page) {
        return base + page * PAGE_SIZE;
    }

    /**
     * Replaces what is behind some pages, atomically. After a failure they may be a hole, to be filled at once.
     *
     * <p>A shared mapping is left out of core dumps. The kernel dumps all of a file that has no name, such as the memfd
     * of the frames or a deleted model, and allocates every hole to do so. A new mapping does not inherit that advice.
     */
    void map(long page, long pages, int protection, int flags, int fd, long offset) {
        long result =
                Libc.call(Function.MMAP, of(page), pages * PAGE_SIZE, protection, flags | Libc.MAP_FIXED, fd, offset);
        if (result < 0) {
            throw new TierMemException(
                    result == -Libc.ENOMEM ? Reason.NO_CAPACITY : Reason.IO,
                    "Cannot map a page: " + Libc.describe(result)
                            + "; check free memory, vm.max_map_count and that the file system supports mmap");
        }
        if ((flags & Libc.MAP_SHARED) != 0) {
            Libc.call(Function.MADVISE, of(page), pages * PAGE_SIZE, Libc.MADV_DONTDUMP);
        }
    }

    void release() {
        Libc.call(Function.MUNMAP, start, length);
    }
}

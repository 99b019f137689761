package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Libc.Function;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * An io_uring that reads a batch with one system call and waits for all of it. One thread uses it at a time, and it is
 * empty between batches. The numbers are those of {@code linux/io_uring.h}, and are the same on both architectures.
 */
final class Ring {
    static final int ENTRIES = 32;
    static final int SYS_SETUP = 425;
    static final int SYS_ENTER = 426;

    private static final int ENTER_GETEVENTS = 1;
    private static final byte OP_READ = 22;
    private static final long REQUESTS_IN_FILE = 0x10000000;

    /** Both queues in one mapping, and a feature that came with {@link #OP_READ} in Linux 5.6. */
    private static final int NEEDED_FEATURES = 1 | 8;

    // Offsets in struct io_uring_params. Those of the queues' fields lead to further offsets, in the mapping.
    private static final int PARAMS_BYTES = 120;
    private static final int CQ_ENTRIES = 4;
    private static final int FEATURES = 20;
    private static final int SQ_HEAD = 40;
    private static final int SQ_TAIL = 44;
    private static final int SQ_ARRAY = 64;
    private static final int CQ_HEAD = 80;
    private static final int CQ_TAIL = 84;
    private static final int CQ_ARRAY = 100;

    // Offsets in struct io_uring_sqe, a request, and struct io_uring_cqe, an answer.
    private static final long REQUEST_BYTES = 64;
    private static final int REQUEST_FD = 4;
    private static final int REQUEST_OFFSET = 8;
    private static final int REQUEST_ADDRESS = 16;
    private static final int REQUEST_LENGTH = 24;
    private static final int REQUEST_TAG = 32;
    private static final long ANSWER_BYTES = 16;
    private static final int ANSWER_RESULT = 8;

    private static final long PAUSE_NANOS = 100_000;
    private static final VarHandle INT = JAVA_INT.varHandle();

    private final long fd;
    private final MemorySegment params;
    private final MemorySegment queues;
    private final MemorySegment requests;

    private Ring(long fd, MemorySegment params, MemorySegment queues, MemorySegment requests) {
        this.fd = fd;
        this.params = params;
        this.queues = queues;
        this.requests = requests;
        for (int i = 0; i < ENTRIES; i++) {
            queues.set(JAVA_INT, place(SQ_ARRAY) + (long) Integer.BYTES * i, i);
        }
    }

    /** Opens a ring, or throws the cause and the remedy if the host refuses. */
    static Ring open() {
        MemorySegment params = MemorySegment.ofArray(new int[PARAMS_BYTES / Integer.BYTES]);
        long fd;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment filled = arena.allocate(PARAMS_BYTES, Long.BYTES);
            fd = Libc.call(Function.SYSCALL, SYS_SETUP, ENTRIES, filled.address());
            params.copyFrom(filled);
        }
        if (fd < 0) {
            throw refused(fd);
        }
        long queueBytes = Math.max(
                params.get(JAVA_INT, SQ_ARRAY) + (long) ENTRIES * Integer.BYTES,
                params.get(JAVA_INT, CQ_ARRAY) + params.get(JAVA_INT, CQ_ENTRIES) * ANSWER_BYTES);
        MemorySegment queues = null;
        try {
            // A filter may let a ring be made and still deny its use.
            long usable = (~params.get(JAVA_INT, FEATURES) & NEEDED_FEATURES) != 0 ? -Libc.ENOSYS : enter(fd, 0, 0);
            if (usable < 0) {
                throw refused(usable);
            }
            queues = map(fd, 0, queueBytes);
            return new Ring(fd, params, queues, map(fd, REQUESTS_IN_FILE, ENTRIES * REQUEST_BYTES));
        } catch (TierMemException e) {
            release(fd, queues);
            throw e;
        }
    }

    private static MemorySegment map(long fd, long offset, long bytes) {
        long address = Libc.call(Function.MMAP, 0, bytes, Libc.PROT_READ_WRITE, Libc.MAP_SHARED, fd, offset);
        if (address < 0) {
            throw refused(address);
        }
        return Libc.segment(address, bytes);
    }

    private static TierMemException refused(long result) {
        String remedy = switch ((int) -result) {
            case Libc.ENOMEM -> "raise ulimit -l or vm.max_map_count";
            case Libc.ENOSYS -> "use Linux 5.6 or later, and allow io_uring in the container's seccomp profile";
            default ->
                Libc.remedy(
                        result, "allow io_uring in the container's seccomp profile and in kernel.io_uring_disabled");
        };
        return new TierMemException(Reason.UNAVAILABLE, Libc.describe(result) + "; " + remedy);
    }

    /**
     * Reads from a file into at most {@link #ENTRIES} targets. Returns for each the bytes read, a negated errno, or 0
     * if the kernel did not take the request. It never returns while a read is in flight, as the memory may then be
     * given to others.
     */
    int[] read(int file, long[] offsets, List<MemorySegment> targets) {
        int[] results = new int[offsets.length];
        int start = get(SQ_TAIL);
        for (int i = 0; i < offsets.length; i++) {
            long at = ((start + i) & (ENTRIES - 1)) * REQUEST_BYTES;
            requests.set(JAVA_BYTE, at, OP_READ);
            requests.set(JAVA_INT, at + REQUEST_FD, file);
            requests.set(JAVA_LONG, at + REQUEST_OFFSET, offsets[i]);
            requests.set(JAVA_LONG, at + REQUEST_ADDRESS, targets.get(i).address());
            requests.set(
                    JAVA_INT,
                    at + REQUEST_LENGTH,
                    Math.toIntExact(targets.get(i).byteSize()));
            requests.set(JAVA_LONG, at + REQUEST_TAG, i);
        }
        set(SQ_TAIL, start + offsets.length);
        var _ = enter(fd, offsets.length, offsets.length);
        int taken = get(SQ_HEAD) - start;
        set(SQ_TAIL, start + taken); // The kernel looks only during a call, so the rest can be withdrawn.
        for (int left = taken - collect(results); left > 0; left -= collect(results)) {
            await(left);
        }
        return results;
    }

    /** Waits for some answers, or at least for a moment. It must not throw, since reads are in flight. */
    private void await(int answers) {
        try {
            if (enter(fd, 0, answers) < 0) {
                LockSupport.parkNanos(PAUSE_NANOS);
            }
        } catch (OutOfMemoryError _) {
            LockSupport.parkNanos(PAUSE_NANOS); // The answers come without a call too.
        }
    }

    private static long enter(long fd, int submit, int await) {
        return Libc.call(Function.SYSCALL, SYS_ENTER, fd, submit, await, ENTER_GETEVENTS, 0, 0);
    }

    /** Takes the answers that have come, and returns how many. */
    private int collect(int[] results) {
        int head = get(CQ_HEAD);
        int count = get(CQ_TAIL) - head;
        for (int i = 0; i < count; i++) {
            long at = place(CQ_ARRAY) + ((head + i) & (params.get(JAVA_INT, CQ_ENTRIES) - 1)) * ANSWER_BYTES;
            results[(int) queues.get(JAVA_LONG, at)] = queues.get(JAVA_INT, at + ANSWER_RESULT);
        }
        set(CQ_HEAD, head + count);
        return count;
    }

    private long place(int field) {
        return params.get(JAVA_INT, field);
    }

    private int get(int field) {
        return (int) INT.getAcquire(queues, place(field));
    }

    private void set(int field, int value) {
        INT.setRelease(queues, place(field), value);
    }

    void close() {
        release(fd, queues, requests);
    }

    private static void release(long fd, @Nullable MemorySegment... mappings) {
        for (MemorySegment mapping : mappings) {
            if (mapping != null) {
                Libc.call(Function.MUNMAP, mapping.address(), mapping.byteSize());
            }
        }
        Libc.call(Function.CLOSE, fd);
    }
}

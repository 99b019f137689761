package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Libc.Function;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Frames in a sparse memfd, frame <i>n</i> at page <i>n</i>. Transfers reach a frame through a private window on the
 * whole file, and installing maps the same bytes over a region's page. Frames are reused without being zeroed again,
 * and neighbouring frames at neighbouring pages merge into one mapping.
 *
 * <p>{@code MADV_COLLAPSE} makes a frame one huge page even where {@code shmem_enabled} is {@code never}, the usual
 * setting. Remapping it then writes one page-table entry and not 512.
 */
final class SharedFrames implements Frames {
    static final String HUGE_PAGES = "huge pages";
    static final String HUGE_PAGES_REMEDY =
            "use Linux 6.1 or later, or write 'advise' to /sys/kernel/mm/transparent_hugepage/shmem_enabled,"
                    + " and do not disable them for the process";

    static final String FILE_SIZE_REMEDY = "raise ulimit -f, which also bounds the shared memory that holds the frames";

    private static final int MFD_CLOEXEC = 1;
    private static final int MOST_IN_WINDOW = 32;

    private enum State {
        HUGE,
        SMALL_NEW,
        SMALL_REUSED
    }

    private final Descriptor file;
    private final Addresses window;
    private final Fallbacks fallbacks;
    /** Null for a frame without memory. The core hands a frame to one thread at a time. */
    private final @Nullable State[] states;

    private final boolean hugeOnFault;
    private final boolean boundByFileSize;
    private final AtomicInteger highest = new AtomicInteger();
    private final AtomicInteger inWindow = new AtomicInteger();
    private volatile boolean collapses = true;
    private volatile boolean anySmall;

    /** Makes room for some frames, or for as many as {@code ulimit -f} allows, since that bounds a memfd too. */
    SharedFrames(int wanted, Fallbacks fallbacks) {
        long largestFile = HostLimits.system().largestFile();
        if (largestFile < PAGE_SIZE) {
            throw new TierMemException(
                    Reason.UNAVAILABLE,
                    "Cannot create shared memory: files may hold only " + Sizes.format(largestFile) + "; "
                            + FILE_SIZE_REMEDY);
        }
        int capacity = (int) Math.min(wanted, largestFile / PAGE_SIZE);
        boundByFileSize = capacity < wanted;
        this.fallbacks = fallbacks;
        states = new State[capacity];
        hugeOnFault = HostLimits.system().sharedHugePagesOnFault();
        window = new Addresses(capacity * PAGE_SIZE);
        int fd = Libc.call(Function.MEMFD_CREATE, "tiermem", MFD_CLOEXEC, 0);
        file = new Descriptor(fd);
        try {
            long result = fd < 0 ? fd : Libc.call(Function.FTRUNCATE, fd, capacity * PAGE_SIZE);
            if (result < 0) {
                throw new TierMemException(
                        Reason.UNAVAILABLE,
                        "Cannot create shared memory: " + Libc.describe(result) + "; "
                                + Libc.remedy(result, "allow memfd_create"));
            }
            window.map(0, capacity, Libc.PROT_READ_WRITE, Libc.MAP_SHARED, fd, 0);
        } catch (TierMemException e) {
            close();
            throw e;
        }
        Libc.call(Function.MADVISE, window.of(0), capacity * PAGE_SIZE, Libc.MADV_HUGEPAGE);
    }

    @Override
    public Tier tier() {
        return Tier.DRAM;
    }

    @Override
    public int capacity() {
        return states.length;
    }

    @Override
    public String capacityRemedy() {
        return boundByFileSize ? FILE_SIZE_REMEDY : Frames.super.capacityRemedy();
    }

    @Override
    public MemorySegment frame(int frame) {
        MemorySegment bytes = Libc.segment(window.of(frame), PAGE_SIZE);
        if (states[frame] == null) {
            try {
                states[frame] = populate(frame, bytes);
            } catch (TierMemException e) {
                release(frame);
                throw e;
            }
            highest.accumulateAndGet(frame, Math::max);
        } else if (states[frame] == State.SMALL_NEW) {
            states[frame] = State.SMALL_REUSED;
        }
        return bytes;
    }

    private State populate(int frame, MemorySegment bytes) {
        if (collapses) {
            allocate(frame, 1);
            bytes.set(JAVA_BYTE, 0, (byte) 0);
            long result = Libc.call(Function.MADVISE, bytes.address(), PAGE_SIZE, Libc.MADV_COLLAPSE);
            if (result == 0) {
                return State.HUGE;
            }
            // Any other error is a shortage of huge pages, which may pass.
            if (result == -Libc.EINVAL) {
                collapses = false;
                if (!hugeOnFault) {
                    fallbacks.note(HUGE_PAGES, "No huge pages, so moving pages takes more CPU; " + HUGE_PAGES_REMEDY);
                }
            }
        } else if (hugeOnFault) {
            bytes.set(JAVA_BYTE, 0, (byte) 0);
        }
        allocate(frame, PAGE_SIZE);
        anySmall = true;
        return State.SMALL_NEW;
    }

    /** Takes memory by a call that can fail, where a fault could only raise a signal. */
    private void allocate(int frame, long bytes) {
        if (bytes < PAGE_SIZE && hugeOnFault) {
            return; // A small page here would stop the fault from taking a huge one.
        }
        long result = file.call(Function.FALLOCATE, 0, frame * PAGE_SIZE, bytes);
        if (result < 0) {
            throw new TierMemException(
                    Reason.NO_CAPACITY, "The system gave no memory: " + Libc.describe(result) + "; lower the budget");
        }
    }

    @Override
    public void install(int frame, Addresses addresses, long page, int protection) {
        file.map(frame, addresses, page, protection);
        leaveWindow(frame);
    }

    /**
     * Drops an installed frame's entries in the window, since a frame that is mapped twice counts twice in the process's
     * RSS. Each drop interrupts every CPU that runs the engine, so huge frames are dropped in batches of under 1% of the
     * memory in use. A small frame that streams keeps its entries: making all 512 again would cost more than its read.
     */
    private void leaveWindow(int frame) {
        if (anySmall) {
            if (states[frame] != State.SMALL_REUSED) {
                Libc.call(Function.MADVISE, window.of(frame), PAGE_SIZE, Libc.MADV_DONTNEED);
            }
        } else if (inWindow.incrementAndGet() > Math.min(MOST_IN_WINDOW, highest.get() / 128)) {
            inWindow.set(0);
            Libc.call(Function.MADVISE, window.of(0), (highest.get() + 1L) * PAGE_SIZE, Libc.MADV_DONTNEED);
        }
    }

    @Override
    public void release(int frame) {
        file.call(Function.FALLOCATE, Libc.PUNCH_HOLE, frame * PAGE_SIZE, PAGE_SIZE);
        states[frame] = null;
    }

    /** Returns the address of a frame in the window, whether or not it has memory. */
    long address(int frame) {
        return window.of(frame);
    }

    boolean hasMemory(int frame) {
        return states[frame] != null;
    }

    /** Returns whether a frame was made as one huge page. */
    boolean huge(int frame) {
        return states[frame] == State.HUGE;
    }

    @Override
    public void close() {
        window.release();
        file.close();
    }
}

package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;

/**
 * The physical memory of a GPU. Making it costs several times a page's transfer, so a frame keeps its handle from page
 * to page, and the handle of a run that is vacated waits as a spare for the next run of its size. Before any memory is
 * made, as much of the spares is freed, so the GPU never holds more than the budget.
 */
final class Handles {
    /** {@code CU_MEM_LOCATION_TYPE_DEVICE}. */
    static final int ON_DEVICE = 1;

    private static final int PINNED = 1;
    private static final int MINIMUM = 0;
    private static final int VIRTUAL_MEMORY_SUPPORTED = 102;
    private static final int RDMA_FLAG_SUPPORTED = 110;
    private static final int RDMA_FLAG_OFFSET = 25;

    private final Context context;
    private final Executor chores;
    private final MemorySegment properties;
    private final Map<Integer, Handle> ofFrame = new ConcurrentHashMap<>();
    /** Adding needs no lock. Taking holds the monitor, so that no memory is made while a spare is being freed. */
    private final Queue<Handle> spares = new ConcurrentLinkedQueue<>();

    private volatile boolean closed;

    record Handle(long id, long byteSize) {}

    /** Throws if the GPU cannot map single pages. */
    Handles(Context context, Executor chores) {
        this.context = context;
        this.chores = chores;
        if (context.get(Call.DEVICE_ATTRIBUTE, VIRTUAL_MEMORY_SUPPORTED, context.device) == 0) {
            throw Driver.unavailable(context
                    + " lacks CUDA's virtual memory management; use another GPU, or on a vGPU enable unified memory");
        }
        properties = properties(context, Arena.ofAuto());
        long granularity = context.get(Call.GRANULARITY, properties.address(), MINIMUM);
        if (granularity == 0 || PAGE_SIZE % granularity != 0) {
            throw Driver.unavailable(context + " maps memory in units of " + Sizes.format(granularity)
                    + ", which do not divide a page of 2 MiB; use another GPU");
        }
    }

    /**
     * Returns a {@code CUmemAllocationProp}. A drive or a network card reaches such memory only if it was made with the
     * flag for GPUDirect RDMA, which a GPU that lacks the feature refuses.
     */
    static MemorySegment properties(Context context, Arena arena) {
        MemorySegment properties = arena.allocate(32, 8);
        properties.set(JAVA_INT, 0, PINNED);
        properties.set(JAVA_INT, 8, ON_DEVICE);
        properties.set(JAVA_INT, 12, context.device);
        // A driver that does not know the attribute fails the call, and leaves the answer at zero.
        long rdma = Driver.out(
                answer -> context.driver.call(Call.DEVICE_ATTRIBUTE, answer, RDMA_FLAG_SUPPORTED, context.device));
        properties.set(JAVA_BYTE, RDMA_FLAG_OFFSET, (byte) rdma);
        return properties;
    }

    /** Returns a frame's handle, making it if need be. The context must be current. */
    Handle of(int frame) {
        Handle handle = ofFrame.get(frame);
        if (handle == null) {
            handle = take(PAGE_SIZE);
            ofFrame.put(frame, handle);
        }
        return handle;
    }

    /** Returns a spare of some size, or else new memory. The context must be current. */
    synchronized Handle take(long byteSize) {
        for (Handle spare : spares) {
            if (spare.byteSize == byteSize) {
                spares.remove(spare);
                return spare;
            }
        }
        freeSpares(byteSize);
        while (true) {
            try {
                return new Handle(context.get(Call.CREATE, byteSize, properties.address(), 0), byteSize);
            } catch (TierMemException e) {
                if (e.reason() != Reason.NO_CAPACITY || spares.isEmpty()) {
                    throw e;
                }
                freeSpares(Long.MAX_VALUE); // Another program has taken memory, and they may make up for it.
            }
        }
    }

    void keepAsSpare(Handle handle) {
        spares.add(handle);
        if (closed) {
            freeSpares(Long.MAX_VALUE);
        }
    }

    /** Frees a frame's memory soon. It neither calls the driver nor waits. */
    void release(int frame) {
        Handle handle = ofFrame.remove(frame);
        if (handle != null) {
            spares.add(handle);
            chores.execute(() -> freeIfSpare(handle));
        }
    }

    /** Frees the spares soon. It neither calls the driver nor waits. */
    void releaseSpares() {
        List<Handle> unwanted = List.copyOf(spares);
        chores.execute(() -> unwanted.forEach(this::freeIfSpare));
    }

    private synchronized void freeIfSpare(Handle handle) {
        if (spares.remove(handle)) {
            context.free(Call.RELEASE, handle.id);
        }
    }

    private synchronized void freeSpares(long byteSize) {
        for (long freed = 0; freed < byteSize && !spares.isEmpty(); ) {
            Handle oldest = spares.element();
            freeIfSpare(oldest);
            freed += oldest.byteSize;
        }
    }

    /** The driver keeps the memory of a frame that is installed until its space closes. */
    synchronized void close() {
        closed = true;
        spares.addAll(ofFrame.values());
        ofFrame.clear();
        freeSpares(Long.MAX_VALUE);
    }
}

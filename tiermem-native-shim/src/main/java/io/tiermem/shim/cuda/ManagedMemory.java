package io.tiermem.shim.cuda;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** Read-only data in CUDA's managed memory, which the driver pages. It is a peer that the self-test measures. */
public final class ManagedMemory {
    private static final int INTEGRATED = 18;
    private static final int CONCURRENT_MANAGED_ACCESS = 89;
    private static final int ATTACH_GLOBAL = 1;
    private static final int READ_MOSTLY = 1;

    private final GpuProbe probe;
    private final long address;
    private final long onGpu;

    /**
     * Makes the data on the host, and then takes all of the GPU's free memory but a budget, as managed memory has no
     * limit of its own. Both are freed with the probe.
     */
    public ManagedMemory(GpuProbe probe, long byteSize, long budget, Consumer<MemorySegment> fill) {
        this.probe = probe;
        Context context = probe.context;
        if (context.get(Call.DEVICE_ATTRIBUTE, INTEGRATED, context.device) != 0) {
            throw new UnsupportedOperationException("this GPU shares the host's memory, so it cannot be limited");
        } else if (context.get(Call.DEVICE_ATTRIBUTE, CONCURRENT_MANAGED_ACCESS, context.device) == 0) {
            throw new UnsupportedOperationException("this GPU does not page managed memory");
        }
        onGpu = Handles.ON_DEVICE | (long) context.device << Integer.SIZE;
        address =
                probe.keep(Call.FREE, context.with(() -> context.get(Call.MANAGED_ALLOCATE, byteSize, ATTACH_GLOBAL)));
        fill.accept(Driver.segment(address, byteSize));
        // With this advice the host keeps its copy, so an eviction writes nothing back.
        context.run(() -> probe.checkOptional(Call.ADVISE, address, byteSize, READ_MOSTLY, onGpu));
        leaveFree(budget);
    }

    /** Free memory may lie in pieces, so a request that fails is halved. */
    private void leaveFree(long budget) {
        long most = Long.MAX_VALUE;
        for (long pages; (pages = Math.min(most, (probe.freeMemory() - budget) / PAGE_SIZE)) > 0; ) {
            try {
                var _ = probe.allocate(pages * PAGE_SIZE);
            } catch (TierMemException e) {
                if (e.reason() != Reason.NO_CAPACITY) {
                    throw e;
                }
                most = pages / 2;
            }
        }
    }

    /** Returns the address of the first byte. */
    public long address() {
        return address;
    }

    /** Queues the move of some bytes to the GPU. */
    public void prefetch(long offset, long byteSize, ProbeStream stream) {
        probe.context.run(
                () -> probe.checkOptional(Call.PREFETCH, address + offset, byteSize, onGpu, 0, stream.handle));
    }
}

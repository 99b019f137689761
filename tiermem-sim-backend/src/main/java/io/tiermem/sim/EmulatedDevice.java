package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.sim.FaultSpec.Kind;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;

/** One runtime's frames on a GPU. They are only counted: bytes live in the pages, and do not outlast a mapping. */
final class EmulatedDevice implements DeviceStore, Endpoint {
    private final EmulatedHost machine;
    private final Gpu gpu;
    private final BitSet backed = new BitSet();
    private final BitSet installed = new BitSet();
    /** The sizes, in pages, of the handles that runs have left, oldest first. */
    private final Deque<Integer> spares = new ArrayDeque<>();

    private long pagesInRuns;
    private boolean closed;

    EmulatedDevice(EmulatedHost machine, Gpu gpu) {
        this.machine = machine;
        this.gpu = gpu;
    }

    @Override
    public Tier tier() {
        return Tier.HBM;
    }

    @Override
    public Part part() {
        return gpu.memory;
    }

    @Override
    public Gpu gpu() {
        return gpu;
    }

    @Override
    public int ordinal() {
        return gpu.ordinal;
    }

    @Override
    public String name() {
        return "Emulated " + gpu.memory.profile().name();
    }

    @Override
    public int capacity() {
        return machine.frames(gpu.memory);
    }

    @Override
    public long defaultBudget() {
        return machine.defaultBudget(gpu.memory);
    }

    @Override
    public boolean reaches(DeviceStore peer) {
        return gpu.peerLink != null;
    }

    @Override
    public boolean readsDrivesDirectly() {
        return gpu.directStorage;
    }

    @Override
    public DeviceSpace reserve(long byteSize, Pins pins) {
        gpu.requirePresent();
        var space = new EmulatedDeviceSpace(machine, this, byteSize, pins);
        gpu.spaces.put(space.address(), space);
        return space;
    }

    /** Throws if the GPU is lost, or if a fault strikes this operation. */
    void operate(String operation, Runnable damage) {
        if (!gpu.lost() && machine.faults.strike(Kind.LOST, this) != null) {
            gpu.lose();
        }
        gpu.requirePresent();
        machine.faults.mayFail(this, operation, damage);
    }

    synchronized void attach(int frame) {
        if (installed.get(frame)) {
            throw new IllegalStateException("Frame " + frame + " of GPU " + gpu.ordinal + " is behind two pages");
        }
        if (!backed.get(frame)) {
            create(1);
            backed.set(frame);
        }
        installed.set(frame);
    }

    /** Makes a handle, after freeing as much spare memory, so that the runtime never holds more than it has used. */
    private void create(int pages) {
        for (long freed = 0; freed < pages && !spares.isEmpty(); ) {
            freed += spares.element();
            free(spares.remove());
        }
        machine.faults.mayBeFull(this);
        if (gpu.freeFrames.getAndUpdate(free -> free < pages ? free : free - pages) < pages) {
            throw new TierMemException(
                    Reason.NO_CAPACITY, "Emulated GPU " + gpu.ordinal + " is out of memory; lower the HBM budgets");
        }
        chargeMapping(gpu.costs.create());
    }

    private void free(int pages) {
        gpu.freeFrames.addAndGet(pages);
        chargeMapping(gpu.costs.release());
    }

    void chargeMapping(long nanos) {
        machine.fabric.charge(gpu, bill -> bill.mappingNanos += nanos);
    }

    void chargeCopies(long calls, long bytesIn, long bytesOut) {
        machine.fabric.charge(gpu, bill -> {
            bill.copyCalls += calls;
            bill.bytesIn += bytesIn;
            bill.bytesOut += bytesOut;
        });
    }

    /**
     * Charges for a read from a drive, and returns whether it went directly. As the CUDA adapter does, it takes up a read
     * that stopped short, and goes through the pinned ring, a page at a time, once a read has been refused.
     */
    boolean chargeRead(Endpoint drive, long bytes) {
        if (gpu.directStorage && machine.faults.strike(Kind.REFUSED_READ, drive) != null) {
            gpu.directStorage = false;
        }
        boolean direct = gpu.directStorage;
        chargeCopies(direct ? 1 : Math.ceilDiv(bytes, machine.pageSize), bytes, 0);
        if (direct && machine.faults.strike(Kind.SHORT_READ, drive) != null) {
            machine.fabric.charge(
                    gpu, bill -> bill.driveNanos += drive.part().read().latencyNanos());
        }
        return direct;
    }

    synchronized void attachRun(int pages) {
        if (!spares.removeFirstOccurrence(pages)) {
            create(pages);
        }
        pagesInRuns += pages;
    }

    synchronized void detachRun(int pages) {
        if (!closed) {
            pagesInRuns -= pages;
            spares.add(pages);
        }
    }

    @Override
    public synchronized void releaseSpares() {
        spares.forEach(this::free);
        spares.clear();
    }

    synchronized void detach(int frame) {
        installed.clear(frame);
    }

    @Override
    public synchronized void release(int frame) {
        if (installed.get(frame)) {
            throw new IllegalStateException(
                    "Frame " + frame + " of GPU " + gpu.ordinal + " was released while it was behind a page");
        }
        if (backed.get(frame)) {
            backed.clear(frame);
            free(1);
        }
    }

    synchronized void close() {
        gpu.freeFrames.addAndGet(backed.cardinality()
                + pagesInRuns
                + spares.stream().mapToLong(Integer::longValue).sum());
        closed = true;
        pagesInRuns = 0;
        spares.clear();
        backed.clear();
    }
}

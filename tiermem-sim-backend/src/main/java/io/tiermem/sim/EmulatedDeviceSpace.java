package io.tiermem.sim;

import static io.tiermem.sim.EmulatedFrames.JUNK;

import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore.Pins;
import io.tiermem.api.spi.FrameStore;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/** A region on an emulated GPU. Its addresses are numbers that only a kernel can follow. A failed copy leaves junk. */
final class EmulatedDeviceSpace implements DeviceSpace {
    final long byteSize;

    private final EmulatedHost machine;
    private final EmulatedDevice device;
    private final Pins pins;
    private final long address;
    private final Addresses bytes;
    private final Map<Long, Integer> frames = new HashMap<>();

    EmulatedDeviceSpace(EmulatedHost machine, EmulatedDevice device, long byteSize, Pins pins) {
        this.machine = machine;
        this.device = device;
        this.byteSize = byteSize;
        this.pins = pins;
        address = device.gpu().takeAddresses((Math.ceilDiv(byteSize, machine.pageSize) + 1) * machine.pageSize);
        bytes = new Addresses(byteSize, machine);
    }

    @Override
    public long address() {
        return address;
    }

    @Override
    public synchronized void install(long page, int frame) {
        if (frames.containsKey(page)) {
            throw new IllegalStateException("Page " + page + " on GPU " + device.ordinal() + " is not vacant");
        }
        device.operate("a mapping", () -> {});
        bytes.page(page).fill(JUNK);
        device.attach(frame);
        frames.put(page, frame);
    }

    @Override
    public synchronized void vacate(long page) {
        Integer frame = frames.get(page);
        if (frame != null) {
            if (!device.gpu().lost()) {
                machine.faults.mayFail(device, "an unmapping", () -> {});
            }
            frames.remove(page);
            device.detach(frame);
            device.gpu().unmapped();
        }
    }

    private synchronized MemorySegment installed(long page) {
        device.gpu().requirePresent();
        if (!frames.containsKey(page)) {
            throw new IllegalStateException("Page " + page + " on GPU " + device.ordinal() + " has no frame");
        }
        return bytes.page(page);
    }

    /** Returns the target of a copy, unless the copy fails. */
    private MemorySegment copyTo(MemorySegment target) {
        device.operate("a copy", () -> target.fill(JUNK));
        return target;
    }

    @Override
    public void zero(long page, boolean demand) {
        copyTo(installed(page)).fill((byte) 0);
    }

    @Override
    public void clear(long page, long offset, long byteSize) {
        MemorySegment whole = installed(page);
        copyTo(machine.countOnly ? whole : whole.asSlice(offset, byteSize)).fill((byte) 0);
    }

    @Override
    public void upload(long page, FrameStore store, int frame, boolean demand) {
        copyTo(installed(page)).copyFrom(store.frame(frame));
    }

    @Override
    public void upload(long page, Consumer<MemorySegment> fill, boolean demand) {
        fill.accept(copyTo(installed(page)));
    }

    @Override
    public void download(long page, FrameStore store, int frame, boolean demand) {
        MemorySegment source = installed(page);
        copyTo(store.frame(frame)).copyFrom(source);
    }

    @Override
    public void copyFrom(long page, DeviceSpace peer, boolean demand) {
        MemorySegment source = ((EmulatedDeviceSpace) peer).installed(page);
        copyTo(installed(page)).copyFrom(source);
    }

    /** Checks a kernel's access. It holds no lock while it asks the runtime about leases. */
    MemorySegment access(long from, long length, boolean write, Arena lifetime) {
        Gpu gpu = device.gpu();
        long offset = from - address;
        if (length > byteSize - offset) {
            throw gpu.violation(address + byteSize, "is past the end of its region");
        }
        for (long page = offset / machine.pageSize; page * machine.pageSize < offset + length; page++) {
            if (!pins.allow(page, write)) {
                throw gpu.violation(
                        Math.max(from, address + page * machine.pageSize),
                        write && pins.allow(page, false)
                                ? "it writes under a lease for reading, not one on range.forWrite()"
                                : "no lease holds");
            }
            var _ = installed(page);
        }
        return machine.countOnly ? Addresses.NOTHING : bytes.view(offset, length, lifetime);
    }

    @Override
    public synchronized void close() {
        device.gpu().spaces.remove(address);
        frames.values().forEach(device::detach);
        frames.clear();
        bytes.close();
    }
}

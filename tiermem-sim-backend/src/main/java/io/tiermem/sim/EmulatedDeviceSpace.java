package io.tiermem.sim;

import static io.tiermem.sim.EmulatedFrames.JUNK;

import io.tiermem.api.spi.Checksums;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore.Pins;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** A region on an emulated GPU. Its addresses are numbers that only a kernel can follow. A failed copy leaves junk. */
final class EmulatedDeviceSpace implements DeviceSpace {
    final long byteSize;

    private final EmulatedHost machine;
    private final EmulatedDevice device;
    private final Pins pins;
    private final long address;
    private final Addresses bytes;
    private final Map<Long, Integer> frames = new HashMap<>();
    /** The number of pages in each run, by its first page. */
    private final TreeMap<Long, Integer> runs = new TreeMap<>();
    /** The peers that have been granted access to each handle, by its first page. */
    private final Map<Long, BitSet> grants = new HashMap<>();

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
        map(page, 1, () -> device.attach(frame));
        frames.put(page, frame);
    }

    @Override
    public synchronized void installRun(long firstPage, int pages) {
        map(firstPage, pages, () -> device.attachRun(pages));
        runs.put(firstPage, pages);
    }

    private void map(long firstPage, int pages, Runnable attach) {
        if (pages < 1 || firstPage < 0 || firstPage + pages > Math.max(1, Math.ceilDiv(byteSize, machine.pageSize))) {
            throw misuse(firstPage, "does not start " + pages + " pages of its region");
        }
        for (long page = firstPage; page < firstPage + pages; page++) {
            if (hasMemory(page)) {
                throw misuse(page, "is not vacant");
            }
        }
        device.operate("a mapping", () -> {});
        attach.run();
        device.chargeMapping(device.gpu().costs.map());
        bytes.slice(firstPage * machine.pageSize, pages * machine.pageSize).fill(JUNK);
    }

    @Override
    public synchronized void vacate(long page) {
        Integer frame = frames.get(page);
        if (frame != null) {
            unmap(page);
            frames.remove(page);
            device.detach(frame);
        } else if (hasMemory(page)) {
            throw misuse(page, "is part of a run, which can only be vacated whole");
        }
    }

    @Override
    public synchronized void vacateRun(long firstPage, int pages) {
        if (runs.getOrDefault(firstPage, 0) == pages) {
            unmap(firstPage);
            runs.remove(firstPage);
            device.detachRun(pages);
        } else if (hasMemory(firstPage)) {
            throw misuse(firstPage, "does not start a run of " + pages + " pages");
        }
    }

    private void unmap(long firstPage) {
        if (!device.gpu().lost()) {
            machine.faults.mayFail(device, "an unmapping", () -> {});
        }
        device.chargeMapping(device.gpu().costs.unmap());
        grants.remove(firstPage);
    }

    private boolean hasMemory(long page) {
        Map.Entry<Long, Integer> run = runs.floorEntry(page);
        return (run != null && page < run.getKey() + run.getValue()) || frames.containsKey(page);
    }

    private IllegalStateException misuse(long page, String problem) {
        return new IllegalStateException("Page " + page + " on GPU " + device.ordinal() + " " + problem);
    }

    private MemorySegment installed(long page) {
        return installed(page * machine.pageSize, machine.pageSize);
    }

    private synchronized MemorySegment installed(long offset, long length) {
        device.gpu().requirePresent();
        for (long page = offset / machine.pageSize; page * machine.pageSize < offset + length; page++) {
            if (!hasMemory(page)) {
                throw misuse(page, "has no frame");
            }
        }
        return bytes.slice(offset, length);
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
        upload(wholePage(page, store, frame), demand);
    }

    @Override
    public void upload(long page, Consumer<MemorySegment> fill, boolean demand) {
        device.chargeCopies(1, machine.pageSize, 0);
        fill.accept(copyTo(installed(page)));
    }

    @Override
    public void download(long page, FrameStore store, int frame, boolean demand) {
        download(wholePage(page, store, frame), demand);
    }

    private List<Piece> wholePage(long page, FrameStore store, int frame) {
        return List.of(new Piece(page * machine.pageSize, store, frame, 0, machine.pageSize));
    }

    @Override
    public void upload(List<Piece> pieces, boolean demand) {
        device.chargeCopies(calls(pieces), bytes(pieces), 0);
        for (Piece piece : pieces) {
            copyTo(installed(piece.offset(), piece.byteSize())).copyFrom(onHost(piece));
        }
    }

    @Override
    public void download(List<Piece> pieces, boolean demand) {
        device.chargeCopies(calls(pieces), 0, bytes(pieces));
        for (Piece piece : pieces) {
            MemorySegment source = installed(piece.offset(), piece.byteSize());
            copyTo(onHost(piece)).copyFrom(source);
        }
    }

    private static long bytes(List<Piece> pieces) {
        return pieces.stream().mapToLong(Piece::byteSize).sum();
    }

    /** Counts the pieces that do not continue the one before, on the device and on the host. */
    private long calls(List<Piece> pieces) {
        return IntStream.range(0, pieces.size())
                .filter(i -> i == 0 || !continues(pieces.get(i - 1), pieces.get(i)))
                .count();
    }

    private boolean continues(Piece before, Piece next) {
        long hostDistance =
                (next.frame() - before.frame()) * machine.pageSize + next.frameOffset() - before.frameOffset();
        return next.store().equals(before.store())
                && hostDistance == before.byteSize()
                && next.offset() - before.offset() == before.byteSize();
    }

    private MemorySegment onHost(Piece piece) {
        Objects.checkFromIndexSize(piece.frameOffset(), piece.byteSize(), machine.pageSize);
        MemorySegment frame = piece.store().frame(piece.frame());
        return machine.countOnly ? frame : frame.asSlice(piece.frameOffset(), piece.byteSize());
    }

    @Override
    public void read(long offset, FileSpace file, long fileOffset, long byteSize, boolean demand) {
        var source = (EmulatedFile) file;
        var _ = device.chargeRead(source, byteSize);
        source.readExactly(fileOffset, byteSize, copyTo(installed(offset, byteSize)));
    }

    @Override
    public int read(long page, Drive drive, long slot, boolean demand) {
        MemorySegment target = copyTo(installed(page));
        drive.read(slot, target);
        if (device.chargeRead((Endpoint) drive, machine.pageSize)) {
            device.chargeCopies(1, 0, machine.pageSize); // The host must see the bytes to take their checksum.
        }
        return Checksums.of(target);
    }

    @Override
    public void copyFrom(long page, DeviceSpace peer, boolean demand) {
        MemorySegment source = ((EmulatedDeviceSpace) peer).lend(page, device.ordinal());
        copyTo(installed(page)).copyFrom(source);
    }

    /** Returns a page for another GPU to copy. A linked peer is granted access the first time that it asks for a handle. */
    private synchronized MemorySegment lend(long page, int peer) {
        MemorySegment source = installed(page);
        if (device.gpu().peerLink != null) {
            long handle = frames.containsKey(page) ? page : Objects.requireNonNull(runs.floorKey(page));
            BitSet granted = grants.computeIfAbsent(handle, _ -> new BitSet());
            if (!granted.get(peer)) {
                granted.set(peer);
                device.chargeMapping(device.gpu().costs.map());
            }
        }
        return source;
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
        runs.values().forEach(device::detachRun);
        runs.clear();
        bytes.close();
    }
}

package io.tiermem.sim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Drive;
import io.tiermem.sim.FaultSpec.Kind;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;

/** An emulated scratch file, on the Java heap. Its folder is only a name. A slot that is not reserved cannot be used. */
final class EmulatedDrive implements Drive, Endpoint {
    /** The drive under a folder, which runtimes share. */
    record Hardware(Part part, AtomicLong free) {
        Hardware(Profile profile, Clock clock) {
            this(Part.shared(profile, clock), new AtomicLong(profile.capacity()));
        }
    }

    private final Path folder;
    private final Hardware hardware;
    private final long pageSize;
    private final Injector faults;
    /** The reserved runs, from start to end. */
    private final TreeMap<Long, Long> reserved = new TreeMap<>();

    private final TreeMap<Long, byte[]> slots = new TreeMap<>();

    EmulatedDrive(Path folder, Hardware hardware, EmulatedHost machine) {
        this.folder = folder;
        this.hardware = hardware;
        pageSize = machine.pageSize;
        faults = machine.faults;
    }

    @Override
    public Part part() {
        return hardware.part;
    }

    @Override
    public Tier tier() {
        return Tier.NVME;
    }

    @Override
    public String name() {
        return "the emulated scratch file in " + folder;
    }

    @Override
    public long freeBytes() {
        return hardware.free.get();
    }

    @Override
    public synchronized void reserve(long slot, long count) {
        faults.mayBeFull(this);
        if (hardware.free.addAndGet(-count * pageSize) < 0) {
            hardware.free.addAndGet(count * pageSize);
            throw new TierMemException(Reason.NO_CAPACITY, "No space for " + name() + "; free some, or add a folder");
        }
        reserved.put(slot, slot + count);
    }

    @Override
    public synchronized void release(long slot, long count) {
        long end = slot + count;
        slots.subMap(slot, end).clear();
        for (Map.Entry<Long, Long> run; (run = reserved.lowerEntry(end)) != null && run.getValue() > slot; ) {
            long from = run.getKey();
            long to = run.getValue();
            reserved.remove(from);
            hardware.free.addAndGet((Math.min(to, end) - Math.max(from, slot)) * pageSize);
            if (from < slot) {
                reserved.put(from, slot);
            }
            if (to > end) {
                reserved.put(end, to);
            }
        }
    }

    private void requireReserved(long slot) {
        Map.Entry<Long, Long> run = reserved.floorEntry(slot);
        if (run == null || run.getValue() <= slot) {
            throw new IllegalStateException("Slot " + slot + " of " + name() + " is not reserved");
        }
    }

    @Override
    public synchronized void write(long slot, MemorySegment frame) {
        requireReserved(slot);
        byte[] bytes = frame.toArray(JAVA_BYTE);
        faults.mayFail(this, "a write", () -> {
            Arrays.fill(bytes, EmulatedFrames.JUNK);
            slots.put(slot, bytes);
        });
        if (faults.strike(Kind.MISDIRECTED_WRITE, this) != null) {
            long[] others = slots.keySet().stream()
                    .filter(other -> other != slot)
                    .mapToLong(Long::longValue)
                    .toArray();
            if (others.length > 0) {
                slots.put(others[faults.draw(others.length)], bytes);
            }
            return;
        }
        if (faults.strike(Kind.TORN_WRITE, this) != null) {
            int tear = 1 + faults.draw(bytes.length - 1);
            System.arraycopy(stored(slot, bytes.length), tear, bytes, tear, bytes.length - tear);
        } else if (faults.strike(Kind.BIT_FLIP, this) != null) {
            bytes[faults.draw(bytes.length)] ^= (byte) (1 << faults.draw(Byte.SIZE));
        }
        slots.put(slot, bytes);
    }

    private byte[] stored(long slot, int length) {
        byte[] bytes = slots.get(slot);
        return bytes == null ? new byte[length] : bytes;
    }

    @Override
    public synchronized void read(long slot, MemorySegment frame) {
        requireReserved(slot);
        faults.mayFail(this, "a read", () -> frame.fill(EmulatedFrames.JUNK));
        frame.copyFrom(MemorySegment.ofArray(stored(slot, (int) frame.byteSize())));
    }
}

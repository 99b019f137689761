package io.tiermem.sim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Folder;
import io.tiermem.sim.FaultSpec.Kind;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** An open folder on an emulated drive. Its files are on the Java heap, and last as long as the machine. A count-only machine keeps the indexes, and of the direct files, which hold the blocks, only the sizes. */
final class EmulatedFolder implements Folder, Endpoint {
    private static final int SECTOR = 4096;

    /** What the machine keeps of a folder. It is the monitor for all of it. */
    static final class Contents {
        private final SortedMap<String, Bytes> files = new TreeMap<>();
        private boolean locked;
    }

    /** A sparse file. */
    private static final class Bytes {
        final Map<Long, byte[]> sectors = new HashMap<>();
        long size;

        void copy(long offset, MemorySegment memory, boolean write) {
            for (long done = 0; done < memory.byteSize(); ) {
                int within = (int) ((offset + done) % SECTOR);
                int count = (int) Math.min(SECTOR - within, memory.byteSize() - done);
                byte[] sector = sectors.computeIfAbsent((offset + done) / SECTOR, _ -> new byte[SECTOR]);
                if (write) {
                    MemorySegment.copy(memory, JAVA_BYTE, done, sector, within, count);
                } else {
                    MemorySegment.copy(sector, within, memory, JAVA_BYTE, done, count);
                }
                done += count;
            }
        }

        void zero(long from, long to) {
            for (long sector = from / SECTOR; from < to && sector * SECTOR < to; sector++) {
                byte[] bytes = sectors.get(sector);
                if (bytes != null) {
                    long start = sector * SECTOR;
                    Arrays.fill(bytes, (int) Math.max(0, from - start), (int) Math.min(SECTOR, to - start), (byte) 0);
                }
            }
        }
    }

    private final Path path;
    private final Contents contents;
    private final EmulatedDrive.Hardware drive;
    private final EmulatedHost machine;
    private final Endpoint memory;
    private boolean closed;

    EmulatedFolder(Path path, Contents contents, EmulatedHost machine, Endpoint memory) {
        this.path = path;
        this.contents = contents;
        this.machine = machine;
        this.memory = memory;
        drive = machine.drive(path);
        synchronized (contents) {
            if (contents.locked) {
                throw new TierMemException(
                        Reason.UNAVAILABLE, "Another KV cache has " + this + " open; close it, or name another");
            }
            contents.locked = true;
        }
    }

    @Override
    public Part part() {
        return drive.part();
    }

    @Override
    public Tier tier() {
        return Tier.NVME;
    }

    @Override
    public List<String> names() {
        synchronized (contents) {
            return List.copyOf(contents.files.keySet());
        }
    }

    @Override
    public boolean keepsBytes() {
        return !machine.countOnly;
    }

    @Override
    public File open(String name, boolean direct) {
        synchronized (contents) {
            return new Handle(contents.files.computeIfAbsent(name, _ -> new Bytes()), keepsBytes() || !direct);
        }
    }

    @Override
    public void delete(String name) {
        act(() -> {
            Bytes old = contents.files.remove(name);
            drive.free().addAndGet(old == null ? 0 : old.size);
        });
    }

    private void act(Runnable action) {
        synchronized (contents) {
            if (closed) {
                throw new TierMemException(Reason.IO, this + " is closed");
            }
            action.run();
        }
    }

    @Override
    public void submit(long byteSize, boolean write, Runnable job) {
        machine.fabric.transfer(
                write ? memory : this, write ? this : memory, byteSize, !write, () -> machine.clock.execute(job));
    }

    @Override
    public void close() {
        synchronized (contents) {
            contents.locked &= closed;
            closed = true;
        }
    }

    @Override
    public String toString() {
        return "the emulated folder " + path;
    }

    private final class Handle implements File {
        private final Bytes bytes;
        private final boolean stores;
        private final Injector faults = machine.faults;
        private final Endpoint place = EmulatedFolder.this;

        Handle(Bytes bytes, boolean stores) {
            this.bytes = bytes;
            this.stores = stores;
        }

        /** Returns the part of some memory whose bytes really move. */
        private MemorySegment moved(MemorySegment memory) {
            return stores ? memory : memory.asSlice(0, 0);
        }

        @Override
        public long size() {
            synchronized (contents) {
                return bytes.size;
            }
        }

        @Override
        public void resize(long byteSize) {
            act(() -> {
                long growth = byteSize - bytes.size;
                if (growth > 0) {
                    faults.mayBeFull(place);
                }
                if (drive.free().addAndGet(-growth) < 0) {
                    drive.free().addAndGet(growth);
                    throw new TierMemException(Reason.NO_CAPACITY, "No space in " + place + "; lower the quota");
                }
                bytes.zero(byteSize, bytes.size);
                bytes.size = byteSize;
            });
        }

        private void requireInside(long offset, long byteSize) {
            if (offset < 0 || offset + byteSize > bytes.size) {
                throw new IllegalStateException("Offset " + offset + " is outside its file in " + place);
            }
        }

        @Override
        public void read(long offset, MemorySegment into) {
            act(() -> {
                requireInside(offset, into.byteSize());
                faults.mayFail(place, "a read", () -> moved(into).fill(EmulatedFrames.JUNK));
                bytes.copy(offset, moved(into), false);
            });
        }

        @Override
        public void write(long offset, MemorySegment from) {
            act(() -> {
                requireInside(offset, from.byteSize());
                byte[] data = moved(from).toArray(JAVA_BYTE);
                MemorySegment written = MemorySegment.ofArray(data);
                faults.mayFail(place, "a write", () -> bytes.copy(offset, written.fill(EmulatedFrames.JUNK), true));
                if (faults.strike(Kind.MISDIRECTED_WRITE, place) != null) {
                    bytes.copy((long) faults.draw((int) (bytes.size / data.length)) * data.length, written, true);
                } else if (faults.strike(Kind.TORN_WRITE, place) != null) {
                    bytes.copy(offset, written.asSlice(0, faults.draw(data.length)), true);
                } else {
                    if (faults.strike(Kind.BIT_FLIP, place) != null) {
                        data[faults.draw(data.length)] ^= (byte) (1 << faults.draw(Byte.SIZE));
                    }
                    bytes.copy(offset, written, true);
                }
            });
        }

        @Override
        public void erase(long offset, long byteSize) {
            act(() -> {
                requireInside(offset, byteSize);
                faults.mayFail(place, "an erasure", () -> {});
                bytes.zero(offset, offset + byteSize);
            });
        }

        @Override
        public void sync() {
            act(() -> faults.mayFail(place, "a sync", () -> {}));
        }

        @Override
        public void close() {}
    }
}

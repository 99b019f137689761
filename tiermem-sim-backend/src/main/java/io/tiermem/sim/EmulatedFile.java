package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A real file, or one of zeros, on the emulated drive. Pure Java cannot remap, so its addresses always show the file itself; installing
 * checks that the frame would have shown the same.
 */
final class EmulatedFile implements FileSpace, Endpoint {
    private record Installed(EmulatedFrames store, int frame) {}

    private interface Mapper<E extends Exception> {
        MemorySegment map(Arena arena) throws E;
    }

    private final Path path;
    private final EmulatedHost machine;
    private final @Nullable BasicFileAttributes opened;
    private final Arena mapping;
    private final MemorySegment bytes;
    private final Map<Long, Installed> pages = new HashMap<>();

    static EmulatedFile zeros(Path path, long byteSize, EmulatedHost machine) {
        return new EmulatedFile(
                path, machine, null, arena -> Addresses.sparse(byteSize, arena).asReadOnly());
    }

    static EmulatedFile open(Path path, EmulatedHost machine) {
        try {
            BasicFileAttributes opened = Files.readAttributes(path, BasicFileAttributes.class);
            if (!opened.isRegularFile()) {
                throw new TierMemException(
                        Reason.BAD_INPUT, "Cannot map " + path + ": it is not a regular file; name one");
            }
            try (FileChannel channel = FileChannel.open(path)) {
                return new EmulatedFile(
                        path,
                        machine,
                        opened,
                        arena -> channel.map(FileChannel.MapMode.READ_ONLY, 0, opened.size(), arena));
            }
        } catch (IOException | UnsupportedOperationException e) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "Cannot open " + path + ": " + e.getClass().getSimpleName() + "; "
                            + Remedies.of(e, "check the path"),
                    e);
        }
    }

    @SuppressWarnings("MustBeClosedChecker") // close() closes it.
    private <E extends Exception> EmulatedFile(
            Path path, EmulatedHost machine, @Nullable BasicFileAttributes opened, Mapper<E> mapper) throws E {
        this.path = path;
        this.machine = machine;
        this.opened = opened;
        mapping = Arena.ofShared();
        bytes = mapper.map(mapping);
    }

    @Override
    public Part part() {
        return machine.files;
    }

    @Override
    public Tier tier() {
        return Tier.NVME;
    }

    @Override
    public long byteSize() {
        return bytes.byteSize();
    }

    @Override
    @SuppressWarnings("restricted")
    public MemorySegment view(long offset, long byteSize, Arena arena) {
        return bytes.asSlice(offset, byteSize).reinterpret(arena, null);
    }

    @Override
    public void read(long page, MemorySegment frame) {
        if (changed()) {
            throw FileSpace.changed(path);
        }
        machine.faults.mayFail(this, "a read", () -> frame.fill(EmulatedFrames.JUNK));
        MemorySegment source = page(page);
        frame.copyFrom(source).asSlice(source.byteSize()).fill((byte) 0);
    }

    @Override
    public long readAt(long offset, MemorySegment target) {
        if (changed()) {
            throw FileSpace.changed(path);
        }
        long size = Math.min(target.byteSize(), byteSize() - offset);
        MemorySegment filled = target.asSlice(0, machine.countOnly ? 0 : size);
        machine.faults.mayFail(this, "a read", () -> filled.fill(EmulatedFrames.JUNK));
        filled.copyFrom(bytes.asSlice(offset, filled.byteSize()));
        return size;
    }

    /** Fills a GPU's memory with bytes that must lie within the file. The target is empty if bytes are only counted. */
    void readExactly(long offset, long length, MemorySegment target) {
        Objects.checkFromIndexSize(offset, length, byteSize());
        var _ = readAt(offset, target);
    }

    private boolean changed() {
        if (opened == null) {
            return false;
        }
        try {
            BasicFileAttributes now = Files.readAttributes(path, BasicFileAttributes.class);
            return Objects.equals(now.fileKey(), opened.fileKey())
                    && (now.size() != opened.size() || !now.lastModifiedTime().equals(opened.lastModifiedTime()));
        } catch (IOException _) {
            return false; // The name is gone, but the mapping keeps the file.
        }
    }

    private MemorySegment page(long page) {
        long start = page * machine.pageSize;
        return machine.countOnly
                ? Addresses.NOTHING
                : bytes.asSlice(start, Math.min(machine.pageSize, byteSize() - start));
    }

    @Override
    public synchronized void install(long page, FrameStore store, int frame) {
        vacate(page);
        MemorySegment source = page(page);
        if (store.frame(frame).asSlice(0, source.byteSize()).mismatch(source) >= 0) {
            throw new IllegalStateException("Frame " + frame + " does not hold page " + page + " of " + path);
        }
        ((EmulatedFrames) store).attach(frame, store.frame(frame));
        pages.put(page, new Installed((EmulatedFrames) store, frame));
    }

    @Override
    public synchronized void vacate(long page) {
        Installed old = pages.remove(page);
        if (old != null) {
            old.store.detach(old.frame);
        }
    }

    @Override
    public synchronized void close() {
        pages.values().forEach(old -> old.store.detach(old.frame));
        pages.clear();
        mapping.close();
    }
}

package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.shim.Libc.Function;
import io.tiermem.shim.cuda.DirectFile;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A file behind a region. One descriptor serves the mapping and the reads, so a rename cannot split them. */
final class MappedFile implements FileSpace, DirectFile.Source {
    static final String DIRECT_IO = "direct I/O";
    static final String DIRECT_IO_REMEDY = "keep the files on a local ext4 or XFS file system";

    private static final int LARGEST_SECTOR = 4096;

    private final Path path;
    private final int fd;
    private final FileStatus opened;
    private final Addresses addresses;
    private final Fallbacks fallbacks;
    private final Rings rings;
    private final DirectFile forGpus;
    private volatile boolean direct;

    static MappedFile open(Path path, Fallbacks fallbacks, Rings rings, boolean allowDirect) {
        if (!path.getFileSystem().equals(FileSystems.getDefault())) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "Cannot map " + path.toUri() + ": it is not a plain file; extract it first");
        }
        // Without O_NONBLOCK, opening a named pipe would wait for a writer.
        int fd = Libc.call(Function.OPEN, path.toAbsolutePath().toString(), Libc.O_CLOEXEC | Libc.O_NONBLOCK, 0);
        if (fd < 0) {
            String remedy = switch (-fd) {
                case Libc.EACCES, Libc.EPERM -> "give this user read access";
                default -> Libc.remedy(fd, "check the path");
            };
            throw new TierMemException(
                    Reason.BAD_INPUT, "Cannot open " + path + ": " + Libc.describe(fd) + "; " + remedy);
        }
        try {
            return new MappedFile(path, fd, fallbacks, rings, allowDirect);
        } catch (RuntimeException e) {
            Libc.call(Function.CLOSE, fd);
            throw e;
        }
    }

    private MappedFile(Path path, int fd, Fallbacks fallbacks, Rings rings, boolean allowDirect) {
        this.path = path;
        this.fd = fd;
        this.fallbacks = fallbacks;
        this.rings = rings;
        forGpus = DirectFiles.of(fd, path.toString());
        opened = FileStatus.of(fd, path);
        if (!opened.regular()) {
            throw new TierMemException(Reason.BAD_INPUT, "Cannot map " + path + ": it is not a regular file; name one");
        }
        addresses = new Addresses(opened.size());
        try {
            if (opened.size() > 0) {
                addresses.map(0, Math.ceilDiv(opened.size(), PAGE_SIZE), Libc.PROT_READ, Libc.MAP_SHARED, fd, 0);
            }
        } catch (TierMemException e) {
            addresses.release();
            throw e;
        }
        direct = allowDirect
                && opened.directAlignment() != 0
                && Libc.call(Function.FCNTL, fd, Libc.F_SETFL, Abi.host().oDirect()) == 0;
        if (!direct) {
            useBufferedReads();
        }
    }

    private void useBufferedReads() {
        Libc.call(Function.FCNTL, fd, Libc.F_SETFL, 0);
        direct = false;
        fallbacks.note(
                DIRECT_IO, "No direct I/O for " + path + ", so reads pass through the page cache; " + DIRECT_IO_REMEDY);
    }

    /** Returns whether the kernel confirms direct I/O. Some file systems accept the flag and ignore it. */
    boolean confirmedDirect() {
        return direct && opened.directAlignment() > 0;
    }

    @Override
    public @Nullable DirectFile directFile() {
        return direct ? forGpus : null;
    }

    @Override
    public Tier tier() {
        return Tier.NVME;
    }

    @Override
    public long byteSize() {
        return opened.size();
    }

    @Override
    public MemorySegment view(long offset, long byteSize, Arena arena) {
        return Libc.segment(addresses.of(0) + offset, byteSize, arena).asReadOnly();
    }

    @Override
    public void read(long page, MemorySegment frame) {
        frame.asSlice(readAligned(page * PAGE_SIZE, frame)).fill((byte) 0);
    }

    @Override
    public long readAt(long offset, MemorySegment target) {
        long sector = sector();
        if (!direct || (offset | target.address() | target.byteSize()) % sector == 0) {
            return readAligned(offset, target);
        }
        long lead = offset % sector;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment sectors = arena.allocate(Math.ceilDiv(lead + target.byteSize(), sector) * sector, sector);
            long read = readAligned(offset - lead, sectors);
            target.copyFrom(sectors.asSlice(lead, Math.min(target.byteSize(), read - lead)));
            return read;
        }
    }

    private long sector() {
        return opened.directAlignment() > 0 ? opened.directAlignment() : LARGEST_SECTOR;
    }

    @Override
    public int readsAtOnce() {
        return direct && rings.usable() ? Ring.ENTRIES : 1;
    }

    /** Whatever the ring does not read whole is read again by {@link #readAt}, which explains any failure. */
    @Override
    public long[] readAll(long[] offsets, List<MemorySegment> targets) {
        if (offsets.length == 1 || offsets.length > readsAtOnce()) {
            return FileSpace.super.readAll(offsets, targets);
        }
        long sector = sector();
        long[] starts = new long[offsets.length];
        long[] sizes = new long[offsets.length];
        for (int i = 0; i < offsets.length; i++) {
            starts[i] = offsets[i] - offsets[i] % sector;
            sizes[i] = Math.ceilDiv(offsets[i] - starts[i] + targets.get(i).byteSize(), sector) * sector;
        }
        try (Arena arena = Arena.ofConfined()) {
            List<MemorySegment> sectors = new ArrayList<>();
            for (int i = 0; i < offsets.length; i++) {
                MemorySegment target = targets.get(i);
                boolean aligned = sizes[i] == target.byteSize() && target.address() % sector == 0;
                sectors.add(aligned ? target : arena.allocate(sizes[i], sector));
            }
            int[] results = rings.read(fd, starts, sectors);
            for (int i = 0; i < offsets.length; i++) {
                MemorySegment target = targets.get(i);
                if (results[i] != sizes[i]) {
                    sizes[i] = readAt(offsets[i], target);
                } else if (sectors.get(i).address() != target.address()) {
                    target.copyFrom(sectors.get(i).asSlice(offsets[i] - starts[i], target.byteSize()));
                }
            }
        }
        requireUnchanged();
        return sizes;
    }

    /** Fills some memory, up to the end of the file, and returns how many bytes that took. */
    private long readAligned(long start, MemorySegment target) {
        long wanted = Math.min(target.byteSize(), opened.size() - start);
        long done = 0;
        long result = 1;
        while (done < wanted && result > 0) {
            boolean wasDirect = direct;
            // Asking for all of the target keeps the last read of a file aligned.
            result = Libc.call(Function.PREAD, fd, target.address() + done, target.byteSize() - done, start + done);
            if (result == -Libc.EINVAL && wasDirect) {
                requireUnchanged();
                useBufferedReads();
                result = 1;
            } else if (result > 0) {
                done += result;
            }
        }
        requireUnchanged();
        if (done != wanted) {
            throw new TierMemException(
                    Reason.IO,
                    "Cannot read " + path + " at offset " + (start + done) + ": "
                            + (result < 0 ? Libc.describe(result) : "the read came up short")
                            + "; check the drive, or restore the file");
        }
        if (!direct) {
            Libc.call(Function.FADVISE, fd, start, target.byteSize(), Libc.FADV_DONTNEED);
        }
        return done;
    }

    @Override
    public void requireUnchanged() {
        if (!FileStatus.of(fd, path).sameContentAs(opened)) {
            throw FileSpace.changed(path);
        }
    }

    @Override
    public void install(long page, FrameStore store, int frame) {
        try {
            ((Frames) store).install(frame, addresses, page, Libc.PROT_READ);
        } catch (TierMemException e) {
            vacate(page);
            throw e;
        }
    }

    @Override
    public void vacate(long page) {
        addresses.map(page, 1, Libc.PROT_READ, Libc.MAP_SHARED, fd, page * PAGE_SIZE);
    }

    @Override
    public void close() {
        forGpus.close();
        addresses.release();
        Libc.call(Function.CLOSE, fd);
    }
}

package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Folder;
import io.tiermem.shim.Libc.Function;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A file of a {@link LockedFolder}. It is direct or buffered for as long as it is open. */
final class FolderFile implements Folder.File {
    private static final int SEEK_END = 2;
    private static final int ZERO_RANGE = 0x10;
    private static final long ZEROS = 1 << 20;

    private final LockedFolder folder;
    private final Path path;
    private final int fd;
    private final Descriptor file;
    private final Rings rings;
    private final @Nullable Object identity;

    FolderFile(LockedFolder folder, Path path, int fd, Rings rings) {
        this.folder = folder;
        this.path = path;
        this.fd = fd;
        this.rings = rings;
        file = new Descriptor(fd);
        identity = identity(path);
    }

    /** Turns direct I/O on, if the file system has it at our alignment. */
    boolean goDirect() {
        int alignment = FileStatus.of(fd, path).directAlignment();
        return alignment != 0
                && alignment <= Folder.ALIGNMENT
                && call(Function.FCNTL, Libc.F_SETFL, Abi.host().oDirect()) == 0;
    }

    private long call(Function function, long... arguments) {
        return folder.guarded(() -> file.call(function, arguments));
    }

    @Override
    public long size() {
        return check("examine", call(Function.LSEEK, 0, SEEK_END));
    }

    @Override
    public void resize(long byteSize) {
        long old = size();
        long result = byteSize > old ? call(Function.FALLOCATE, 0, old, byteSize - old) : 0;
        if (byteSize < old || result == -Libc.EOPNOTSUPP) {
            result = call(Function.FTRUNCATE, byteSize);
        } else if (result < 0) {
            var _ = call(Function.FTRUNCATE, old); // It keeps what it took before it failed.
        }
        var _ = check("resize", result);
    }

    @Override
    public void read(long offset, MemorySegment into) {
        transfer(Function.PREAD, "read", offset, into);
    }

    @Override
    public void write(long offset, MemorySegment from) {
        transfer(Function.PWRITE, "write", offset, from);
    }

    @Override
    public void scatter(long offset, List<MemorySegment> into) {
        if (!inOneCall(Function.PREADV, "read", offset, into)) {
            Folder.File.super.scatter(offset, into);
        }
    }

    @Override
    public int readsAtOnce() {
        return rings.usable() ? Ring.ENTRIES : 1;
    }

    /** Whatever the ring does not read whole is read again by {@link #read}, which explains any failure. */
    @Override
    public void readAll(long[] offsets, List<MemorySegment> into) {
        int[] results = new int[offsets.length];
        if (offsets.length <= readsAtOnce()) {
            var _ = folder.guarded(() -> file.use(held -> {
                System.arraycopy(rings.read(held, offsets, into), 0, results, 0, results.length);
                return 0;
            }));
        }
        for (int i = 0; i < offsets.length; i++) {
            if (results[i] != into.get(i).byteSize()) {
                read(offsets[i], into.get(i));
            }
        }
    }

    @Override
    public void gather(long offset, List<MemorySegment> from) {
        if (!inOneCall(Function.PWRITEV, "write", offset, from)) {
            Folder.File.super.gather(offset, from);
        }
    }

    /** Returns whether all the bytes were moved. */
    private boolean inOneCall(Function function, String verb, long offset, List<MemorySegment> segments) {
        if (segments.size() == 1) {
            return false;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment vector = arena.allocate(JAVA_LONG, 2L * segments.size());
            long total = 0;
            for (int i = 0; i < segments.size(); i++) {
                vector.setAtIndex(JAVA_LONG, 2L * i, segments.get(i).address());
                vector.setAtIndex(JAVA_LONG, 2L * i + 1, segments.get(i).byteSize());
                total += segments.get(i).byteSize();
            }
            return check(verb, call(function, vector.address(), segments.size(), offset)) == total;
        }
    }

    private void transfer(Function function, String verb, long offset, MemorySegment bytes) {
        for (long done = 0; done < bytes.byteSize(); ) {
            long count = check(verb, call(function, bytes.address() + done, bytes.byteSize() - done, offset + done));
            if (count == 0) {
                throw new TierMemException(
                        Reason.IO, path + " ends at " + (offset + done) + "; do not change it while it is open");
            }
            done += count;
        }
    }

    @Override
    public void erase(long offset, long byteSize) {
        if (call(Function.FALLOCATE, ZERO_RANGE, offset, byteSize) < 0) {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment zeros = arena.allocate(Math.min(ZEROS, byteSize), Folder.ALIGNMENT);
                for (long done = 0; done < byteSize; done += ZEROS) {
                    write(offset + done, zeros.asSlice(0, Math.min(ZEROS, byteSize - done)));
                }
            }
        }
    }

    @Override
    public void sync() {
        var _ = check("sync", call(Function.FDATASYNC));
        if (identity == null || !identity.equals(identity(path))) {
            throw new TierMemException(
                    Reason.FILE_CHANGED,
                    path + " was deleted or moved while it was open; close the cache and open it again");
        }
    }

    /** Returns the device and inode that a path names, or null if it names none. */
    private static @Nullable Object identity(Path path) {
        try {
            return Files.readAttributes(path, BasicFileAttributes.class).fileKey();
        } catch (IOException _) {
            return null;
        }
    }

    private long check(String verb, long result) {
        if (result >= 0) {
            return result;
        }
        boolean full = ScratchFile.full(result);
        throw new TierMemException(
                full ? Reason.NO_CAPACITY : Reason.IO,
                "Cannot " + verb + " " + path + ": " + Libc.describe(result) + "; "
                        + Libc.remedy(result, full ? "free some space, or lower the quota" : "check the drive"));
    }

    @Override
    public void close() {
        file.close();
    }
}

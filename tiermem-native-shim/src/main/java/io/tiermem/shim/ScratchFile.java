package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Drive;
import io.tiermem.shim.Libc.Function;
import io.tiermem.shim.cuda.DirectFile;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * A sparse file without a name, slot <i>n</i> at page <i>n</i>. The kernel frees it when the process ends, however it
 * ends.
 *
 * <p>It is direct or buffered for life, as a trial at the start decides: dirty page cache beside direct I/O loses data.
 */
final class ScratchFile implements Drive, DirectFile.Source, AutoCloseable {
    static final String ON_A_DRIVE = "scratch on a drive";
    static final String REMEDY = "choose a folder on a local ext4 or XFS drive";

    private static final int OWNER_ONLY = 0600;
    private static final int TRIAL_BYTES = 64 << 10;
    private static final long TMPFS_MAGIC = 0x01021994;

    private final Path folder;
    private final Descriptor file;
    private final DirectFile forGpus;
    private final boolean direct;
    /** Linux reports a failed write-back once, to whichever sync comes first, so buffered writes take turns. */
    private final Object bufferedWrite = new Object();

    static ScratchFile open(Path folder, Fallbacks fallbacks, boolean allowDirect) {
        int fd = create(folder);
        try {
            var scratch = new ScratchFile(folder, fd, allowDirect);
            if (scratch.inMemory()) {
                fallbacks.note(
                        ON_A_DRIVE,
                        "The scratch folder " + folder + " is on tmpfs, so what spills there still takes memory; "
                                + REMEDY);
            } else if (!scratch.direct) {
                fallbacks.note(
                        "direct writes",
                        "No direct I/O in " + folder + ", so scratch pages pass through the page cache; " + REMEDY);
            }
            return scratch;
        } catch (RuntimeException e) {
            Libc.call(Function.CLOSE, fd);
            throw e;
        }
    }

    private static int create(Path folder) {
        if (!folder.getFileSystem().equals(FileSystems.getDefault())) {
            throw unusable(folder, "it is not a plain folder", REMEDY);
        }
        if (Files.exists(folder) && !Files.isDirectory(folder)) {
            throw unusable(folder, "it is not a folder", "name one");
        }
        try {
            Files.createDirectories(folder);
        } catch (IOException e) {
            String why = e instanceof AccessDeniedException
                    ? "Permission denied"
                    : e instanceof FileSystemException known && known.getReason() != null
                            ? known.getReason()
                            : "it cannot be created";
            throw unusable(folder, why, "create it, or choose a folder that this user can write to");
        }
        Path absolute = folder.toAbsolutePath();
        int flags = Libc.O_RDWR | Libc.O_EXCL | Libc.O_CLOEXEC;
        int fd =
                Libc.call(Function.OPEN, absolute.toString(), flags | Abi.host().oTmpfile(), OWNER_ONLY);
        if (fd < 0 && fd != -Libc.EMFILE && fd != -Libc.ENFILE) { // The file system may lack O_TMPFILE.
            String name = absolute.resolve(".tiermem-" + UUID.randomUUID()).toString();
            fd = Libc.call(Function.OPEN, name, flags | Libc.O_CREAT, OWNER_ONLY);
            int unlinked = fd < 0 ? 0 : Libc.call(Function.UNLINK, name, 0, 0);
            if (unlinked < 0) {
                Libc.call(Function.CLOSE, fd);
                Libc.call(Function.UNLINK, name, 0, 0);
                throw unusable(folder, "an open file cannot be deleted there", REMEDY);
            }
        }
        if (fd < 0) {
            throw unusable(
                    folder,
                    Libc.describe(fd),
                    Libc.remedy(fd, full(fd) ? "free some space" : "choose a folder that this user can write to"));
        }
        return fd;
    }

    private static TierMemException unusable(Path folder, String why, String remedy) {
        return new TierMemException(Reason.BAD_INPUT, "Cannot keep scratch in " + folder + ": " + why + "; " + remedy);
    }

    private ScratchFile(Path folder, int fd, boolean allowDirect) {
        this.folder = folder;
        file = new Descriptor(fd);
        forGpus = DirectFiles.of(fd, name());
        long reserved = file.call(Function.FALLOCATE, 0, 0, TRIAL_BYTES);
        // A disk that is full now is refused at allocation; it may have room by then.
        if (reserved < 0 && !full(reserved)) {
            throw unusable(folder, "its file system cannot reserve space (" + Libc.describe(reserved) + ")", REMEDY);
        }
        direct = allowDirect
                && FileStatus.of(fd, folder).directAlignment() != 0
                && file.call(Function.FCNTL, Libc.F_SETFL, Abi.host().oDirect()) == 0
                && acceptsWrite(file);
        if (!direct) {
            file.call(Function.FCNTL, Libc.F_SETFL, 0);
            file.call(Function.FADVISE, 0, 0, Libc.FADV_RANDOM);
        }
        long punched = file.call(Function.FALLOCATE, Libc.PUNCH_HOLE, 0, PAGE_SIZE);
        if (punched < 0 && !full(punched)) {
            throw unusable(folder, "its file system cannot give space back (" + Libc.describe(punched) + ")", REMEDY);
        }
    }

    /** Some file systems take the flag for direct I/O, and then refuse the transfers. */
    private static boolean acceptsWrite(Descriptor file) {
        try (Arena arena = Arena.ofConfined()) {
            long zeros = arena.allocate(TRIAL_BYTES, TRIAL_BYTES).address();
            return file.call(Function.PWRITE, zeros, TRIAL_BYTES, 0) != -Libc.EINVAL;
        }
    }

    static boolean full(long result) {
        return result == -Libc.ENOSPC || result == -Libc.EDQUOT || result == -Libc.EFBIG;
    }

    boolean direct() {
        return direct;
    }

    boolean inMemory() {
        return fileSystem()[0] == TMPFS_MAGIC;
    }

    /** Returns the words of {@code struct statfs}. */
    private long[] fileSystem() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(JAVA_LONG, 16);
            long result = file.call(Function.FSTATFS, out.address());
            if (result < 0) {
                throw new TierMemException(
                        Reason.IO, "Cannot examine " + name() + ": " + Libc.describe(result) + "; check the drive");
            }
            return out.toArray(JAVA_LONG);
        }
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
    public String name() {
        return "the scratch file in " + folder;
    }

    @Override
    public long freeBytes() {
        long[] words = fileSystem();
        return words[4] * words[9]; // f_bavail * f_frsize
    }

    @Override
    public void reserve(long slot, long count) {
        long result = count == 0 ? 0 : file.call(Function.FALLOCATE, 0, slot * PAGE_SIZE, count * PAGE_SIZE);
        if (result < 0) {
            release(slot, count); // It keeps what it took before it failed.
            boolean noRoom = full(result) || result == -Libc.ENOMEM;
            throw new TierMemException(
                    noRoom ? Reason.NO_CAPACITY : Reason.IO,
                    "Cannot reserve " + Sizes.format(count * PAGE_SIZE) + " at offset " + slot * PAGE_SIZE + " of "
                            + name() + ": " + Libc.describe(result) + "; "
                            + (result == -Libc.EFBIG
                                    ? "raise ulimit -f, or add a scratch folder"
                                    : noRoom ? "free some space, or add a scratch folder" : "check the drive"));
        }
    }

    /** If this fails, the space comes back when the slots are used again or the file closes. */
    @Override
    public void release(long slot, long count) {
        file.call(Function.FALLOCATE, Libc.PUNCH_HOLE, slot * PAGE_SIZE, count * PAGE_SIZE);
    }

    @Override
    public void write(long slot, MemorySegment frame) {
        if (direct) {
            transfer(Function.PWRITE, "write", slot, frame);
            return;
        }
        synchronized (bufferedWrite) {
            long synced;
            try {
                transfer(Function.PWRITE, "write", slot, frame);
            } finally {
                // Also after a failure, or the next write would be blamed, and the cache would serve unstored bytes.
                synced = file.call(Function.FDATASYNC);
                dropCache(slot);
            }
            if (synced < 0) {
                throw failure("write", slot * PAGE_SIZE, synced);
            }
        }
    }

    @Override
    public void read(long slot, MemorySegment frame) {
        transfer(Function.PREAD, "read", slot, frame);
        if (!direct) {
            dropCache(slot);
        }
    }

    private void dropCache(long slot) {
        file.call(Function.FADVISE, slot * PAGE_SIZE, PAGE_SIZE, Libc.FADV_DONTNEED);
    }

    private void transfer(Function function, String verb, long slot, MemorySegment frame) {
        long address = frame.asSlice(0, PAGE_SIZE).address();
        for (long done = 0; done < PAGE_SIZE; ) {
            long result = file.call(function, address + done, PAGE_SIZE - done, slot * PAGE_SIZE + done);
            if (result <= 0) {
                throw failure(verb, slot * PAGE_SIZE + done, result);
            }
            done += result;
        }
    }

    private TierMemException failure(String verb, long offset, long result) {
        return new TierMemException(
                Reason.IO,
                "Cannot " + verb + " " + name() + " at offset " + offset + ": "
                        + (result < 0 ? Libc.describe(result) : "the " + verb + " came up short") + "; "
                        + Libc.remedy(
                                result,
                                full(result)
                                        ? "free some space, or " + REMEDY
                                        : "check the drive, or choose another folder"));
    }

    @Override
    public void close() {
        forGpus.close();
        file.close();
    }
}

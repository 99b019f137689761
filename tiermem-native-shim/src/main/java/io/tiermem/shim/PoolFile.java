package io.tiermem.shim;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Libc.Function;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Objects;

/**
 * Attaches to a pool in a file. Creation takes no lock, so a creator that is killed or stopped is in nobody's way:
 * whoever finds the file empty appends a header in one write, the header at offset 0 counts, and everyone reserves the
 * space that it names. Zeros are an empty pool, and a loser's header lands where it means nothing.
 */
final class PoolFile {
    private static final long DEFAULT_SIZE = 1L << 30;
    private static final int OWNER_ONLY = 0600;
    private static final int ANYONE_WRITES = 2;
    private static final int O_APPEND = 0x400;
    private static final int AT_EMPTY_PATH = 0x1000;
    private static final int STATX_BLOCKS = 0x400;
    private static final String MAKE_ROOM =
            "free some space (in Docker, raise --shm-size), or make a new pool with a smaller ?size=";
    private static final String ON_TMPFS = "name a file on tmpfs, such as /dev/shm/kv";

    private final PoolUri uri;
    private final int fd;

    private PoolFile(PoolUri uri, int fd) {
        this.uri = uri;
        this.fd = fd;
    }

    static PoolMemory attach(PoolUri uri, long blockBytes) {
        if (uri.format()) {
            throw uri.unusable(Reason.BAD_INPUT, "format=true is only for devdax", "delete a file to start it anew");
        }
        if (Files.exists(uri.path()) && !Files.isRegularFile(uri.path())) {
            throw uri.unusable(Reason.BAD_INPUT, "it is not a regular file", ON_TMPFS);
        }
        int flags = Libc.O_RDWR | Libc.O_CREAT | O_APPEND | Libc.O_CLOEXEC;
        int fd = Libc.call(Function.OPEN, uri.path().toString(), flags, OWNER_ONLY);
        if (fd < 0) {
            throw uri.unusable(
                    Reason.BAD_INPUT,
                    Libc.describe(fd),
                    Libc.remedy(fd, "name a file that this user can write, in a folder that exists"));
        }
        try {
            return new PoolFile(uri, fd).attach(blockBytes);
        } catch (RuntimeException e) {
            Libc.call(Function.CLOSE, fd);
            throw e;
        } catch (IOException e) {
            Libc.call(Function.CLOSE, fd);
            throw uri.unusable(Reason.IO, "cannot examine " + e.getMessage(), "check that /proc is mounted");
        }
    }

    private PoolMemory attach(long blockBytes) throws IOException {
        Path opened = Path.of("/proc/self/fd/" + fd);
        requireOwn(opened);
        Object identity =
                Files.readAttributes(opened, BasicFileAttributes.class).fileKey();
        boolean created = isEmpty() && create(blockBytes, opened.toFile());
        PoolLayout layout = PoolLayout.of(header(), blockBytes, uri, "delete the file to start anew");
        reserve(layout.bytes(), created);
        return new PoolMemory(uri, fd, layout, () -> leadsTo(identity, layout.bytes()));
    }

    /** In a folder such as /dev/shm anyone can make the file first, and then read and forge its blocks. */
    private void requireOwn(Path opened) throws IOException {
        Path folder = Objects.requireNonNull(uri.path().getParent());
        String owner = Integer.toUnsignedString((int) Files.getAttribute(opened, "unix:uid"));
        boolean own = HostLimits.lines(Path.of("/proc/self/status")).stream()
                .anyMatch(line -> line.startsWith("Uid:") && line.endsWith("\t" + owner));
        if (!own && ((int) Files.getAttribute(folder, "unix:mode") & ANYONE_WRITES) != 0) {
            throw uri.unusable(
                    Reason.BAD_INPUT,
                    "it is another user's, in a folder that anyone can write to",
                    "name another file, or share one in a folder that only your group can write to");
        }
    }

    private boolean isEmpty() {
        return FileStatus.of(fd, uri.path()).size() == 0;
    }

    private boolean create(long blockBytes, File opened) {
        long free = opened.getTotalSpace() == 0 ? Long.MAX_VALUE : opened.getUsableSpace();
        if (!isEmpty()) {
            return false; // The space may have gone to a rival's pool, which is now ours too.
        } else if (uri.size() > free) {
            throw noSpace(uri.size(), "only " + Sizes.format(free) + " is free", MAKE_ROOM);
        }
        long room = Math.min(free / 2, HostLimits.system().largestFile());
        long size = uri.size() > 0 ? uri.size() : Math.min(DEFAULT_SIZE, room);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment header = arena.allocateFrom(
                    JAVA_LONG, PoolLayout.fitting(size, blockBytes, uri).header());
            long result = Libc.call(Function.PWRITE, fd, header.address(), PoolLayout.LINE, 0);
            if (result < 0) {
                throw noSpace(size, result);
            }
        }
        return true;
    }

    private long[] header() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment header = arena.allocate(JAVA_LONG, PoolLayout.WORDS);
            long result = Libc.call(Function.PREAD, fd, header.address(), PoolLayout.LINE, 0);
            if (result <= 0) {
                throw uri.unusable(Reason.IO, result < 0 ? Libc.describe(result) : "it was just emptied", "try again");
            } else if (header.get(JAVA_LONG, 0) != PoolLayout.MAGIC) {
                throw uri.unusable(Reason.BAD_INPUT, "it holds something else", "name a new or an empty file");
            }
            return header.toArray(JAVA_LONG);
        }
    }

    /** Without this a full file system would raise SIGBUS at a store. */
    private void reserve(long bytes, boolean created) {
        if (FileStatus.of(fd, uri.path()).size() >= bytes && allocated() >= bytes) {
            return;
        }
        long result = Libc.call(Function.FALLOCATE, fd, 0, 0, bytes);
        if (result < 0) {
            if (created) {
                Libc.call(Function.FTRUNCATE, fd, 0); // The next attempt may then choose a smaller size.
            }
            throw result == -Libc.EOPNOTSUPP
                    ? uri.unusable(Reason.BAD_INPUT, "its file system cannot reserve space", ON_TMPFS)
                    : noSpace(bytes, result);
        }
    }

    private long allocated() {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(256, 8);
            long empty = arena.allocate(1).address();
            Libc.call(Function.SYSCALL, Abi.host().sysStatx(), fd, empty, AT_EMPTY_PATH, STATX_BLOCKS, out.address());
            return (out.get(JAVA_INT, 0) & STATX_BLOCKS) == 0 ? 0 : out.get(JAVA_LONG, 48) * 512;
        }
    }

    private TierMemException noSpace(long bytes, long result) {
        return noSpace(bytes, Libc.describe(result), Libc.remedy(result, MAKE_ROOM));
    }

    private TierMemException noSpace(long bytes, String why, String remedy) {
        return uri.unusable(Reason.NO_CAPACITY, "cannot reserve " + Sizes.format(bytes) + " (" + why + ")", remedy);
    }

    private boolean leadsTo(Object identity, long bytes) {
        try {
            var now = Files.readAttributes(uri.path(), BasicFileAttributes.class);
            return identity.equals(now.fileKey()) && now.size() >= bytes;
        } catch (IOException _) {
            return false;
        }
    }
}

package io.tiermem.shim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Remedies;
import io.tiermem.shim.Libc.Function;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.LongSupplier;

/**
 * A real folder. The lock is an {@code flock} on the folder itself, so it needs no file and dies with the process. It is
 * held until the last call on any of the files has returned: a stalled write must not land under the next user.
 */
final class LockedFolder implements Folder {
    private static final int LOCK_EX_NB = 6;
    private static final int LOCK_UN = 8;
    private static final int OWNER_ONLY = 0600;

    private final Path path;
    private final Descriptor lock;
    private final Fallbacks fallbacks;
    private final Rings rings;
    private final boolean allowDirect;
    private final Workers workers = new Workers(2 * QUEUE_DEPTH + 1);

    // This guards them.
    private final List<File> files = new ArrayList<>();
    private int calls;
    private boolean closed;

    LockedFolder(Path path, Fallbacks fallbacks, boolean allowDirect) {
        this.path = path.toAbsolutePath();
        this.fallbacks = fallbacks;
        rings = new Rings(fallbacks);
        this.allowDirect = allowDirect;
        if (!path.getFileSystem().equals(FileSystems.getDefault())
                || (Files.exists(path) && !Files.isDirectory(path))) {
            throw unusable("it is not a folder", "name one");
        }
        try {
            if (!Files.isDirectory(path)) {
                Files.createDirectories(
                        this.path, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
            }
        } catch (IOException e) {
            throw unusable(e);
        }
        int fd = Libc.call(Function.OPEN, this.path.toString(), Libc.O_CLOEXEC, 0);
        lock = new Descriptor(fd);
        long locked = fd < 0 ? fd : lock.call(Function.FLOCK, LOCK_EX_NB);
        if (locked < 0) {
            lock.close();
            throw locked == -Libc.EAGAIN
                    ? new TierMemException(
                            Reason.UNAVAILABLE,
                            "Another KV cache has " + path + " open; close it, name another folder, or share a pool")
                    : unusable(
                            Libc.describe(locked),
                            Libc.remedy(locked, "choose a local folder that this user can write to"));
        }
    }

    private TierMemException unusable(String why, String remedy) {
        return new TierMemException(Reason.BAD_INPUT, "Cannot keep a KV cache in " + path + ": " + why + "; " + remedy);
    }

    private TierMemException unusable(IOException e) {
        String why = e instanceof AccessDeniedException
                ? "Permission denied"
                : e instanceof FileSystemException known && known.getReason() != null
                        ? known.getReason()
                        : e.toString();
        return unusable(why, Remedies.of(e, "choose a folder of this user's own"));
    }

    @Override
    public List<String> names() {
        try (var entries = Files.list(path)) {
            return entries.map(entry -> entry.getFileName().toString()).sorted().toList();
        } catch (IOException e) {
            throw unusable(e);
        } catch (UncheckedIOException e) {
            throw unusable(new IOException(e));
        }
    }

    @Override
    public synchronized File open(String name, boolean direct) {
        Path file = path.resolve(name);
        int flags = Libc.O_RDWR | Libc.O_CLOEXEC;
        int fd = Libc.call(Function.OPEN, file.toString(), flags | Libc.O_CREAT | Libc.O_EXCL, OWNER_ONLY);
        if (fd >= 0) {
            lock.call(Function.FSYNC);
        } else if (Files.exists(file, LinkOption.NOFOLLOW_LINKS)) {
            makePrivate(file);
            fd = Libc.call(Function.OPEN, file.toString(), flags, 0);
        }
        if (fd < 0) {
            throw unusable(Libc.describe(fd), Libc.remedy(fd, "choose a folder that this user can write to"));
        }
        var opened = new FolderFile(this, file, fd, rings);
        files.add(opened);
        if (direct && !(allowDirect && opened.goDirect())) {
            fallbacks.note(
                    "direct KV",
                    "No direct I/O in " + path + ", so KV blocks pass through the page cache; " + ScratchFile.REMEDY);
        }
        return opened;
    }

    /** Refuses a link, or another user's file, through which someone else could read or supply blocks. */
    private void makePrivate(Path file) {
        try {
            if (!Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS)) {
                throw unusable(file.getFileName() + " is not a plain file", "remove it");
            }
            Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-------"));
        } catch (IOException e) {
            throw unusable(e);
        }
    }

    @Override
    public void delete(String name) {
        var _ = guarded(() -> Libc.call(Function.UNLINK, path.resolve(name).toString(), 0, 0));
    }

    /** Makes a call while the lock is held. */
    long guarded(LongSupplier call) {
        synchronized (this) {
            if (closed) {
                return -Libc.EBADF;
            }
            calls++;
        }
        try {
            return call.getAsLong();
        } finally {
            synchronized (this) {
                calls--;
                unlockIfDone();
            }
        }
    }

    /** A child that is being started shares the lock for a moment, so closing alone might not release it. */
    private void unlockIfDone() {
        if (closed && calls == 0) {
            lock.call(Function.FLOCK, LOCK_UN);
            lock.close();
        }
    }

    @Override
    public void submit(long byteSize, boolean write, Runnable job) {
        try {
            workers.submit(job);
        } catch (RejectedExecutionException _) {
            Thread.startVirtualThread(job); // It is closed. The job fails at once, and lets go of its frame.
        }
    }

    @Override
    public synchronized void close() {
        closed = true;
        workers.close();
        rings.close();
        files.forEach(File::close);
        unlockIfDone();
    }

    @Override
    public String toString() {
        return path.toString();
    }
}

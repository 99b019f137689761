package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Libc.Function;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;

/**
 * The frames of a devdax device, frame <i>n</i> at page <i>n</i>. The driver checks no offset: one past the end maps
 * and then raises {@code SIGBUS}, so every frame number is checked here. It also keeps old bytes for good, so a frame is
 * zeroed on its first use.
 */
final class DaxFrames implements Frames {
    private static final int LOCK_EXCLUSIVE_NOW = 6;

    private final Path path;
    private final Descriptor file;
    private final Addresses window;
    /** The core hands a frame to one thread at a time. */
    private final boolean[] inUse;

    static DaxFrames open(Path path, Topology topology) {
        String number = deviceNumber(path);
        long bytes = topology.device(path, number).bytes();
        int fd = Libc.call(Function.OPEN, path.toAbsolutePath().toString(), Libc.O_RDWR | Libc.O_CLOEXEC, 0);
        if (fd < 0) {
            throw unavailable(
                    path,
                    Libc.describe(fd),
                    Libc.remedy(fd, "give this user read and write access (chown, a udev rule, or Docker's --device)"));
        }
        try {
            // Mappings keep the lock too, so it lasts until the last space has closed.
            long locked = Libc.call(Function.FLOCK, fd, LOCK_EXCLUSIVE_NOW);
            if (locked < 0) {
                throw unavailable(
                        path,
                        locked == -Libc.EAGAIN ? "another runtime is using it" : Libc.describe(locked),
                        "give each runtime a device of its own (daxctl create-device), or share one through tenants");
            }
            return new DaxFrames(path, fd, Math.toIntExact(bytes / PAGE_SIZE));
        } catch (RuntimeException e) {
            Libc.call(Function.CLOSE, fd);
            throw e;
        }
    }

    /** Returns a character device's {@code major:minor}, which holds under any name, or "" for any other path. */
    static String deviceNumber(Path path) {
        try {
            if (((int) Files.getAttribute(path, "unix:mode") & 0xf000) != 0x2000) {
                return "";
            }
            long number = (long) Files.getAttribute(path, "unix:rdev");
            return ((number >> 8) & 0xfff) + ":" + ((number & 0xff) | ((number >> 12) & 0xfff00));
        } catch (IOException | UnsupportedOperationException _) {
            return "";
        }
    }

    static TierMemException unavailable(Path path, String why, String remedy) {
        return new TierMemException(
                Reason.UNAVAILABLE, "Cannot use " + path + " as the CXL tier: " + why + "; " + remedy);
    }

    private DaxFrames(Path path, int fd, int capacity) {
        this.path = path;
        file = new Descriptor(fd);
        inUse = new boolean[capacity];
        window = new Addresses(capacity * PAGE_SIZE);
        try {
            window.map(0, capacity, Libc.PROT_READ_WRITE, Libc.MAP_SHARED, fd, 0);
        } catch (TierMemException e) {
            window.release();
            throw e;
        }
    }

    @Override
    public Tier tier() {
        return Tier.CXL;
    }

    @Override
    public int capacity() {
        return inUse.length;
    }

    @Override
    public MemorySegment frame(int frame) {
        MemorySegment bytes = Libc.segment(window.of(Objects.checkIndex(frame, capacity())), PAGE_SIZE);
        if (!inUse[frame]) {
            bytes.fill((byte) 0);
            inUse[frame] = true;
        }
        return bytes;
    }

    @Override
    public void install(int frame, Addresses addresses, long page, int protection) {
        file.map(Objects.checkIndex(frame, capacity()), addresses, page, protection);
    }

    @Override
    public void release(int frame) {
        inUse[frame] = false;
    }

    @Override
    public void close() {
        window.release();
        file.close();
    }

    @Override
    public String toString() {
        return path + " (" + Sizes.format(capacity() * PAGE_SIZE) + ", devdax)";
    }
}

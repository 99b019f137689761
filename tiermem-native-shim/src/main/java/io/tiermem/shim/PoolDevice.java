package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.shim.Libc.Function;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Attaches to a pool on a devdax device. Every attachment holds a shared {@code flock}, which {@link DaxFrames} needs
 * for itself, and a shared lock on byte 0, which a formatter needs for itself. Formatting first marks the device as
 * unfinished and last stores the magic word, so that whoever comes after a kill starts again.
 */
final class PoolDevice {
    /** {@code TMKVINIT}. */
    static final long UNFINISHED = 0x54494e49564b4d54L;

    private static final int LOCK_SHARED_NOW = 5;
    private static final long PATIENCE = TimeUnit.SECONDS.toNanos(2);
    private static final String OVERWRITE = "add ?format=true to overwrite it";

    private final PoolUri uri;
    private final int fd;
    private final long blockBytes;
    private final MemorySegment device;

    private PoolDevice(PoolUri uri, int fd, long blockBytes, MemorySegment device) {
        this.uri = uri;
        this.fd = fd;
        this.blockBytes = blockBytes;
        this.device = device;
    }

    static PoolMemory attach(PoolUri uri, long blockBytes) {
        long size = size(uri);
        int fd = Libc.call(Function.OPEN, uri.path().toString(), Libc.O_RDWR | Libc.O_CLOEXEC, 0);
        if (fd < 0) {
            throw uri.unusable(
                    Reason.UNAVAILABLE, Libc.describe(fd), Libc.remedy(fd, "give this user read and write access"));
        }
        try {
            long locked = Libc.call(Function.FLOCK, fd, LOCK_SHARED_NOW);
            if (locked < 0) {
                throw uri.unusable(
                        Reason.UNAVAILABLE,
                        locked == -Libc.EAGAIN ? "a runtime is using it as its CXL tier" : Libc.describe(locked),
                        "give the pool a device of its own (daxctl create-device)");
            }
            Addresses window = PoolMemory.map(fd, size);
            try {
                PoolLayout layout = new PoolDevice(uri, fd, blockBytes, Libc.segment(window.of(0), size)).join();
                return new PoolMemory(uri, fd, layout, () -> true);
            } finally {
                window.release();
            }
        } catch (RuntimeException e) {
            Libc.call(Function.CLOSE, fd);
            throw e;
        }
    }

    private static long size(PoolUri uri) {
        try {
            return Topology.system()
                            .device(uri.path(), DaxFrames.deviceNumber(uri.path()))
                            .bytes()
                    & -PAGE_SIZE;
        } catch (TierMemException e) {
            throw new TierMemException(
                    e.reason(), String.valueOf(e.getMessage()).replace("the CXL tier", "a pool"));
        }
    }

    private PoolLayout join() {
        for (long start = System.nanoTime(); System.nanoTime() - start < PATIENCE; ) {
            if (lock(PoolMemory.SHARED)) {
                PoolLayout found = existing();
                if (found != null) {
                    return found;
                }
                lock(PoolMemory.UNLOCKED);
            }
            if (lock(PoolMemory.EXCLUSIVE)) {
                PoolLayout found = existing();
                PoolLayout layout = found == null ? format() : found;
                lock(PoolMemory.SHARED);
                return layout;
            }
            LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(1_000_000, 10_000_000));
        }
        throw uri.unusable(
                Reason.TIMEOUT, "it needs formatting, and another process is using it", "end that process first");
    }

    private boolean lock(short type) {
        return PoolMemory.lock(uri, fd, 0, type);
    }

    /** Returns the pool that is there, or null if the device may be formatted; throws if neither. */
    private @Nullable PoolLayout existing() {
        long[] header = PoolLayout.line(device, 0);
        if (header[0] != PoolLayout.MAGIC) {
            if (header[0] == UNFINISHED || uri.format() || isBlank()) {
                return null;
            }
            throw uri.unusable(Reason.BAD_INPUT, "it holds something else", OVERWRITE);
        }
        try {
            PoolLayout layout = PoolLayout.of(header, blockBytes, uri, OVERWRITE);
            if (layout.bytes() > device.byteSize()) {
                throw uri.unusable(Reason.DAMAGED, "it is smaller than the pool that it held", OVERWRITE);
            }
            return layout;
        } catch (TierMemException e) {
            if (uri.format() && !PoolLayout.isNewer(header)) {
                return null;
            }
            throw e;
        }
    }

    private boolean isBlank() {
        return LongStream.range(0, PAGE_SIZE / Long.BYTES).allMatch(word -> device.getAtIndex(JAVA_LONG, word) == 0);
    }

    private PoolLayout format() {
        if (uri.size() > device.byteSize()) {
            throw uri.unusable(Reason.NO_CAPACITY, "it has " + Sizes.format(device.byteSize()), "leave out ?size=");
        }
        PoolLayout layout = PoolLayout.fitting(uri.size() > 0 ? uri.size() : device.byteSize(), blockBytes, uri);
        device.set(JAVA_LONG, 0, UNFINISHED);
        VarHandle.fullFence();
        device.asSlice(Long.BYTES, layout.block(0) - Long.BYTES).fill((byte) 0);
        MemorySegment.copy(layout.header(), 1, device, JAVA_LONG, Long.BYTES, PoolLayout.WORDS - 1);
        VarHandle.fullFence();
        device.set(JAVA_LONG, 0, PoolLayout.MAGIC);
        return layout;
    }
}

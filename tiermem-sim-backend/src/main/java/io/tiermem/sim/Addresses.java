package io.tiermem.sim;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.SPARSE;
import static java.nio.file.StandardOpenOption.WRITE;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Contiguous zeros for a region, made at the first touch. Large ones map a sparse temporary file. */
final class Addresses {
    /** Stands for the bytes of a page on a machine that only counts them. */
    static final MemorySegment NOTHING = MemorySegment.ofArray(new byte[0]);

    private static final long LARGEST_IN_MEMORY = 64 << 20;

    private final long byteSize;
    private final long pageSize;
    private final boolean countOnly;
    private @Nullable Arena memory;
    private @Nullable MemorySegment bytes;

    Addresses(long byteSize, EmulatedHost machine) {
        this.byteSize = byteSize;
        pageSize = machine.pageSize;
        countOnly = machine.countOnly;
    }

    @SuppressWarnings("MustBeClosedChecker") // close() closes it.
    private synchronized MemorySegment bytes() {
        if (bytes == null) {
            long size = Math.ceilDiv(byteSize, pageSize) * pageSize;
            memory = memory == null ? Arena.ofShared() : memory;
            MemorySegment raw = size <= LARGEST_IN_MEMORY && !countOnly
                    ? memory.allocate(size + pageSize)
                    : sparse(size + pageSize, memory);
            bytes = raw.asSlice(-raw.address() & (pageSize - 1), size);
        }
        return bytes;
    }

    static MemorySegment sparse(long size, Arena arena) {
        try {
            Path folder = Files.createTempDirectory("tiermem-emulated");
            try (var file =
                    FileChannel.open(folder.resolve("space"), CREATE_NEW, SPARSE, READ, WRITE, DELETE_ON_CLOSE)) {
                return file.map(FileChannel.MapMode.READ_WRITE, 0, size, arena);
            } finally {
                var _ = folder.toFile().delete();
            }
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.UNAVAILABLE,
                    "Cannot back an emulated region of " + Sizes.format(size) + " with a temporary file (" + e + "); "
                            + Remedies.of(e, "use smaller regions"),
                    e);
        }
    }

    MemorySegment page(long page) {
        return countOnly ? NOTHING : bytes().asSlice(page * pageSize, pageSize);
    }

    MemorySegment slice(long offset, long length) {
        return countOnly ? NOTHING : bytes().asSlice(offset, length);
    }

    @SuppressWarnings("restricted")
    MemorySegment view(long offset, long length, Arena arena) {
        return bytes().asSlice(offset, length).reinterpret(arena, null);
    }

    synchronized void close() {
        if (memory != null) {
            memory.close();
        }
    }
}

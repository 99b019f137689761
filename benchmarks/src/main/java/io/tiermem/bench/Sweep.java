package io.tiermem.bench;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.Lease;
import io.tiermem.api.Region;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import java.lang.foreign.MemorySegment;
import java.util.Random;

/**
 * One thread writes a new region from end to end, and reads it back twice. A speed counts only the bytes that went to or came
 * from the drive, so what stays in DRAM earns nothing.
 */
record Sweep(double writeSpeed, double readSpeed, double seconds) {
    static final long CHUNK = 16 << 20;

    private static final int BLOCK = 4096;

    static Sweep over(TieredMemory memory, long bytes) {
        byte[] noise = new byte[1 << 18];
        new Random(1).nextBytes(noise);
        MemorySegment source = MemorySegment.ofArray(noise);
        Kernel.settle();
        try (Region region = memory.allocate(bytes)) {
            Stats before = memory.stats();
            long start = System.nanoTime();
            for (long at = 0; at < bytes; at += CHUNK) {
                try (Lease lease =
                        memory.lease(region.slice(at, CHUNK).forOverwrite()).confine()) {
                    write(lease.segment(), source, at);
                }
            }
            long middle = System.nanoTime();
            long written = memory.stats().bytesWritten(Tier.NVME) - before.bytesWritten(Tier.NVME);
            // The first pass also has to write out what is still dirty, so the second is the one that measures reading.
            read(memory, region);
            long readBefore = memory.stats().bytesRead(Tier.NVME);
            long second = System.nanoTime();
            read(memory, region);
            long end = System.nanoTime();
            long read = memory.stats().bytesRead(Tier.NVME) - readBefore;
            return new Sweep(1e9 * written / (middle - start), 1e9 * read / (end - second), (end - start) / 1e9);
        }
    }

    private static void read(TieredMemory memory, Region region) {
        memory.prefetch(region);
        for (long at = 0; at < region.byteSize(); at += CHUNK) {
            try (Lease lease = memory.lease(region.slice(at, CHUNK)).confine()) {
                check(lease.segment(), at);
            }
        }
    }

    /** Writes every byte, and stamps each block with its offset. */
    private static void write(MemorySegment chunk, MemorySegment source, long offset) {
        for (long at = 0; at < CHUNK; at += source.byteSize()) {
            chunk.asSlice(at).copyFrom(source);
            for (long block = at; block < at + source.byteSize(); block += BLOCK) {
                chunk.set(JAVA_LONG, block, offset + block);
            }
        }
    }

    private static void check(MemorySegment chunk, long offset) {
        for (long block = 0; block < CHUNK; block += BLOCK) {
            if (chunk.get(JAVA_LONG, block) != offset + block) {
                throw new IllegalStateException("wrong bytes at offset " + (offset + block));
            }
        }
    }
}

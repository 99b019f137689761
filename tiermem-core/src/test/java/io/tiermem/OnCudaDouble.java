package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.shim.cuda.GpuProbe;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a fresh double, which afterwards checks that all was lawful, and all freed. */
abstract class OnCudaDouble {
    @TempDir
    Path folder;

    CudaDouble cuda;

    @BeforeEach
    void loadDouble() {
        cuda = new CudaDouble(folder);
    }

    @AfterEach
    void checkDouble() {
        if (cuda != null) {
            cuda.close();
        }
    }

    /** Returns a vacant space on the platform's first GPU. */
    static DeviceSpace reserve(Platform platform, int pages) {
        return platform.devices().getFirst().reserve(pages * PAGE_SIZE, (_, _) -> true);
    }

    /** Fills whole words with the pattern that {@link GpuProbe} checks. */
    static void fill(MemorySegment bytes, long seed) {
        long[] words = new long[(int) (bytes.byteSize() / Long.BYTES)];
        Arrays.setAll(words, word -> GpuProbe.word(seed, word));
        bytes.copyFrom(MemorySegment.ofArray(words));
    }

    /** Writes a file in which the pattern of seed 0 starts at the first byte. */
    Path patternFile(long byteSize) throws IOException {
        Path path = folder.resolve("weights");
        byte[] page = new byte[(int) PAGE_SIZE];
        try (OutputStream out = Files.newOutputStream(path)) {
            for (long at = 0; at < byteSize; at += PAGE_SIZE) {
                fill(MemorySegment.ofArray(page), at / Long.BYTES);
                out.write(page, 0, (int) Math.min(PAGE_SIZE, byteSize - at));
            }
        }
        return path;
    }

    /** Has a kernel on GPU 0 count the words that differ from a pattern. */
    static long countWrong(long address, long byteSize, long seed) {
        try (GpuProbe probe = GpuProbe.open(0, Long.BYTES)) {
            return probe.countWrong(address, byteSize, seed);
        }
    }
}

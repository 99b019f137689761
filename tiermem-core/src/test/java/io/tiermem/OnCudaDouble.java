package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.shim.cuda.GpuProbe;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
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
        for (long word = 0; word < bytes.byteSize() / Long.BYTES; word++) {
            bytes.setAtIndex(JAVA_LONG.withByteAlignment(1), word, GpuProbe.word(seed, word));
        }
    }

    /** Writes a file in which the pattern of seed 0 starts at the first byte. */
    Path patternFile(long byteSize) throws IOException {
        byte[] bytes = new byte[Math.toIntExact(byteSize)];
        fill(MemorySegment.ofArray(bytes), 0);
        return Files.write(folder.resolve("weights"), bytes);
    }

    /** Has a kernel on GPU 0 count the words that differ from a pattern. */
    static long countWrong(long address, long byteSize, long seed) {
        try (GpuProbe probe = GpuProbe.open(0, Long.BYTES)) {
            return probe.countWrong(address, byteSize, seed);
        }
    }
}

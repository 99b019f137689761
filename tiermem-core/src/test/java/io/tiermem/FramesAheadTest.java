package io.tiermem;

import static io.tiermem.WritableTest.assertAll;
import static io.tiermem.WritableTest.fill;
import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A new region of three times the budget, on the virtual clock. */
class FramesAheadTest {
    static final int FRAMES = 32;
    static final int PAGES = 3 * FRAMES;

    TieredMemory memory;
    Region region;

    @BeforeEach
    void open(@TempDir Path folder) {
        memory = TierMem.builder()
                .backend(Machines.EMULATED.create())
                .dram(FRAMES * PAGE_SIZE)
                .scratch(folder)
                .build();
        region = memory.allocate(PAGES * PAGE_SIZE);
    }

    @AfterEach
    void close() {
        assertThat(memory.stats().peak(Tier.DRAM)).isLessThanOrEqualTo(FRAMES * PAGE_SIZE);
        memory.close();
    }

    Range page(int index) {
        return region.slice(index * PAGE_SIZE, PAGE_SIZE);
    }

    void fillPages(int from, int to) {
        IntStream.range(from, to).forEach(index -> fill(memory, page(index), index + 1));
    }

    long framesUsed() {
        return memory.stats().used(Tier.DRAM) / PAGE_SIZE;
    }

    @Test
    void aWriterInOrderHasFramesAheadOfIt() {
        fillPages(0, 10);
        assertThat(framesUsed()).isEqualTo(10 + FRAMES / 8);
    }

    @Test
    void aWriterOutOfOrderHasNone() {
        IntStream.range(0, 10).forEach(index -> fill(memory, page(2 * index), 1));
        assertThat(framesUsed()).isEqualTo(10);
    }

    @Test
    void dataThatJustFitsIsNotWritten() {
        fillPages(0, FRAMES);
        IntStream.range(0, FRAMES).forEach(index -> assertAll(memory, page(index), index + 1));
        assertThat(memory.stats().bytesWritten(Tier.NVME)).isZero();
    }

    @Test
    void framesThatWaitUnusedGoBeforeAnyData() {
        fillPages(0, 10);
        Region other = memory.allocate((FRAMES - 10) * PAGE_SIZE);
        IntStream.range(0, FRAMES - 10).forEach(index -> fill(memory, other.slice(index * PAGE_SIZE, PAGE_SIZE), 1));
        IntStream.range(0, 10).forEach(index -> assertAll(memory, page(index), index + 1));
        assertThat(memory.stats().bytesWritten(Tier.NVME)).isZero();
        fillPages(10, PAGES);
        IntStream.range(0, PAGES).forEach(index -> assertAll(memory, page(index), index + 1));
    }

    @Test
    void aFrameThatWasMadeReadyShowsNoOtherPagesBytes() {
        fillPages(0, 2 * FRAMES);
        try (Lease _ = memory.lease(page(2 * FRAMES).forOverwrite())) {
            assertAll(memory, page(2 * FRAMES), 0);
        }
        assertAll(memory, page(2 * FRAMES + 1), 0);
        IntStream.range(0, 2 * FRAMES).forEach(index -> assertAll(memory, page(index), index + 1));
    }

    @Test
    void aHintToOverwriteReadsAndLosesNothing() {
        fillPages(0, PAGES);
        memory.prefetch(region.forOverwrite());
        fillPages(PAGES - 2 * FRAMES, PAGES);
        assertThat(memory.stats().bytesRead(Tier.NVME)).isZero();
        IntStream.range(0, PAGES).forEach(index -> assertAll(memory, page(index), index + 1));
    }
}

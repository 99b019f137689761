package io.tiermem;

import static io.tiermem.DeviceContractTest.assertFails;
import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.shim.cuda.GpuProbe;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How few driver calls large handles, slabs and batches take, and that they move the right bytes. */
class CudaBatchTest extends OnCudaDouble {
    private static final int SLAB = 16;
    private static final long WORDS = PAGE_SIZE / Long.BYTES;

    /** Returns the first frames at the same pages, filled with the pattern of seed 0. */
    private static List<Piece> frames(FrameStore dram, int count) {
        return IntStream.range(0, count)
                .mapToObj(frame -> {
                    fill(dram.frame(frame), frame * WORDS);
                    return new Piece(frame * PAGE_SIZE, dram, frame, 0, PAGE_SIZE);
                })
                .toList();
    }

    @Test
    void aRunTakesOneHandleAndSparesNeverAddToTheMemoryHeld() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, 32)) {
            for (int first = 0; first < 32; first += 8) {
                space.installRun(first, 8);
                space.vacateRun(first, 8);
            }
            assertThat(cuda.calls("cuMemCreate")).isOne();
            assertThat(cuda.calls("cuMemMap", "cuMemSetAccess", "cuMemUnmap")).isEqualTo(3 * 4);
            space.installRun(0, 7);
            space.install(7, 0);
            assertThat(cuda.get("peak_bytes")).isEqualTo(8 * PAGE_SIZE);
            space.vacateRun(0, 7);
            platform.devices().getFirst().releaseSpares();
            cuda.await("handles", 1);
        }
    }

    @Test
    void aFullGpuGivesUpItsSparesAndThenRefuses() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, 16)) {
            List.of(0, 4).forEach(first -> space.installRun(first, 4));
            List.of(0, 4).forEach(first -> space.vacateRun(first, 4));
            cuda.set("memory", 5 * PAGE_SIZE);
            space.installRun(0, 3);
            assertFails(() -> space.installRun(3, 3), Reason.NO_CAPACITY, "out of memory");
            space.installRun(3, 2);
        }
    }

    @Test
    void aRunThatIsVacatedAfterThePlatformClosesIsFreed() {
        Platform platform = cuda.open(0);
        try (DeviceSpace space = reserve(platform, 4)) {
            space.installRun(0, 4);
            platform.close();
            space.vacateRun(0, 4);
            assertThat(cuda.get("handles")).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void adjacentFramesTakeOnePinAndOneCopyForEachSlab(boolean batches) {
        cuda.set("no_batches", batches ? 0 : 1);
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, 2 * SLAB)) {
            long rings = cuda.get("pins");
            space.installRun(0, 2 * SLAB);
            List<Piece> pieces = frames(platform.dram(), 2 * SLAB);
            space.upload(pieces, true);
            space.upload(pieces, true);
            assertThat(cuda.get("pins") - rings).isEqualTo(2);
            assertThat(cuda.get("copies")).isEqualTo(4);
            assertThat(cuda.calls("cuMemcpyBatchAsync_v2")).isEqualTo(batches ? 2 : 1);
            assertThat(cuda.calls("cuEventSynchronize")).isEqualTo(2);
            assertThat(countWrong(space.address(), 2 * SLAB * PAGE_SIZE, 0)).isZero();
        }
    }

    @Test
    void onlyFramesWithMemoryArePinnedAndASlabThatFillsIsPinnedWhole() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, SLAB)) {
            long rings = cuda.get("pins");
            long ringBytes = cuda.get("pinned_bytes");
            space.installRun(0, SLAB);
            List<Piece> some = frames(platform.dram(), 5);
            space.upload(some, true);
            assertThat(cuda.get("pins")).isEqualTo(rings);
            space.upload(some, true);
            assertThat(cuda.get("pins")).isEqualTo(rings + 1);
            assertThat(cuda.get("pinned_bytes") - ringBytes).isEqualTo(5 * PAGE_SIZE);
            List<Piece> all = frames(platform.dram(), SLAB);
            cuda.await("pins", rings);
            space.upload(all, true);
            space.upload(all, true);
            assertThat(cuda.get("pinned_bytes") - ringBytes).isEqualTo(SLAB * PAGE_SIZE);
            assertThat(countWrong(space.address(), SLAB * PAGE_SIZE, 0)).isZero();
        }
    }

    @Test
    void framesThatGetMemoryOneByOneAreStillPinnedBySlab() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, 1)) {
            long rings = cuda.get("pins_made");
            space.install(0, 0);
            for (int frame = 0; frame < SLAB; frame++) {
                space.download(0, platform.dram(), frame, true);
                space.upload(0, platform.dram(), frame, true);
            }
            assertThat(cuda.get("pins_made") - rings).isOne();
        }
    }

    @Test
    void aReleaseWaitsForTheCopiesInItsSlabAndAFrameThatIsUsedMeanwhileKeepsItsBytes() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, SLAB)) {
            long rings = cuda.get("pins");
            FrameStore dram = platform.dram();
            space.installRun(0, SLAB);
            List<Piece> pieces = frames(dram, SLAB);
            MemorySegment released = dram.frame(4);
            cuda.set("stall", 1);
            var copy = CompletableFuture.runAsync(() -> space.upload(pieces.subList(0, 2), false));
            cuda.await("stalled", 1);
            dram.release(3);
            dram.release(4);
            long heldWhilePinned = released.get(JAVA_LONG, 0);
            fill(dram.frame(3), 3 * WORDS);
            space.upload(pieces.subList(2, 4), true);
            cuda.set("stall", 0);
            copy.join();
            assertThat(heldWhilePinned).isEqualTo(GpuProbe.word(4 * WORDS, 0));
            cuda.await("pins", rings);
            CudaDouble.await("the released frame", () -> released.get(JAVA_LONG, 0), 0);
            assertThat(dram.frame(3).get(JAVA_LONG, 0)).isEqualTo(GpuProbe.word(3 * WORDS, 0));
            assertThat(countWrong(space.address(), 4 * PAGE_SIZE, 0)).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void piecesOfAnySizeGoThereAndBack(int noPinning) {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = reserve(platform, 5)) {
            cuda.set("no_pinning", noPinning);
            FrameStore dram = platform.dram();
            space.installRun(0, 2);
            space.installRun(2, 3);
            var _ = frames(dram, 5);
            var random = new SplittableRandom(noPinning);
            for (int round = 0; round < 3; round++) {
                List<Piece> up = new ArrayList<>();
                List<Piece> down = new ArrayList<>();
                for (int frame = 0; frame < 5; frame++) {
                    dram.frame(9 - frame).fill((byte) 0);
                    space.zero(frame, true);
                    for (long at = 0, size; at < PAGE_SIZE; at += size) {
                        size = Math.min(PAGE_SIZE - at, random.nextLong(PAGE_SIZE * 3 / 4));
                        up.add(random.nextInt(up.size() + 1), new Piece(frame * PAGE_SIZE + at, dram, frame, at, size));
                        down.add(new Piece(frame * PAGE_SIZE + at, dram, 9 - frame, at, size));
                    }
                }
                space.upload(up, true);
                space.download(down, false);
                for (int frame = 0; frame < 5; frame++) {
                    assertThat(dram.frame(9 - frame).mismatch(dram.frame(frame)))
                            .isEqualTo(-1);
                }
            }
            assertThat(cuda.get("pageable_copies")).isZero();
        }
    }
}

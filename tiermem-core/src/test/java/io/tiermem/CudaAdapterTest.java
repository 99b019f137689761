package io.tiermem;

import static io.tiermem.DeviceContractTest.assertFails;
import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.shim.cuda.GpuProbe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How the CUDA adapter uses the driver. */
class CudaAdapterTest extends OnCudaDouble {
    private static final int OUT_OF_MEMORY = 2;
    private static final int UNKNOWN = 999;

    /** Returns a space of 16 pages whose first has frame 0. */
    private static DeviceSpace space(Platform platform, int index) {
        DeviceSpace space = platform.devices().get(index).reserve(16 * PAGE_SIZE, (_, _) -> true);
        space.install(0, 0);
        return space;
    }

    @Test
    void anUnusableGpuGetsOneLine() {
        assertFails(() -> cuda.open(0, 3), Reason.BAD_INPUT, "no GPU 3", "0 to 2");
        assertFails(() -> cuda.open(1, 1), Reason.BAD_INPUT, "once");
        cuda.failNext("cuDevicePrimaryCtxRetain", OUT_OF_MEMORY);
        assertFails(cuda::open, Reason.NO_CAPACITY, "GPU 0 is out of memory");
        cuda.failNext("cuStreamCreateWithPriority", UNKNOWN);
        assertFails(cuda::open, Reason.IO, "CUDA_ERROR_UNKNOWN");
        cuda.set("granularity", 2 * PAGE_SIZE);
        assertFails(cuda::open, Reason.UNAVAILABLE, "units of 4");
        cuda.set("vmm", 0);
        assertFails(cuda::open, Reason.UNAVAILABLE, "virtual memory management");
        cuda.set("devices", 0);
        assertFails(cuda::open, Reason.UNAVAILABLE, "finds no GPU");
    }

    @Test
    void aFullGpuLeavesThePageVacantAndAReleaseMakesRoomAtOnce() {
        cuda.set("memory", PAGE_SIZE);
        try (Platform platform = cuda.open(2);
                DeviceSpace space = space(platform, 0)) {
            assertFails(() -> space.install(1, 1), Reason.NO_CAPACITY, "GPU 2 is out of memory");
            for (int frame = 0; frame < 50; frame++) {
                space.vacate(frame % 2);
                platform.devices().getFirst().release(frame);
                space.install((frame + 1) % 2, frame + 1);
            }
            assertThat(cuda.get("mappings")).isOne();
        }
    }

    @Test
    void aFrameKeepsItsHandleAndItsPinUntilItIsReleased() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = space(platform, 0)) {
            long staging = cuda.get("pins");
            for (int page = 0; page < 5; page++) {
                space.upload(page, platform.dram(), 3, true);
                space.upload(page, slot -> slot.fill((byte) 1), false);
                space.vacate(page);
                space.install(page + 1, 0);
            }
            assertThat(cuda.get("handles_made")).isOne();
            assertThat(cuda.get("pins_made")).isEqualTo(staging + 1);
            assertThat(cuda.get("pageable_copies")).isZero();
            space.vacate(5);
            platform.devices().getFirst().release(0);
            platform.dram().release(3);
            cuda.await("handles", 0);
            cuda.await("pins", staging);
        }
    }

    @Test
    void aFrameWhosePinCannotBeRemovedIsStaged() {
        try (Platform platform = cuda.open(0, 1);
                DeviceSpace first = space(platform, 0);
                DeviceSpace second = space(platform, 1)) {
            long rings = cuda.get("pins");
            for (int copy = 0; copy < 3; copy++) {
                first.upload(0, platform.dram(), 0, true);
            }
            assertThat(cuda.get("pins")).isEqualTo(rings + 1);
            cuda.set("lost", 1);
            platform.dram().release(0);
            platform.dram().frame(0).fill((byte) 5);
            second.upload(0, platform.dram(), 0, true);
            second.download(0, platform.dram(), 1, true);
            assertThat(platform.dram().frame(1).get(JAVA_BYTE, 99)).isEqualTo((byte) 5);
        }
    }

    @Test
    void onlyPeersCopyDirectly() {
        try (Platform platform = cuda.open(2, 1, 0);
                DeviceSpace alone = space(platform, 0);
                DeviceSpace one = space(platform, 1);
                DeviceSpace zero = space(platform, 2)) {
            List<DeviceStore> gpus = platform.devices();
            assertThat(gpus).extracting(gpu -> gpu.reaches(gpus.getLast())).startsWith(false, true);
            alone.copyFrom(0, zero, true);
            assertThat(cuda.get("peer_copies")).isZero();
            assertThat(cuda.calls("cuMemSetAccess")).as("one for each owner").isEqualTo(3);
            one.copyFrom(0, zero, true);
            one.copyFrom(0, zero, true);
            assertThat(cuda.get("peer_copies")).isEqualTo(2);
            assertThat(cuda.calls("cuMemSetAccess")).as("and one for the peer").isEqualTo(4);
            assertThat(cuda.get("pageable_copies")).isZero();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aGpuStillMapsPagesOnceItsPeerIsLost(boolean noticed) {
        try (Platform platform = cuda.open(0, 1);
                DeviceSpace lost = space(platform, 0);
                DeviceSpace space = space(platform, 1)) {
            cuda.set("lost", 1);
            if (noticed) {
                assertFails(() -> lost.zero(0, true), Reason.UNAVAILABLE, "GPU 0");
            }
            space.install(1, 1);
            space.upload(1, slot -> slot.fill((byte) 3), true);
            space.download(1, platform.dram(), 0, true);
            assertThat(platform.dram().frame(0).get(JAVA_BYTE, 99)).isEqualTo((byte) 3);
        }
    }

    @Test
    void aPeerThatWasRefusedAPageCopiesItThroughTheHost() {
        try (Platform platform = cuda.open(0, 1);
                DeviceSpace peer = space(platform, 1)) {
            try (DeviceSpace owner = space(platform, 0)) {
                cuda.failNext("cuMemSetAccess", UNKNOWN);
                owner.upload(0, slot -> slot.fill((byte) 3), true);
                peer.copyFrom(0, owner, true);
            }
            peer.download(0, platform.dram(), 0, true);
            assertThat(platform.dram().frame(0).get(JAVA_BYTE, 99)).isEqualTo((byte) 3);
            assertThat(cuda.get("peer_copies")).isZero();
        }
    }

    @Test
    void noCallBreaksAnEnginesGraphCaptureOrChangesAThreadsMode() {
        cuda.set("capturing", 1);
        try (Platform platform = cuda.open(0);
                DeviceSpace space = space(platform, 0)) {
            space.upload(0, platform.dram(), 0, true);
            space.vacate(0);
            platform.devices().getFirst().release(0);
            cuda.await("handles", 0);
        }
        assertThat(cuda.get("capture_mode")).isZero();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"cuMemMap", "cuMemSetAccess", "cuMemcpyHtoDAsync_v2", "cuEventRecord", "cuEventSynchronize"})
    void aFailedCallLeavesNothingInFlight(String function) {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = space(platform, 0)) {
            cuda.failNext(function, UNKNOWN);
            assertFails(
                    () -> {
                        space.upload(0, platform.dram(), 0, true);
                        space.install(1, 1);
                    },
                    Reason.IO,
                    function);
            space.vacate(0);
            space.install(1, 0);
            space.zero(1, true);
        }
    }

    @Test
    void demandPassesAFullQueueOfBackgroundCopies() {
        try (Platform platform = cuda.open(0);
                DeviceSpace space = space(platform, 0)) {
            cuda.set("stall", 1);
            List<CompletableFuture<Void>> background = new ArrayList<>();
            for (int i = 1; i <= Platform.QUEUE_DEPTH; i++) {
                int page = i;
                space.install(page, page);
                background.add(CompletableFuture.runAsync(
                        () -> space.upload(page, slot -> slot.fill((byte) 1), false),
                        job -> platform.submit(null, null, false, job)));
            }
            cuda.await("stalled", Platform.QUEUE_DEPTH);
            space.upload(0, slot -> slot.fill((byte) 2), true);
            space.download(0, platform.dram(), 0, true);
            assertThat(platform.dram().frame(0).get(JAVA_BYTE, 0)).isEqualTo((byte) 2);
            assertThat(background).noneMatch(CompletableFuture::isDone);
            cuda.set("stall", 0);
            background.forEach(CompletableFuture::join);
        }
    }

    @Test
    void anOpenSpaceOutlastsThePlatform() {
        Platform platform = cuda.open(0);
        try (DeviceSpace space = space(platform, 0)) {
            space.upload(0, slot -> slot.fill((byte) 0), true);
            try (GpuProbe probe = GpuProbe.open(0, PAGE_SIZE)) {
                probe.write(space.address(), PAGE_SIZE, 1);
            }
            platform.close();
            assertThat(cuda.get("contexts")).isOne();
            assertFails(() -> space.zero(0, true), Reason.UNAVAILABLE, "closed");
            try (GpuProbe probe = GpuProbe.open(0, PAGE_SIZE)) {
                assertThat(probe.countWrong(space.address(), PAGE_SIZE, 1)).isZero();
                assertThat(probe.countWrong(space.address(), 80, 2)).isEqualTo(10);
            }
        }
    }

    @Test
    void aThreadOfAnyKindKeepsItsContext() throws Exception {
        Runnable use = () -> {
            try (Platform platform = cuda.open();
                    DeviceSpace space = space(platform, 1)) {
                space.zero(0, true);
                assertThat(cuda.get("depth")).isZero();
            }
            assertThat(cuda.get("depth")).isZero();
        };
        use.run();
        try (var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            threads.submit(use).get();
        }
    }
}

package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static io.tiermem.api.spi.Platform.QUEUE_DEPTH;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Settings;
import io.tiermem.shim.cuda.CuFile;
import io.tiermem.shim.cuda.GpuProbe;
import io.tiermem.shim.cuda.Samples;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import java.util.function.ObjDoubleConsumer;
import java.util.stream.IntStream;

/**
 * Times reads of a file through the real adapters, a page at a time at the runtime's queue depth.
 *
 * @param file holds the probe's pattern with the seed 0
 * @param byteSize how much of it to read, in whole pages
 */
public record DriveCosts(Path file, long byteSize, ObjDoubleConsumer<String> figures) {
    private static final int SECTOR = 4096;
    private static final int SMALL_READS = 200;

    /** Times reads into DRAM, and says whether they reached the drive. */
    public String toHost() {
        try (var platform = LinuxPlatform.open(Settings.DRAM_ONLY);
                FileSpace space = platform.map(file)) {
            List<MemorySegment> frames = IntStream.range(0, QUEUE_DEPTH)
                    .mapToObj(platform.dram()::frame)
                    .toList();
            time(
                    "drive_read",
                    platform,
                    page -> space.read(page, frames.get((int) (page % QUEUE_DEPTH))),
                    offset -> space.readAt(offset, frames.getFirst().asSlice(0, SECTOR)));
            return ((MappedFile) space).confirmedDirect()
                    ? "reads bypass the page cache"
                    : "the kernel does not confirm direct I/O, so this may be the page cache's speed";
        }
    }

    /** Times reads into a GPU's memory through the pinned ring. Meanwhile it turns cuFile off for the whole process. */
    public String throughRing(GpuProbe probe, int gpu) {
        String before = System.setProperty(CuFile.LIBRARY, CuFile.OFF);
        try {
            return toGpu(probe, gpu, false);
        } finally {
            System.getProperties().compute(CuFile.LIBRARY, (_, _) -> before);
        }
    }

    /** Times reads into a GPU's memory through cuFile, or throws {@link UnsupportedOperationException}. */
    public String throughCuFile(GpuProbe probe, int gpu) {
        return toGpu(probe, gpu, true);
    }

    /** Checks the bytes too, and describes the path that they took. */
    private String toGpu(GpuProbe probe, int gpu, boolean direct) {
        int pages = (int) (byteSize / PAGE_SIZE);
        try (var platform = LinuxPlatform.open(new Settings(false, -1, null, List.of(), List.of(gpu)));
                FileSpace source = platform.map(file);
                DeviceSpace target = platform.devices().getFirst().reserve(byteSize, (_, _) -> true)) {
            DeviceStore store = platform.devices().getFirst();
            String path = direct ? requireCuFile((MappedFile) source) : "through the pinned ring";
            target.installRun(0, pages);
            // cuFile can still fail a read. A figure must not bear the name of a path not taken.
            Runnable requirePath = () -> {
                if (direct && !store.readsDrivesDirectly()) {
                    throw new UnsupportedOperationException(
                            "cuFile took the file and failed to read it; the warning on standard error says why");
                }
            };
            target.read(0, source, 0, SECTOR, true);
            requirePath.run();
            var checked = new DriveCosts(file, byteSize, (key, value) -> {
                requirePath.run();
                requirePattern(probe, target);
                figures.accept(key, value);
            });
            checked.time(
                    direct ? "direct_read" : "ring_read",
                    platform,
                    page -> target.read(page * PAGE_SIZE, source, page * PAGE_SIZE, PAGE_SIZE, true),
                    offset -> target.read(offset, source, offset, SECTOR, true));
            return path;
        }
    }

    private static String requireCuFile(MappedFile source) {
        try {
            return CuFile.check(source);
        } catch (TierMemException e) {
            throw new UnsupportedOperationException(e.getMessage(), e);
        }
    }

    private void requirePattern(GpuProbe probe, DeviceSpace target) {
        long wrong = probe.countWrong(target.address(), byteSize, 0);
        if (wrong != 0) {
            throw new TierMemException(Reason.DAMAGED, "the GPU read " + wrong + " wrong words from the drive");
        }
    }

    private void time(String name, LinuxPlatform platform, LongConsumer readPage, LongConsumer readSector) {
        double seconds = Samples.median(
                1,
                () -> CompletableFuture.allOf(IntStream.range(0, QUEUE_DEPTH)
                                .mapToObj(first -> CompletableFuture.runAsync(
                                        () -> readStripe(first, readPage),
                                        job -> platform.submit(null, null, true, job)))
                                .toArray(CompletableFuture<?>[]::new))
                        .join());
        figures.accept(name + "_bytes_per_second", byteSize / seconds);
        var random = new SplittableRandom(1);
        figures.accept(
                name + "_latency_seconds",
                Samples.median(SMALL_READS, () -> readSector.accept(random.nextLong(byteSize / SECTOR) * SECTOR)));
    }

    private void readStripe(int first, LongConsumer readPage) {
        for (long page = first; page < byteSize / PAGE_SIZE; page += QUEUE_DEPTH) {
            readPage.accept(page);
        }
    }
}

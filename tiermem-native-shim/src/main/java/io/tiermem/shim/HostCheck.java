package io.tiermem.shim;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.shim.cuda.CuFile;
import io.tiermem.shim.cuda.GpuProbe;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Finds which tiers and fast paths this host has, by using the real adapters, and measures them. */
public final class HostCheck {
    private static final int PROBE_PAGES = 64;
    private static final int ROUNDS = 5;
    private static final String GPU_DIRECT = "GPU-direct storage";

    /**
     * One tier or fast path.
     *
     * @param remedy how to get it, if it is missing
     * @param bytesPerSecond its measured speed, or 0
     */
    public record Finding(String name, boolean available, String detail, String remedy, double bytesPerSecond) {
        static Finding has(String name, String detail, double bytesPerSecond) {
            return new Finding(name, true, detail, "", bytesPerSecond);
        }

        static Finding lacks(String name, String detail, String remedy) {
            return new Finding(name, false, detail, remedy, 0);
        }
    }

    private HostCheck() {}

    /**
     * Checks the host, measuring the drive of a folder with a temporary file of 128 MiB.
     *
     * @param node the CXL node, or -1 to discover it
     * @param device a devdax device to check in its place; it is opened and not written
     */
    public static List<Finding> run(Path folder, int node, @Nullable Path device) {
        var cxl = new Settings(true, node, device, List.of());
        var fallbacks = new Fallbacks(true);
        LinuxPlatform platform;
        try {
            platform = LinuxPlatform.open(Settings.DRAM_ONLY, fallbacks, true);
        } catch (TierMemException e) {
            return List.of(Finding.lacks("DRAM", "no real tiers on this host", String.valueOf(e.getMessage())));
        }
        try (platform) {
            HostLimits limits = HostLimits.system();
            List<Finding> findings = new ArrayList<>();
            findings.add(Finding.has(
                    "DRAM",
                    Sizes.format(platform.usableDram()) + " usable of " + Sizes.format(limits.physicalMemory())
                            + "; default budget " + Sizes.format(platform.defaultDramBudget()),
                    copySpeed(platform.dram())));
            findings.add(
                    fallbacks.lacks(SharedFrames.HUGE_PAGES)
                            ? Finding.lacks("huge pages", "frames use small pages", SharedFrames.HUGE_PAGES_REMEDY)
                            : Finding.has("huge pages", "frames are 2 MiB pages", 0));
            findings.addAll(gpus(platform, folder));
            findings.add(cxl(cxl));
            findings.addAll(drive(platform, folder));
            findings.add(scratch(folder));
            findings.add(Finding.has(
                    "mappings",
                    "vm.max_map_count is " + limits.maxMapCount() + ": enough for "
                            + Sizes.format(platform.mappingLimit() / 2 * PAGE_SIZE) + " of scattered pages",
                    0));
            return findings;
        }
    }

    private static double copySpeed(FrameStore store) {
        int half = Math.min(PROBE_PAGES, store.capacity() / 4) / 2;
        return bestSpeed(half, () -> {
            for (int frame = 0; frame < half; frame++) {
                store.frame(half + frame).copyFrom(store.frame(frame));
            }
        });
    }

    private static List<Finding> gpus(LinuxPlatform platform, Path folder) {
        Finding hbm;
        try {
            hbm = Finding.has("HBM", String.join(", ", GpuProbe.describeAll()) + "; --self-test measures it", 0);
        } catch (TierMemException e) {
            return List.of(
                    lacks("HBM", e),
                    Finding.lacks(GPU_DIRECT, "there is no GPU to read into", "get HBM first, and then cuFile"));
        }
        return List.of(hbm, gpuDirect(platform, folder));
    }

    /** cuFile may start and still not take the files of some folder, so it is offered one. */
    private static Finding gpuDirect(LinuxPlatform platform, Path folder) {
        try {
            Path file = Files.createTempFile(folder, ".tiermem-doctor", null);
            try (var space = (MappedFile) platform.map(file)) {
                return Finding.has(GPU_DIRECT, CuFile.check(space), 0);
            } finally {
                Files.delete(file);
            }
        } catch (TierMemException e) {
            return lacks(GPU_DIRECT, e);
        } catch (IOException e) {
            return Finding.lacks(GPU_DIRECT, "cannot try a file in " + folder + ": " + e, "name a writable folder");
        }
    }

    static Finding cxl(Settings settings) {
        try (var platform = LinuxPlatform.open(settings, new Fallbacks(true), true)) {
            FrameStore dram = platform.dram();
            FrameStore store = Objects.requireNonNull(platform.cxl());
            if (store instanceof DaxFrames) {
                return Finding.has("CXL", store + "; not measured, as that would overwrite it", 0);
            }
            int pages = Math.min(PROBE_PAGES, Math.min(store.capacity(), dram.capacity()) / 4) / 2;
            return Finding.has("CXL", store.toString(), bestSpeed(pages, () -> {
                for (int frame = 0; frame < pages; frame++) {
                    dram.frame(frame).copyFrom(store.frame(frame));
                }
            }));
        } catch (TierMemException e) {
            return lacks("CXL", e);
        }
    }

    private static Finding scratch(Path folder) {
        if (!Files.isDirectory(folder)) {
            return Finding.lacks("scratch", folder + " is not a folder", "name a writable folder");
        }
        var fallbacks = new Fallbacks(true);
        try (ScratchFile file = ScratchFile.open(folder, fallbacks, true)) {
            return file.inMemory()
                    ? Finding.lacks("scratch", folder + " is on tmpfs, which is memory", ScratchFile.REMEDY)
                    : Finding.has(
                            "scratch",
                            Sizes.format(file.freeBytes()) + " free in " + folder
                                    + (file.direct() ? "" : "; writes pass through the page cache"),
                            0);
        } catch (TierMemException e) {
            return lacks("scratch", e);
        }
    }

    /** Splits a message into its cause and its remedy. */
    private static Finding lacks(String name, TierMemException failure) {
        String[] parts = String.valueOf(failure.getMessage()).split("; ", 2);
        return Finding.lacks(name, parts[0], parts[parts.length - 1]);
    }

    private static List<Finding> drive(LinuxPlatform platform, Path folder) {
        try {
            Path file = Files.createTempFile(folder, ".tiermem-doctor", null);
            MappedFile space;
            try {
                fill(file);
                space = (MappedFile) platform.map(file);
            } finally {
                Files.delete(file);
            }
            try (space) {
                String where = folder + " (" + Files.getFileStore(folder).type() + ")";
                return List.of(
                        Finding.has("NVMe", "files in " + where, readSpeed(platform, space)),
                        space.confirmedDirect()
                                ? Finding.has("direct I/O", "reads bypass the page cache", 0)
                                : Finding.lacks(
                                        "direct I/O",
                                        "the kernel does not confirm it for " + where,
                                        MappedFile.DIRECT_IO_REMEDY));
            }
        } catch (IOException | TierMemException | CompletionException e) {
            return List.of(Finding.lacks(
                    "NVMe", "cannot measure " + folder + ": " + e, "name a writable folder with 128 MiB free"));
        }
    }

    private static void fill(Path file) throws IOException {
        byte[] page = new byte[(int) PAGE_SIZE];
        new Random(1).nextBytes(page);
        try (FileChannel out = FileChannel.open(file, StandardOpenOption.WRITE)) {
            for (int i = 0; i < PROBE_PAGES; i++) {
                for (ByteBuffer rest = ByteBuffer.wrap(page); rest.hasRemaining(); ) {
                    out.write(rest);
                }
            }
            out.force(false);
        }
    }

    private static double readSpeed(Platform platform, FileSpace space) {
        IntConsumer reader = first -> {
            MemorySegment frame = platform.dram().frame(first);
            for (int page = first; page < PROBE_PAGES; page += Platform.QUEUE_DEPTH) {
                space.read(page, frame);
            }
        };
        return bestSpeed(
                PROBE_PAGES,
                () -> CompletableFuture.allOf(IntStream.range(0, Platform.QUEUE_DEPTH)
                                .mapToObj(first -> CompletableFuture.runAsync(
                                        () -> reader.accept(first), job -> platform.submit(null, null, true, job)))
                                .toArray(CompletableFuture<?>[]::new))
                        .join());
    }

    private static double bestSpeed(int pages, Runnable work) {
        long best = Long.MAX_VALUE;
        for (int round = 0; round < ROUNDS; round++) {
            long start = System.nanoTime();
            work.run();
            best = Math.min(best, System.nanoTime() - start);
        }
        return 1e9 * pages * PAGE_SIZE / Math.max(1, best);
    }
}

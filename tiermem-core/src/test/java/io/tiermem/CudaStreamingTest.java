package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A model of 1.75 times the HBM budget, on the double: its bytes, and the driver calls for each GiB that is moved. */
class CudaStreamingTest extends OnCudaDouble {
    private static final long MIB = 1 << 20;
    private static final int SECTOR = 4096;
    private static final int SKEW = 96;
    private static final String[] MAPPING = {"cuMemCreate", "cuMemMap", "cuMemSetAccess", "cuMemUnmap", "cuMemRelease"};

    /** Calls for each GiB that reached the GPU. */
    private record Calls(double mapping, double all) {}

    /** A range, and the seed of the pattern that it holds. */
    private record Part(Range range, long seed) {}

    private static TieredMemory start(long hbm, long dram) {
        return TierMem.builder().dram(dram).hbm(hbm).gpus(0).build();
    }

    /** Divides a file into ranges that start inside sectors and pages, as tensors do. */
    private static List<Part> parts(Region file, int count) {
        long size = file.byteSize() / count;
        return IntStream.range(0, count)
                .mapToObj(at -> new Part(file.slice(at * size + SKEW, size - SKEW), (at * size + SKEW) / Long.BYTES))
                .toList();
    }

    private static void check(long address, Part part) {
        assertThat(countWrong(address, part.range.byteSize(), part.seed)).isZero();
    }

    private long moved() {
        return cuda.get("uploaded_bytes") + cuda.get("direct_bytes");
    }

    /** Warms up, counts the calls of as many passes again, and then tells a last pass to check the bytes. */
    private Calls measure(long hbm, int passes, Consumer<Boolean> pass) {
        Collections.nCopies(passes, false).forEach(pass);
        long bytes = moved();
        long mapping = cuda.calls(MAPPING);
        long all = cuda.calls("");
        Collections.nCopies(passes, false).forEach(pass);
        double gib = (moved() - bytes) / (1024.0 * MIB);
        var calls = new Calls((cuda.calls(MAPPING) - mapping) / gib, (cuda.calls("") - all) / gib);
        assertThat(gib).isPositive();
        pass.accept(true);
        assertThat(cuda.get("pageable_copies")).isZero();
        assertThat(cuda.get("peak_bytes")).as("with the kernel's own page").isLessThan(hbm + PAGE_SIZE);
        return calls;
    }

    private static Consumer<Boolean> pass(Plan plan, List<Part> layers, BiConsumer<Long, Part> check) {
        return checking -> {
            for (int step = 0; step < layers.size(); step++) {
                try (Lease lease = plan.acquire(step)) {
                    if (checking) {
                        check.accept(lease.address(), layers.get(step));
                    }
                }
            }
        };
    }

    private static List<List<Range>> steps(List<Part> layers) {
        return layers.stream().map(layer -> List.of(layer.range)).toList();
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({"from DRAM, 128, 1, 1500", "through cuFile, 8, 0, 2500", "through the ring, 8, 1, 5000"})
    void aStreamMakesNoMappingCall(String path, long dramMib, int withoutCuFile, int mostCalls) throws IOException {
        cuda.set("compatibility", withoutCuFile);
        try (TieredMemory memory = start(64 * MIB, dramMib * MIB)) {
            List<Part> layers = parts(memory.map(patternFile(112 * MIB)), 14);
            try (Plan plan = memory.devices().getFirst().stream(steps(layers))) {
                Calls calls = measure(64 * MIB, 3, pass(plan, layers, CudaStreamingTest::check));
                assertThat(calls.mapping).isZero();
                assertThat(calls.all).as(path).isLessThan(mostCalls);
            }
        }
    }

    /** Runs need a budget of 1 GiB, so the file is sparse: only a sector of each page holds the pattern. */
    @Test
    void aPlanWithStableAddressesMapsLargeHandles() throws IOException {
        long hbm = 1024 * MIB;
        cuda.set("memory", 2 * hbm);
        Path path = folder.resolve("weights");
        try (var file = new RandomAccessFile(path.toFile(), "rw")) {
            file.setLength(hbm * 7 / 4);
            byte[] sector = new byte[SECTOR];
            for (long at = SECTOR; at < file.length(); at += PAGE_SIZE) {
                fill(MemorySegment.ofArray(sector), at / Long.BYTES);
                file.seek(at);
                file.write(sector);
            }
        }
        try (TieredMemory memory = start(hbm, 8 * MIB)) {
            List<Part> layers = parts(memory.map(path), 14);
            try (Plan plan = memory.devices().getFirst().plan(steps(layers))) {
                Calls calls = measure(hbm, 1, pass(plan, layers, (address, layer) -> {
                    for (long at = SECTOR - SKEW; at < layer.range.byteSize(); at += PAGE_SIZE) {
                        assertThat(countWrong(address + at, SECTOR, layer.seed + at / Long.BYTES))
                                .isZero();
                    }
                }));
                assertThat(calls.mapping)
                        .as("where a handle for each page takes 1,536")
                        .isLessThan(150);
                assertThat(calls.all).isLessThan(6000);
            }
        }
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({"from DRAM, 128, 1, 2500", "through cuFile, 8, 0, 5000"})
    void aFullSliceCacheMakesNoMappingCall(String path, long dramMib, int withoutCuFile, int mostCalls)
            throws IOException {
        cuda.set("compatibility", withoutCuFile);
        try (TieredMemory memory = start(64 * MIB, dramMib * MIB);
                SliceCache cache = memory.devices().getFirst().sliceCache()) {
            List<Part> experts = parts(memory.map(patternFile(112 * MIB)), 32);
            var random = new SplittableRandom(1);
            Calls calls = measure(64 * MIB, 3, checking -> {
                for (int token = 0; token < 16; token++) {
                    List<Part> chosen = random.ints(0, experts.size())
                            .distinct()
                            .limit(4)
                            .mapToObj(experts::get)
                            .toList();
                    try (Lease lease =
                            cache.lease(chosen.stream().map(Part::range).toList())) {
                        for (int at = 0; at < chosen.size(); at++) {
                            long address = lease.address(at);
                            if (checking) {
                                check(address, chosen.get(at));
                            }
                        }
                    }
                }
            });
            assertThat(calls.mapping).isZero();
            assertThat(calls.all).as(path).isLessThan(mostCalls);
        }
    }
}

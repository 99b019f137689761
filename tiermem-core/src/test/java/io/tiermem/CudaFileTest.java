package io.tiermem;

import static io.tiermem.DeviceContractTest.assertFails;
import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Checksums;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.shim.HostCheck;
import io.tiermem.shim.HostCheck.Finding;
import io.tiermem.shim.LinuxPlatform;
import io.tiermem.shim.cuda.CuFile;
import io.tiermem.shim.cuda.DirectFile;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads from drives to a GPU, through the double of cuFile and through the pinned ring. */
class CudaFileTest extends OnCudaDouble {
    private static final long FILE_BYTES = 3 * PAGE_SIZE + 1234;
    private static final int PAGES = 4;
    private static final byte UNTOUCHED = 7;

    private static DeviceSpace space(Platform platform) {
        DeviceSpace space = reserve(platform, PAGES);
        space.install(0, 0);
        space.installRun(1, PAGES - 1);
        return space;
    }

    private static void assumeDirectIo(Object file) {
        assumeTrue(((DirectFile.Source) file).directFile() != null, "the temporary folder has no direct I/O");
    }

    private static boolean direct(Platform platform) {
        return platform.devices().getFirst().readsDrivesDirectly();
    }

    /** Reads part of a file, and checks those bytes and all others of the space. */
    private static void assertReads(
            Platform platform, DeviceSpace space, FileSpace file, Path path, long to, long from, long size)
            throws IOException {
        byte[] expected = new byte[(int) (PAGES * PAGE_SIZE)];
        Arrays.fill(expected, UNTOUCHED);
        System.arraycopy(Files.readAllBytes(path), (int) from, expected, (int) to, (int) size);
        for (int page = 0; page < PAGES; page++) {
            space.upload(page, slot -> slot.fill(UNTOUCHED), true);
        }
        space.read(to, file, from, size, true);
        for (int page = 0; page < PAGES; page++) {
            space.download(page, platform.dram(), 0, true);
            MemorySegment wanted = MemorySegment.ofArray(expected).asSlice(page * PAGE_SIZE, PAGE_SIZE);
            assertThat(platform.dram().frame(0).mismatch(wanted)).isEqualTo(-1);
        }
    }

    @ParameterizedTest
    @CsvSource({"true, 1000000000", "true, 300001", "false, 0"})
    void anyPartOfAFileArrivesAndNothingElseChanges(boolean withCuFile, long longestRead) throws IOException {
        cuda.set("compatibility", withCuFile ? 0 : 1);
        cuda.set("longest_read", longestRead);
        Path path = patternFile(FILE_BYTES);
        try (Platform platform = cuda.open(0);
                FileSpace file = platform.map(path);
                DeviceSpace space = space(platform)) {
            assumeDirectIo(file);
            long total = 0;
            for (long[] read : new long[][] {
                {0, 0, FILE_BYTES},
                {PAGE_SIZE - 3, 4097, PAGE_SIZE},
                {5, FILE_BYTES - 1, 1},
                {11, 513, FILE_BYTES - 513},
                {9, 9, 0}
            }) {
                assertReads(platform, space, file, path, read[0], read[1], read[2]);
                total += read[2];
            }
            assertThat(direct(platform)).isEqualTo(withCuFile);
            assertThat(cuda.get("direct_bytes")).isEqualTo(withCuFile ? total : 0);
            assertThat(cuda.calls("cuFileHandleRegister")).isEqualTo(withCuFile ? 1 : 0);
            assertThat(cuda.get("pageable_copies")).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource({"cuFileRead, 5", "cuFileRead, 5011", "cuFileHandleRegister, 5008"})
    void aFileThatCuFileFailsOnUsesTheRingFromThenOn(String function, int error) throws IOException {
        Path path = patternFile(FILE_BYTES);
        try (Platform platform = cuda.open(0);
                FileSpace file = platform.map(path);
                FileSpace other = platform.map(path);
                DeviceSpace space = space(platform)) {
            assumeDirectIo(file);
            cuda.failNext(function, error);
            assertReads(platform, space, file, path, 1, 2, 2 * PAGE_SIZE);
            assertReads(platform, space, file, path, 3, 4, 5);
            assertThat(cuda.get("direct_bytes")).isZero();
            assertThat(direct(platform)).isFalse();
            assertReads(platform, space, other, path, 3, 4, 5);
            assertThat(cuda.get("direct_bytes")).isEqualTo(5);
        }
    }

    @ParameterizedTest
    @ValueSource(longs = {PAGE_SIZE, 2 * FILE_BYTES})
    void aFileThatChangedIsNotBlamedOnCuFile(long newSize) throws IOException {
        Path path = patternFile(FILE_BYTES);
        try (Platform platform = cuda.open(0);
                FileSpace file = platform.map(path);
                DeviceSpace space = space(platform);
                var changed = new RandomAccessFile(path.toFile(), "rw")) {
            assumeDirectIo(file);
            changed.setLength(newSize);
            assertFails(() -> space.read(0, file, 0, FILE_BYTES, true), Reason.FILE_CHANGED, "changed");
            assertThat(direct(platform)).isTrue();
        }
    }

    @Test
    void theChecksumOfScratchIsOfWhatReachedTheGpu() {
        try (Platform platform = LinuxPlatform.open(new Settings(false, -1, null, List.of(folder), List.of(0)));
                DeviceSpace space = space(platform)) {
            Drive drive = platform.drives().getFirst();
            assumeDirectIo(drive);
            MemorySegment page = platform.dram().frame(0);
            fill(page, 9);
            drive.reserve(3, 1);
            drive.write(3, page);
            assertThat(space.read(2, drive, 3, true)).isEqualTo(Checksums.of(page));
            assertThat(cuda.get("direct_bytes")).isEqualTo(PAGE_SIZE);
            assertThat(countWrong(space.address() + 2 * PAGE_SIZE, PAGE_SIZE, 9))
                    .isZero();
            cuda.set("corrupt_reads", 1);
            assertThat(space.read(2, drive, 3, true)).isNotEqualTo(Checksums.of(page));
            assertFails(() -> space.read(2, drive, 4, true), Reason.IO, "came up short");
        }
    }

    @Test
    void cuFileKeepsItsContextFromOneRuntimeToTheNext() throws IOException {
        Path path = patternFile(FILE_BYTES);
        for (int runtime = 0; runtime < 2; runtime++) {
            try (Platform platform = cuda.open(0, 1);
                    FileSpace file = platform.map(path);
                    DeviceSpace space = space(platform)) {
                assumeDirectIo(file);
                assertReads(platform, space, file, path, 0, 0, FILE_BYTES);
            }
            assertThat(cuda.get("contexts"))
                    .as("only that of the GPU that read")
                    .isOne();
        }
    }

    @Test
    void aGpuWithoutRdmaStillGivesMemory() throws IOException {
        cuda.set("rdma", 0);
        cuda.set("compatibility", 1);
        Path path = patternFile(FILE_BYTES);
        try (Platform platform = cuda.open(0);
                FileSpace file = platform.map(path);
                DeviceSpace space = space(platform)) {
            assertReads(platform, space, file, path, 0, 0, FILE_BYTES);
        }
    }

    private Finding doctor() {
        return HostCheck.run(folder, -1, null).stream()
                .filter(finding -> finding.name().equals("GPU-direct storage"))
                .findFirst()
                .orElseThrow();
    }

    @Test
    void doctorOffersCuFileAFileInItsFolder() throws IOException {
        try (Platform platform = cuda.open(0);
                FileSpace file = platform.map(patternFile(FILE_BYTES))) {
            assumeDirectIo(file);
        }
        assertThat(doctor().available()).isTrue();
        cuda.failNext("cuFileHandleRegister", 5008);
        Finding refused = doctor();
        assertThat(refused.available()).isFalse();
        assertThat(refused.detail()).contains("file system is not supported");
        assertThat(refused.remedy()).contains("gdscheck");
        assertThat(folder).isDirectoryNotContaining("glob:**/.tiermem*");
    }

    private static void assertUsesRing(String why) {
        assertFails(() -> CuFile.check(() -> null), Reason.UNAVAILABLE, "pinned ring", why);
    }

    @Test
    void whatKeepsCuFileFromUseGetsOneLine() {
        assertUsesRing("no direct I/O");
        cuda.failNext("cuFileDriverOpen", 5001);
        assertUsesRing("nvidia-fs module is not loaded");
        cuda.set("compatibility", 1);
        assertUsesRing("compatibility mode");
        cuda.set("compatibility", 2);
        assertUsesRing("POSIX");
        System.setProperty(CudaDouble.CUFILE_LIBRARY, "libm.so.6");
        assertUsesRing("lacks cuFile");
        System.setProperty(CudaDouble.CUFILE_LIBRARY, "absent.so");
        assertUsesRing("cannot be loaded");
        System.setProperty(CudaDouble.CUFILE_LIBRARY, "none");
        assertUsesRing("turned off");
    }
}

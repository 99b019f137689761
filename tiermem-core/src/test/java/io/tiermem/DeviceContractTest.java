package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Checksums;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Machine;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.shim.LinuxPlatform;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import io.tiermem.sim.Profile;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What the core relies on in every device adapter. */
@ParameterizedClass
@EnumSource(DeviceContractTest.Adapter.class)
class DeviceContractTest {
    private static final int FRAMES = 8;

    enum Adapter {
        CUDA,
        CUDA_WITHOUT_PINNING,
        EMULATED,
        EMULATED_WITH_DIRECT_STORAGE
    }

    @Parameter
    Adapter adapter;

    @TempDir
    Path folder;

    private final List<DeviceSpace> spaces = new ArrayList<>();
    private CudaDouble cuda;
    private EmulatedMachine emulated;
    private Platform platform;
    private FrameStore dram;

    @BeforeEach
    void open() {
        var settings = new Settings(false, -1, null, List.of(folder), List.of());
        if (adapter == Adapter.EMULATED || adapter == Adapter.EMULATED_WITH_DIRECT_STORAGE) {
            var hardware = EmulatedMachine.builder().gpus(3, Profile.H100_HBM.withCapacity(FRAMES * PAGE_SIZE));
            emulated = (adapter == Adapter.EMULATED ? hardware : hardware.directStorage()).build();
            platform = ((Machine) emulated).open(settings);
        } else {
            cuda = new CudaDouble(folder);
            cuda.set("memory", FRAMES * PAGE_SIZE);
            cuda.set("no_pinning", adapter == Adapter.CUDA_WITHOUT_PINNING ? 1 : 0);
            platform = LinuxPlatform.open(settings);
        }
        dram = platform.dram();
    }

    @AfterEach
    void close() {
        spaces.forEach(DeviceSpace::close);
        if (platform != null) {
            platform.close();
        }
        if (cuda != null) {
            cuda.close();
        }
    }

    /** Returns a space of four pages, of which page 1 has frame 0. */
    private DeviceSpace space(int gpu) {
        DeviceSpace space = platform.devices().get(gpu).reserve(3 * PAGE_SIZE + 1, (_, _) -> true);
        spaces.add(space);
        space.install(1, 0);
        return space;
    }

    private static MemorySegment noise(int seed) {
        byte[] bytes = new byte[(int) PAGE_SIZE];
        new SplittableRandom(seed).nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    private static void write(DeviceSpace space, long page, int seed) {
        space.upload(page, slot -> slot.copyFrom(noise(seed)), true);
    }

    private void assertHolds(DeviceSpace space, long page, MemorySegment expected) {
        dram.frame(9).fill((byte) 7);
        space.download(page, dram, 9, page % 2 == 0);
        assertThat(dram.frame(9).mismatch(expected)).isEqualTo(-1);
    }

    static void assertFails(ThrowingCallable call, Reason reason, String... words) {
        assertThatThrownBy(call).isInstanceOfSatisfying(TierMemException.class, e -> {
            assertThat(e.getMessage()).hasLineCount(1).contains("; ");
            assertThat(words).allSatisfy(word -> assertThat(e.getMessage()).contains(word));
            assertThat(e.reason()).isEqualTo(reason);
        });
    }

    @Test
    void describesEachDevice() {
        assertThat(platform.devices()).extracting(DeviceStore::ordinal).containsExactly(0, 1, 2);
        assertThat(platform.devices()).allSatisfy(device -> {
            assertThat(device.tier()).isEqualTo(Tier.HBM);
            assertThat(device.name()).isNotBlank();
            assertThat(device.capacity()).isEqualTo(FRAMES);
            assertThat(device.defaultBudget()).isBetween(PAGE_SIZE, FRAMES * PAGE_SIZE);
        });
    }

    @Test
    void spacesHaveAlignedAddressesApart() {
        long first = space(0).address();
        long second = space(1).address();
        assertThat(List.of(first, second)).allMatch(address -> address != 0 && address % PAGE_SIZE == 0);
        assertThat(Math.abs(first - second)).isGreaterThanOrEqualTo(4 * PAGE_SIZE);
    }

    @Test
    void aCopyHasEndedWhenItReturns() {
        DeviceSpace space = space(0);
        space.install(3, 5);
        for (boolean demand : List.of(true, false)) {
            long page = demand ? 1 : 3;
            dram.frame(2).copyFrom(noise((int) page));
            space.upload(page, dram, 2, demand);
            dram.frame(2).fill((byte) 0);
        }
        assertHolds(space, 1, noise(1));
        assertHolds(space, 3, noise(3));
    }

    @Test
    void zeroesOnePage() {
        DeviceSpace space = space(0);
        space.install(2, 1);
        write(space, 1, 1);
        write(space, 2, 2);
        space.zero(1, false);
        assertHolds(space, 1, MemorySegment.ofArray(new byte[(int) PAGE_SIZE]));
        assertHolds(space, 2, noise(2));
    }

    @Test
    void clearsPartOfAPage() {
        DeviceSpace space = space(0);
        write(space, 1, 1);
        space.clear(1, 192, 1001);
        MemorySegment expected = noise(1);
        expected.asSlice(192, 1001).fill((byte) 0);
        assertHolds(space, 1, expected);
    }

    @Test
    void aFileIsReadStraightIntoStaging() {
        var file = new TestFiles(folder, 2 * PAGE_SIZE);
        DeviceSpace space = space(0);
        try (FileSpace source = platform.map(file.path)) {
            space.upload(1, slot -> source.read(1, slot), false);
        }
        assertHolds(space, 1, file.bytes.asSlice(PAGE_SIZE));
    }

    /** Returns a space whose pages 0 and 1 are frames and whose pages 2 and 3 are a run, each with noise of its number. */
    private DeviceSpace fullSpace() {
        DeviceSpace space = space(0);
        space.install(0, 1);
        space.installRun(2, 2);
        for (int page = 0; page < 4; page++) {
            write(space, page, page);
        }
        return space;
    }

    /** Checks that a {@link #fullSpace} has some bytes at an offset, and is otherwise unchanged. */
    private void assertChangedOnly(DeviceSpace space, long offset, MemorySegment bytes) {
        var expected = MemorySegment.ofArray(new byte[4 * (int) PAGE_SIZE]);
        for (int page = 0; page < 4; page++) {
            expected.asSlice(page * PAGE_SIZE).copyFrom(noise(page));
        }
        expected.asSlice(offset).copyFrom(bytes);
        for (int page = 0; page < 4; page++) {
            assertHolds(space, page, expected.asSlice(page * PAGE_SIZE, PAGE_SIZE));
        }
    }

    @Test
    void aBatchCopiesJustItsPiecesAcrossPagesAndHandles() {
        DeviceSpace space = fullSpace();
        long start = PAGE_SIZE - 7;
        // The second piece continues the first on both sides, and the third only on the device.
        List<Piece> pieces = List.of(
                new Piece(start, dram, 2, PAGE_SIZE - 100, 100),
                new Piece(start + 100, dram, 3, 0, PAGE_SIZE),
                new Piece(start + 100 + PAGE_SIZE, dram, 5, 3, 1001));
        var expected = MemorySegment.ofArray(new byte[(int) PAGE_SIZE + 1101]);
        for (Piece piece : pieces) {
            dram.frame(piece.frame()).copyFrom(noise(10 + piece.frame()));
            expected.asSlice(piece.offset() - start).copyFrom(onHost(piece));
        }
        space.upload(pieces, false);
        pieces.forEach(piece -> onHost(piece).fill((byte) 0));
        assertChangedOnly(space, start, expected);

        space.download(pieces, true);
        for (Piece piece : pieces) {
            assertThat(dram.frame(piece.frame()).mismatch(noise(10 + piece.frame())))
                    .isEqualTo(-1);
        }
    }

    private MemorySegment onHost(Piece piece) {
        return dram.frame(piece.frame()).asSlice(piece.frameOffset(), piece.byteSize());
    }

    @Test
    void readsJustTheBytesAskedForUpToTheEndOfAFile() {
        var file = new TestFiles(folder, 2 * PAGE_SIZE + 4099);
        DeviceSpace space = fullSpace();
        try (FileSpace source = platform.map(file.path)) {
            space.read(PAGE_SIZE - 5, source, 33, source.byteSize() - 33, true);
        }
        assertChangedOnly(space, PAGE_SIZE - 5, file.bytes.asSlice(33));
    }

    @Test
    void refusesToReadAFileThatHasChanged() throws IOException {
        var file = new TestFiles(folder, PAGE_SIZE);
        DeviceSpace space = space(0);
        try (FileSpace source = platform.map(file.path)) {
            Files.write(file.path, new byte[1], StandardOpenOption.APPEND);
            assertFails(() -> space.read(PAGE_SIZE, source, 0, PAGE_SIZE, true), Reason.FILE_CHANGED, "changed");
        }
    }

    @Test
    void readingScratchGivesTheChecksumOfWhatArrived() {
        Drive drive = platform.drives().getFirst();
        drive.reserve(0, 4);
        drive.write(3, dram.frame(2).copyFrom(noise(8)));
        DeviceSpace space = fullSpace();
        assertThat(space.read(2, drive, 3, false)).isEqualTo(Checksums.of(noise(8)));
        assertChangedOnly(space, 2 * PAGE_SIZE, noise(8));
    }

    @Test
    void spareRunsMakeWayForOtherSizesAndForFrames() {
        DeviceSpace space = platform.devices().getFirst().reserve(FRAMES * PAGE_SIZE, (_, _) -> true);
        spaces.add(space);
        for (int pages : new int[] {FRAMES, FRAMES, FRAMES - 1, 3, FRAMES}) {
            space.installRun(FRAMES - pages, pages);
            write(space, FRAMES - 1, pages);
            assertHolds(space, FRAMES - 1, noise(pages));
            space.vacateRun(FRAMES - pages, pages);
        }
        for (int frame = 0; frame < FRAMES; frame++) {
            space.install(frame, frame);
        }
    }

    @Test
    void aRunThatDoesNotFitLeavesItsPagesVacant() {
        var _ = space(0);
        DeviceSpace space = platform.devices().getFirst().reserve(FRAMES * PAGE_SIZE, (_, _) -> true);
        spaces.add(space);
        assertFails(() -> space.installRun(0, FRAMES), Reason.NO_CAPACITY, "GPU 0");
        space.installRun(0, FRAMES - 1);
        write(space, 0, 1);
        assertHolds(space, 0, noise(1));
    }

    @Test
    void aFailedFillCostsNoStaging() {
        DeviceSpace space = space(0);
        var failure = new TierMemException(Reason.IO, "the drive failed; try again");
        for (int round = 0; round < 4 * Platform.QUEUE_DEPTH; round++) {
            assertThatThrownBy(() -> space.upload(
                            1,
                            _ -> {
                                throw failure;
                            },
                            true))
                    .isSameAs(failure);
        }
        write(space, 1, 4);
        assertHolds(space, 1, noise(4));
    }

    @Test
    void copiesBetweenEveryPairOfDevices() {
        List<DeviceSpace> all = List.of(space(0), space(1), space(2));
        for (int from = 0; from < 3; from++) {
            for (int step = 1; step < 3; step++) {
                DeviceSpace to = all.get((from + step) % 3);
                write(all.get(from), 1, 10 * from + step);
                to.copyFrom(1, all.get(from), step == 1);
                all.get(from).zero(1, true);
                assertHolds(to, 1, noise(10 * from + step));
            }
        }
    }

    @Test
    void aFrameServesPageAfterPage() {
        DeviceSpace space = space(0);
        long address = space.address();
        space.vacate(1);
        for (int round = 0; round < 3 * FRAMES; round++) {
            space.install(round % 4, round % FRAMES);
            write(space, round % 4, round);
            assertHolds(space, round % 4, noise(round));
            space.vacate(round % 4);
            if (round % 3 == 0) {
                platform.devices().getFirst().release(round % FRAMES);
            }
        }
        assertThat(space.address()).isEqualTo(address);
    }

    @Test
    void closingASpaceFreesItsFramesForAnother() {
        DeviceSpace first = space(0);
        spaces.clear();
        first.close();
        DeviceSpace second = space(0);
        write(second, 1, 5);
        assertHolds(second, 1, noise(5));
    }

    @Test
    void aHostFrameThatWasReleasedIsCopiedAfresh() {
        DeviceSpace space = space(0);
        for (int round = 0; round < 20; round++) {
            dram.frame(9).copyFrom(noise(round));
            space.upload(1, dram, 9, true);
            dram.release(9);
            assertHolds(space, 1, noise(round));
            dram.release(9);
        }
    }

    @Test
    void aLostDeviceStillLetsGo() {
        DeviceSpace space = space(0);
        DeviceSpace other = space(1);
        space.installRun(2, 1);
        if (cuda != null) {
            cuda.set("lost", 1);
        } else {
            emulated.inject(Fault.lost(0));
        }
        List<ThrowingCallable> calls = List.of(
                () -> other.copyFrom(1, space, true),
                () -> space.zero(1, true),
                () -> space.clear(1, 0, 64),
                () -> space.install(3, 2),
                () -> space.installRun(3, 1),
                () -> space.upload(List.of(new Piece(PAGE_SIZE, dram, 0, 0, 64)), true),
                () -> space.upload(1, dram, 0, true),
                () -> space.upload(1, slot -> slot.set(JAVA_BYTE, 0, (byte) 1), false),
                () -> space.download(1, dram, 0, true),
                () -> space.copyFrom(1, other, true));
        calls.forEach(call -> assertFails(call, Reason.UNAVAILABLE, "GPU 0"));
        space.vacate(1);
        space.vacateRun(2, 1);
        platform.devices().getFirst().release(0);
        write(other, 1, 6);
        assertHolds(other, 1, noise(6));
    }
}

package io.tiermem.sim;

import static io.tiermem.sim.Rig.JOB;
import static io.tiermem.sim.Rig.PAGE;
import static io.tiermem.sim.Rig.round;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Place;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

/** What a job's calls to a GPU's driver cost, against sums done by hand. Times are in microseconds. */
class DriverCostsTest {
    private Rig rig;
    private DeviceSpace space;

    private void open(EmulatedMachine.Builder hardware) {
        rig = new Rig(hardware);
        space = rig.gpu(0).reserve(64 * PAGE, (_, _) -> true);
    }

    private void openWithMappingCosts() {
        open(round().mapping(Duration.ofMillis(3), Duration.ofMillis(2))
                .allocation(Duration.ofMillis(40), Duration.ofMillis(10)));
    }

    /** Starts jobs together, and returns when each one reported its outcome. */
    private List<Long> time(@Nullable Place from, long bytes, Runnable... jobs) {
        List<Long> ends = new ArrayList<>();
        long start = rig.platform.nanoTime();
        for (Runnable job : jobs) {
            rig.platform.submit(from, from == null ? null : rig.gpu(0), bytes, true, () -> {
                job.run();
                rig.platform.finish(() -> ends.add(Math.round((rig.platform.nanoTime() - start) / 1e3)));
            });
        }
        rig.machine.advance(Duration.ofSeconds(1));
        return ends;
    }

    private long time(Runnable job) {
        return time(null, 0, job).getFirst() - JOB;
    }

    @Test
    void mappingCostsByTheHandleAndHandlesAreReused() {
        openWithMappingCosts();
        assertThat(time(() -> space.install(0, 0))).isEqualTo(43_000);
        assertThat(time(() -> space.installRun(1, 32))).isEqualTo(43_000);
        assertThat(time(() -> space.vacateRun(1, 32))).isEqualTo(2_000);
        assertThat(time(() -> space.installRun(9, 32))).isEqualTo(3_000);
        assertThat(time(() -> space.vacateRun(9, 32))).isEqualTo(2_000);
        assertThat(time(() -> space.installRun(1, 16)))
                .as("frees the spare first")
                .isEqualTo(53_000);
    }

    @Test
    void mappingCallsOverlapNeitherOneAnotherNorCopies() {
        openWithMappingCosts();
        assertThat(time(null, 0, () -> space.install(0, 0), () -> space.install(1, 1)))
                .containsExactly(JOB + 43_000, JOB + 86_000);
        rig.platform.submit(null, null, true, () -> space.vacate(0));
        rig.machine.advance(Duration.ofNanos(JOB * 1000));
        assertThat(rig.time(1, rig.platform.dram(), rig.gpu(0))).containsExactly(2_100L);
    }

    @Test
    void aPeerPaysForAccessOnceForEachMapping() {
        open(round().peerLink(Rig.taking(20)).mapping(Duration.ofMillis(3), Duration.ZERO));
        DeviceSpace peer = rig.gpu(1).reserve(64 * PAGE, (_, _) -> true);
        peer.installRun(0, 4);
        assertThat(time(() -> space.installRun(0, 4))).isEqualTo(3_000);
        assertThat(time(() -> peer.copyFrom(1, space, true))).isEqualTo(3_000);
        assertThat(time(() -> peer.copyFrom(2, space, true))).isZero();
        assertThat(time(() -> space.vacateRun(0, 4))).isZero();
        assertThat(time(() -> space.installRun(0, 4))).isEqualTo(3_000);
        assertThat(time(() -> peer.copyFrom(2, space, true))).isEqualTo(3_000);
    }

    @Test
    void aBatchPaysForEachPieceThatDoesNotContinueTheLast() {
        open(round().copyCall(Duration.ofMillis(1)));
        space.installRun(0, 4);
        assertThat(time(rig.platform.dram(), 4 * PAGE, () -> space.upload(frames(1), true)))
                .containsExactly(JOB + 1_000);
        assertThat(time(rig.platform.dram(), 4 * PAGE, () -> space.upload(frames(2), true)))
                .as("four calls, less what the copy of 400 hides")
                .containsExactly(JOB + 3_600);
        assertThat(rig.time(2, rig.platform.dram(), rig.gpu(0))).containsExactly(JOB + 1_000, JOB + 2_000);
    }

    private List<Piece> frames(int stride) {
        return IntStream.range(0, 4)
                .mapToObj(i -> new Piece((long) i * PAGE, rig.platform.dram(), i * stride, 0, PAGE))
                .toList();
    }

    @Test
    void bytesThatAJobDidNotAnnounceAreStillCharged() {
        open(round());
        space.installRun(0, 4);
        assertThat(time(rig.platform.dram(), PAGE, () -> space.upload(frames(1), true)))
                .containsExactly(JOB + 400);
    }

    @Test
    void aDirectReadSkipsTheHostUntilOneIsRefused() {
        open(round().directStorage().nvme(Rig.taking(1000).withLatency(Duration.ofMillis(5))));
        space.installRun(0, 1);
        try (FileSpace file = rig.platform.map(rig.machine.file(PAGE))) {
            Runnable read = () -> space.read(0, file, 0, PAGE, true);
            assertThat(time(file, PAGE, read)).containsExactly(JOB + 6_000);
            rig.machine.inject(Fault.shortRead());
            assertThat(time(file, PAGE, read)).containsExactly(JOB + 11_000);
            assertThat(rig.gpu(0).readsDrivesDirectly()).isTrue();
            rig.machine.inject(Fault.refusedRead());
            assertThat(time(file, PAGE, read)).hasSize(1);
            assertThat(rig.gpu(0).readsDrivesDirectly()).isFalse();
            assertThat(time(file, PAGE, read)).containsExactly(JOB + 6_100);
        }
    }
}

package io.tiermem;

import static io.tiermem.DeviceRig.PAGE;
import static io.tiermem.DeviceRig.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.sim.Fault;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** 64 experts of about two pages, of which HBM holds a quarter and DRAM all. */
class DeviceSliceCacheTest {
    static final int EXPERTS = 64;
    static final long EXPERT = 2 * PAGE - 700;

    @TempDir
    Path folder;

    final SplittableRandom random = new SplittableRandom(1);
    DeviceRig rig;
    SliceCache cache;

    @BeforeEach
    void open() {
        rig = new DeviceRig(folder, EXPERTS * EXPERT, 32, 160);
        cache = rig.gpu.sliceCache();
    }

    @AfterEach
    void close() {
        rig.close();
    }

    Range expert(int number) {
        return rig.weights.slice(number * EXPERT, EXPERT);
    }

    void use(List<Range> slices) {
        try (SliceLease lease = cache.lease(slices)) {
            rig.check(lease, slices);
        }
    }

    void route(int leases) {
        for (int i = 0; i < leases; i++) {
            use(random.ints(4, 0, EXPERTS).mapToObj(this::expert).toList());
        }
    }

    long read(Tier tier) {
        return rig.memory.stats().bytesRead(tier);
    }

    @Test
    void onceWarmMissesComeFromDramWithoutMappingCalls() {
        route(200);
        long fromDrive = read(Tier.NVME);
        long fromDram = read(Tier.DRAM);
        long mappings = rig.mappingCalls();
        var before = cache.stats();
        route(100);

        long misses = cache.stats().misses() - before.misses();
        assertThat(read(Tier.NVME)).isEqualTo(fromDrive);
        assertThat(rig.mappingCalls()).isEqualTo(mappings).isPositive();
        assertThat(read(Tier.DRAM) - fromDram)
                .isPositive()
                .isEqualTo(misses * EXPERT)
                .isEqualTo(cache.stats().bytesRead() - before.bytesRead());
        assertThat(cache.stats().hits()).isGreaterThan(before.hits());
        assertThat(cache.stats().bytesCached()).isBetween(24 * PAGE, 32 * PAGE);
    }

    @Test
    void theMissesOfALeaseShareOneCopy() {
        route(200);
        long before = rig.uploads();
        use(List.of(expert(0), expert(1), expert(2), expert(3)));
        assertThat(rig.uploads() - before).isEqualTo(1);
    }

    @Test
    void withNoRoomOnTheHostSlicesComeStraightFromTheDrive() {
        rig.memory.resize(Tier.DRAM, PAGE);
        route(50);
        use(List.of(expert(EXPERTS - 1)));
        assertThat(read(Tier.DRAM)).isZero();
        assertThat(read(Tier.NVME)).isEqualTo(cache.stats().bytesRead());
    }

    @Test
    void pagesThatTheHostHoldsAreNotReadAgain() {
        rig.memory.lease(rig.weights).close();
        long fromDrive = read(Tier.NVME);
        route(50);
        assertThat(read(Tier.NVME)).isEqualTo(fromDrive);
    }

    @Test
    void theHostsCacheTakesOverIdlePages() {
        rig.memory.lease(rig.memory.map(rig.machine.file(160 * PAGE))).close();
        route(400);
        long fromDrive = read(Tier.NVME);
        route(50);
        assertThat(read(Tier.NVME)).isEqualTo(fromDrive);
    }

    @Test
    void aHintMakesAHit() {
        cache.prefetch(List.of(expert(5)));
        rig.machine.advance(Duration.ofMillis(10));
        use(List.of(expert(5)));
        assertThat(cache.stats().hits()).isEqualTo(1);
    }

    @Test
    void aLeaseOvertakesTheHintsThatWaitForTheDrive() {
        List<Range> rows = LongStream.range(0, 256)
                .mapToObj(row -> rig.weights.slice(row * 1000, 128))
                .toList();
        cache.prefetch(rows);
        while (read(Tier.NVME) == 0) {
            rig.machine.advance(Duration.ofNanos(10_000));
        }
        use(List.of(rows.getLast()));
        assertThat(read(Tier.NVME)).isLessThan(64 * 128);
    }

    @Test
    void slicesOfAnySizeSurviveHintsFaultsAndChangingBudgets() {
        List<Range> pool = random.longs(80, 0, rig.weights.byteSize() - 3 * PAGE)
                .mapToObj(at -> rig.weights.slice(at, random.nextLong(random.nextBoolean() ? 400 : 3 * PAGE)))
                .toList();
        for (int turn = 0; turn < 600; turn++) {
            List<Range> slices = random.ints(3, 0, 80).mapToObj(pool::get).toList();
            switch (random.nextInt(12)) {
                case 0 -> rig.memory.resize(Tier.HBM, random.nextLong(16, 40) * PAGE);
                case 1 -> rig.memory.resize(Tier.DRAM, random.nextLong(1, 60) * PAGE);
                case 2 -> rig.machine.inject(Fault.error(random.nextBoolean() ? Tier.NVME : Tier.HBM));
                case 3, 4 -> cache.prefetch(slices);
                default -> {}
            }
            try (SliceLease lease = turn % 7 == 0 ? cache.leaseOnce(slices) : cache.lease(slices)) {
                rig.check(lease, slices);
            } catch (TierMemException e) {
                assertThat(e.reason()).isEqualTo(Reason.IO);
            }
        }
        rig.machine.stopFaults();
        cache.close();
        rig.machine.advance(Duration.ofSeconds(1));
        assertThat(rig.memory.stats().used(Tier.HBM) + rig.memory.stats().used(Tier.DRAM))
                .isZero();
    }

    @Test
    void failuresNameTheirCause() throws IOException {
        assertFails(Reason.NO_CAPACITY, () -> cache.lease(List.of(rig.weights)));
        try (SliceLease lease = cache.lease(List.of(expert(0)))) {
            assertThatThrownBy(lease::segment).isInstanceOf(UnsupportedOperationException.class);
        }
        rig.machine.advance(Duration.ofSeconds(1));
        rig.changeFile();
        assertFails(Reason.FILE_CHANGED, () -> use(List.of(expert(1))));
        assertFails(Reason.FILE_CHANGED, () -> use(List.of(expert(0))));
        cache.close();
        assertThatIllegalStateException().isThrownBy(() -> use(List.of(expert(0))));
    }

    @Test
    void closingItFailsASliceThatHasNotArrived() {
        try (SliceLease lease = cache.lease(List.of(expert(0)))) {
            cache.close();
            assertThatIllegalStateException().isThrownBy(lease::address).withMessage("The slice cache is closed");
        }
    }

    @Test
    void aLostGpuFailsAMiss() {
        route(50);
        rig.machine.inject(Fault.lost(0));
        assertFails(Reason.UNAVAILABLE, () -> {
            try (SliceLease lease = cache.lease(List.of(rig.weights.slice(1, EXPERT)))) {
                lease.address();
            }
        });
    }
}

package io.tiermem;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.SliceLease;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.sim.EmulatedMachine;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@ParameterizedClass
@EnumSource(Machines.class)
class SliceCacheTest extends SliceRig {

    @Parameter
    Machines machine;

    @Override
    Machines machine() {
        return machine;
    }

    /** Leases each of some experts in turn, and returns how many missed. */
    long pass(int from, int to) {
        long before = cache.stats().misses();
        IntStream.range(from, to).forEach(i -> check((long) i * EXPERT, EXPERT));
        return cache.stats().misses() - before;
    }

    @Test
    void givesTheBytesOfAnySizeAtAnyOffset() {
        var random = new SplittableRandom(1);
        for (int i = 0; i < 400; i++) {
            long size = random.nextLong(1L << random.nextInt(24));
            check(i % 10 == 0 ? region.byteSize() - size : random.nextLong(region.byteSize() - size), size);
        }
        assertThat(memory.stats().bytesRead(Tier.NVME)).isEqualTo(cache.stats().bytesRead());
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
    }

    @Test
    void readsARowOnceAndNoMoreThanItsSectors() {
        for (int pass = 0; pass < 2; pass++) {
            LongStream.range(0, 500).forEach(row -> check(row * 100_000 + 32, 512));
        }
        assertThat(cache.stats().misses()).isEqualTo(500);
        assertThat(cache.stats().hits()).isEqualTo(500);
        assertThat(cache.stats().bytesRead()).isLessThanOrEqualTo(500 * 8192);
        assertThat(memory.stats().used(Tier.DRAM)).isEqualTo(PAGE_SIZE);
    }

    @Test
    void aSetMayRepeatASliceOrHoldAnEmptyOne() {
        Range row = region.slice(5, 100);
        try (SliceLease lease = cache.lease(List.of(row, region.slice(9, 0), region.slice(5, 100)))) {
            assertThat(lease.address(2)).isEqualTo(lease.address(0));
            assertThat(lease.segment(1).byteSize()).isZero();
        }
        assertThat(cache.stats().misses()).isEqualTo(1);
    }

    @Test
    void aSetFitsWhateverTheCacheHeldBefore() {
        var random = new SplittableRandom(2);
        for (int round = 0; round < 20; round++) {
            List<Range> set = new ArrayList<>();
            List<Long> offsets = new ArrayList<>();
            while (cache.footprint(set) <= BUDGET) {
                offsets.add(random.nextLong(40) << 20);
                set.add(region.slice(offsets.getLast(), 1000L << random.nextInt(13)));
            }
            assertThatThrownBy(() -> cache.lease(set))
                    .hasMessageContaining("too small for these slices; the minimum is " + (cache.footprint(set) >> 20));
            set.removeLast();
            try (SliceLease lease = cache.lease(set)) {
                IntStream.range(0, set.size()).forEach(i -> file.assertHolds(lease.segment(i), offsets.get(i)));
            }
        }
    }

    @Test
    void aFailedReadThrowsAndTheNextLeaseReadsAgain() {
        faults.failNext("readAll", 1, new TierMemException(Reason.IO, "the drive failed"));
        assertThatThrownBy(() -> check(0, EXPERT)).hasMessage("the drive failed");
        check(0, EXPERT);
    }

    @Test
    void aTruncatedFileFailsEveryLease() throws IOException {
        check(0, EXPERT);
        try (var channel = FileChannel.open(file.path, StandardOpenOption.WRITE)) {
            channel.truncate(PAGE_SIZE);
        }
        assertThatThrownBy(() -> check(9 * PAGE_SIZE, EXPERT)).hasMessageContaining("changed while it was mapped");
        assertThatThrownBy(() -> check(0, EXPERT)).hasMessageContaining("changed while it was mapped");
    }

    @Test
    void aSinglePassLeavesTheHotSlices() {
        pass(0, 15);
        pass(0, 15);
        for (int first = 15; first < 90; first += 3) {
            try (SliceLease lease = cache.leaseOnce(experts(first, first + 3))) {
                for (int i = 0; i < 3; i++) {
                    file.assertHolds(lease.segment(i), (long) (first + i) * EXPERT);
                }
            }
        }
        assertThat(pass(0, 15)).isZero();
    }

    @Test
    void aHintedSliceIsReadOnce() {
        cache.prefetch(experts(0, 4));
        cache.prefetch(List.of(memory.allocate(1)));
        pass(0, 4);
        assertThat(cache.stats().bytesRead()).isBetween(4L * EXPERT, 4L * (EXPERT + 8192));
    }

    @Test
    void memoryMovesFromOneSizeOfSliceToAnother() {
        LongStream.range(0, 1000).forEach(row -> check(row * 20_000, 20_000));
        IntStream.range(0, 30).forEach(_ -> pass(0, 18));
        assertThat(pass(0, 18)).isZero();
    }

    @Test
    void memoryMovesToAPlanAndBack() {
        pass(0, 22);
        List<List<Range>> steps = IntStream.range(0, 6)
                .mapToObj(page -> List.of(region.slice(page * PAGE_SIZE, PAGE_SIZE)))
                .toList();
        try (Plan plan = memory.plan(steps)) {
            IntStream.range(0, 12).forEach(step -> plan.acquire(step % 6).close());
            assertThat(cache.stats().bytesCached()).isLessThanOrEqualTo(2 * PAGE_SIZE);
        }
        IntStream.range(0, 10).forEach(_ -> pass(0, 18));
        assertThat(pass(0, 18)).isZero();
    }

    @Test
    void memoryMovesToAKvCacheAndBack() {
        pass(0, 22);
        try (KvCache kv = memory.kvCache(1, PAGE_SIZE).memory("8MiB").build()) {
            try (KvSequence sequence = kv.open(KvIdentity.of("weights", "layout"), new int[0], 4)) {
                sequence.append(1, 2, 3, 4);
                memory.lease(sequence.blocks().stream().map(Range::forWrite).toList())
                        .close();
                sequence.commit();
            }
            assertThat(cache.stats().bytesCached()).isLessThanOrEqualTo(BUDGET / 2);
            IntStream.range(0, 60).forEach(_ -> pass(0, 18));
            assertThat(pass(0, 18)).isZero();
        }
    }

    @Test
    void aTenantKeepsToItsQuota() {
        Tenant tenant = memory.tenant("small").quota(Tier.DRAM, 0, 2 * PAGE_SIZE);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> tenant.sliceCache().lease(experts(0, 1)));
        region = tenant.map(file.path);
        cache = tenant.sliceCache();
        pass(0, 30);
        assertThat(tenant.stats().peak(Tier.DRAM)).isEqualTo(2 * PAGE_SIZE);
        assertThatThrownBy(() -> cache.lease(experts(0, 8))).hasMessageContaining("Tenant small's DRAM quota");
        tenant.close();
        assertThatIllegalStateException().isThrownBy(() -> check(0, 1));
        assertThat(memory.stats().used(Tier.DRAM)).isZero();
    }

    @Test
    void cxlHoldsSlicesToo() {
        memory.close();
        memory = TierMem.builder()
                .backend(EmulatedMachine.create())
                .dram(BUDGET / 2)
                .cxl(BUDGET)
                .build();
        region = memory.map(file.path);
        cache = memory.sliceCache();
        pass(0, 30);
        assertThat(pass(0, 30)).isZero();
        assertThat(memory.stats().bytesWritten(Tier.CXL)).isGreaterThan(BUDGET / 2);
    }

    @Test
    void aSetThatIsTooLargeIsRefusedWhileAnAllocatorIsOpen() {
        try (var _ = memory.allocator("idle")) {
            LeaseTest.assertFails(() -> cache.lease(experts(0, 40)), Reason.NO_CAPACITY, "the minimum is");
        }
    }
}

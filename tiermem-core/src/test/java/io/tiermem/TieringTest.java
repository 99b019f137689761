package io.tiermem;

import static io.tiermem.LeaseTest.assertFails;
import static io.tiermem.WritableTest.assertAll;
import static io.tiermem.WritableTest.fill;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.sim.internal.Emulator;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Where writable pages go, and whose they are, on the virtual clock with small pages. */
class TieringTest {
    static final long PAGE = 4096;
    static final Path SCRATCH = Path.of("scratch");

    final Emulator machine = new Emulator(PAGE);
    final Faults faults = new Faults(machine);
    final TierMem builder = TierMem.builder().backend(faults).dram(100 * PAGE).checkedLeases(false);
    TieredMemory memory;

    @AfterEach
    void close() {
        memory.close();
    }

    static Range page(Region region, int index) {
        return region.slice(index * PAGE, PAGE);
    }

    void write(TieredMemory owner, Region region, int from, int to) {
        for (int i = from; i < to; i++) {
            fill(owner, page(region, i), i);
            machine.advance(Duration.ofMillis(1));
        }
    }

    void read(TieredMemory owner, Region region, int from, int to) {
        for (int i = from; i < to; i++) {
            assertAll(owner, page(region, i), i);
            machine.advance(Duration.ofMillis(1));
        }
    }

    static long pages(long bytes) {
        return bytes / PAGE;
    }

    @Test
    void hotPagesRiseFromCxlAndThenStay() {
        memory = builder.cxl(301 * PAGE).build();
        Region region = memory.allocate(400 * PAGE);
        write(memory, region, 0, 400);
        IntStream.range(0, 12).forEach(_ -> read(memory, region, 320, 400));
        try (Lease _ = memory.lease(region.slice(320 * PAGE, 80 * PAGE))) {
            assertThat(pages(memory.stats().pinned(Tier.DRAM))).isEqualTo(80);
        }
        assertThat(pages(memory.stats().bytesRead(Tier.CXL))).isEqualTo(80);
        read(memory, region, 0, 400);
        assertThat(pages(memory.stats().bytesRead(Tier.CXL))).as("after a scan").isEqualTo(80);
    }

    @Test
    void pagesOfEqualHeatDoNotPingPong() {
        memory = builder.cxl(301 * PAGE).build();
        Region region = memory.allocate(400 * PAGE);
        write(memory, region, 0, 400);
        var random = new SplittableRandom(1);
        random.ints(20_000, 0, 400).forEach(i -> read(memory, region, i, i + 1));
        assertThat(pages(memory.stats().bytesRead(Tier.CXL))).isLessThan(200);
    }

    @Test
    void weightsFillDramThenCxlThenStream(@TempDir Path folder) {
        memory = builder.cxl(301 * PAGE).build();
        Region file = memory.map(new TestFiles(folder, 500 * PAGE).path);
        Plan plan = memory.plan(IntStream.range(0, 50)
                .mapToObj(i -> List.of(file.slice(i * 10L * PAGE, 10 * PAGE)))
                .toList());
        long before = 0;
        for (int step = 0; step < 200; step++) {
            before = step == 150 ? memory.stats().bytesRead(Tier.NVME) : before;
            plan.acquire(step % 50).close();
            machine.advance(Duration.ofMillis(1));
        }
        assertThat(pages(memory.stats().bytesRead(Tier.NVME) - before)).isBetween(100L, 110L);
    }

    @Test
    void headroomKeepsMissesFromWaitingForWrites() {
        memory = builder.scratch(SCRATCH).build();
        Region region = memory.allocate(1000 * PAGE);
        write(memory, region, 0, 100);
        assertThat(memory.stats().bytesWritten(Tier.NVME)).as("while it fits").isZero();
        write(memory, region, 100, 110);
        var demandWrites = new AtomicInteger();
        faults.before("submit", job -> {
            demandWrites.addAndGet(job[1] instanceof Drive && (boolean) job[3] ? 1 : 0);
            return null;
        });
        write(memory, region, 110, 1000);
        assertThat(demandWrites).hasValue(0);
        assertThat(pages(memory.stats().bytesWritten(Tier.NVME))).isLessThanOrEqualTo(916);
    }

    @Test
    void aSlowDriveGetsLessNewData() {
        machine.drive(SCRATCH, 1L << 30, 1e6);
        memory = builder.scratch(Path.of("fast"), SCRATCH).build();
        var slowWrites = new AtomicInteger();
        faults.before("submit", job -> {
            slowWrites.addAndGet(job[1] instanceof Drive drive && drive.name().endsWith("in scratch") ? 1 : 0);
            return null;
        });
        Region region = memory.allocate(1100 * PAGE);
        write(memory, region, 0, 1100);
        assertThat(slowWrites.get()).isBetween(1, 150);
        read(memory, region, 0, 1100);
    }

    @Test
    void unequalDrivesFillUpAndComeBackAtOnce() {
        machine.drive(SCRATCH, 50 * PAGE, 1e9);
        machine.drive(Path.of("large"), 250 * PAGE, 1e9);
        memory = builder.scratch(SCRATCH, Path.of("large")).build();
        for (int round = 0; round < 2; round++) {
            try (Region region = memory.allocate(300 * PAGE)) {
                assertFails(() -> memory.allocate(1), Reason.NO_CAPACITY, "free");
                write(memory, region, 0, 300);
                read(memory, region, 0, 300);
            }
        }
    }

    @Test
    void theWriteBudgetHoldsForADay() {
        memory = builder.scratch(SCRATCH).writesPerDay("200KiB").build();
        Region region = memory.allocate(400 * PAGE);
        write(memory, region, 0, 150);
        assertFails(() -> write(memory, region, 150, 151), Reason.TIMEOUT, "write budget of 200 KiB");
        assertThat(pages(memory.stats().bytesWritten(Tier.NVME))).isEqualTo(50);
        machine.advance(Duration.ofHours(25));
        write(memory, region, 150, 200);
    }

    @Test
    void aBusyTenantBorrowsAndGivesBack() {
        memory = builder.scratch(SCRATCH).build();
        Tenant idle = memory.tenant("idle").quota(Tier.DRAM, 60 * PAGE, Long.MAX_VALUE);
        Tenant busy = memory.tenant("busy").quota(Tier.DRAM, 0, 90 * PAGE);
        Region big = busy.allocate(300 * PAGE);
        write(busy, big, 0, 300);
        assertThat(pages(busy.stats().used(Tier.DRAM))).isEqualTo(90);

        Region own = idle.allocate(60 * PAGE);
        write(idle, own, 0, 60);
        IntStream.range(0, 20).forEach(_ -> read(busy, big, 0, 80));
        assertThat(pages(idle.stats().used(Tier.DRAM))).isEqualTo(60);
        assertThat(idle.stats().bytesWritten(Tier.NVME)).isZero();
        assertThat(pages(busy.stats().peak(Tier.DRAM))).isEqualTo(90);
    }

    @Test
    void limitsChangeWhileRunningOrSayWhyNot() {
        memory = builder.scratch(SCRATCH).build();
        Tenant tenant = memory.tenant("a").quota(Tier.DRAM, 20 * PAGE, Long.MAX_VALUE);
        Region region = tenant.allocate(100 * PAGE);
        write(tenant, region, 0, 100);
        tenant.resize(Tier.DRAM, 50 * PAGE);
        assertThat(pages(tenant.stats().used(Tier.DRAM))).isEqualTo(50);
        memory.resize(Tier.DRAM, 30 * PAGE);
        assertThat(pages(memory.stats().used(Tier.DRAM))).isEqualTo(30);

        assertFails(() -> memory.resize(Tier.DRAM, 10 * PAGE), Reason.NO_CAPACITY, "guarantees of 80 KiB");
        assertFails(() -> memory.tenant("b").quota(Tier.DRAM, 11 * PAGE, 11 * PAGE), Reason.NO_CAPACITY, "guarantees");
        assertFails(() -> tenant.quota(Tier.NVME, 0, 99 * PAGE), Reason.NO_CAPACITY, "NVMe quota");
        assertFails(() -> tenant.quota(Tier.CXL, 0, PAGE), Reason.UNAVAILABLE, "no CXL tier");
        try (Lease _ = tenant.lease(region.slice(0, 30 * PAGE))) {
            assertFails(() -> memory.resize(Tier.DRAM, 25 * PAGE), Reason.TIMEOUT, "120 KiB of region 1 (tenant a)");
        }
        assertThat(pages(memory.stats().budget(Tier.DRAM))).isEqualTo(30);
        read(tenant, region, 0, 100);
    }

    @Test
    void aBlankFrameNeverMovesToAnotherTier() {
        memory = builder.cxl(100 * PAGE).scratch(SCRATCH).build();
        Tenant tenant = memory.tenant("a").quota(Tier.CXL, 0, 0);
        Region region = tenant.allocate(300 * PAGE);
        write(tenant, region, 0, 300);
        faults.failNext("read", 1, WritableTest.planted());
        assertFails(
                () -> tenant.lease(List.of(page(region, 157).forOverwrite(), page(region, 158))), Reason.IO, "planted");
        machine.advance(Duration.ofSeconds(1));
        tenant.resize(Tier.CXL, Long.MAX_VALUE);
        memory.resize(Tier.DRAM, PAGE);
        read(tenant, region, 157, 159);
    }

    @Test
    void aSmallLeaseDoesNotWaitForALargeOne() {
        memory = builder.dram(2000 * PAGE).build();
        var large = memory.leaseAsync(List.of(memory.allocate(1900 * PAGE)));
        memory.lease(memory.allocate(PAGE)).close();
        assertThat(large).isNotDone();
        large.join().close();
    }

    @Test
    void aBorrowerCannotKeepAGuaranteePinned() {
        memory = builder.scratch(SCRATCH).build();
        Tenant owner = memory.tenant("owner").quota(Tier.DRAM, 50 * PAGE, Long.MAX_VALUE);
        Region borrowed = memory.allocate(60 * PAGE);
        Lease first = memory.lease(borrowed);
        var owed = owner.leaseAsync(List.of(owner.allocate(50 * PAGE)));
        var second = memory.leaseAsync(List.of(borrowed));
        first.close();
        owed.join().close();
        owner.close();
        second.join().close();
        assertThat(machine.elapsed()).isLessThan(Duration.ofSeconds(1));
    }

    @Test
    void anArenaLeavesAnothersGuaranteeFree() {
        memory = builder.cxl(300 * PAGE).build();
        Tenant owner = memory.tenant("owner")
                .quota(Tier.DRAM, 50 * PAGE, Long.MAX_VALUE)
                .quota(Tier.CXL, 0, 0);
        try (var arena = memory.allocator("a").arena()) {
            var _ = arena.allocate(100 * PAGE);
            assertThat(pages(memory.stats().pinned(Tier.DRAM))).isEqualTo(50);
            owner.lease(owner.allocate(50 * PAGE)).close();
            assertFails(() -> memory.resize(Tier.DRAM, 90 * PAGE), Reason.NO_CAPACITY, "arenas");
        }
    }

    @Test
    void aShrinkingTierPushesCleanPagesOutOfTheOther(@TempDir Path folder) {
        memory = builder.cxl(101 * PAGE).build();
        Region region = memory.allocate(100 * PAGE);
        write(memory, region, 0, 100);
        memory.lease(memory.map(new TestFiles(folder, 100 * PAGE).path)).close();
        memory.resize(Tier.DRAM, 40 * PAGE);
        read(memory, region, 0, 100);
    }

    @Test
    void aTierThatRunsOutOfMemoryShrinksAndTheLeaseGoesElsewhere() {
        faults.wrapStores();
        faults.before("frame", (store, frame) -> {
            if (((FrameStore) store).tier() == Tier.CXL && (int) frame[0] >= 20) {
                throw new TierMemException(Reason.NO_CAPACITY, "the node is full");
            }
            return null;
        });
        memory = builder.cxl(300 * PAGE).scratch(SCRATCH).build();
        Region region = memory.allocate(400 * PAGE);
        write(memory, region, 0, 400);
        read(memory, region, 0, 400);
        assertThat(pages(memory.stats().budget(Tier.CXL))).isEqualTo(20);
    }
}

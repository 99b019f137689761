package io.tiermem;

import static io.tiermem.KvEngine.TOKENS;
import static io.tiermem.LeaseTest.assertFails;
import static io.tiermem.WritableTest.assertAll;
import static io.tiermem.WritableTest.fill;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Region;
import io.tiermem.api.Reservation;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.internal.Emulator;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Reservations in a budget of 100 small pages on the virtual clock, and in real memory. */
class ReservationTest {
    static final long PAGE = 4096;

    @TempDir
    Path folder;

    final Emulator machine = new Emulator(PAGE);
    final TierMem builder = TierMem.builder().backend(new Faults(machine)).dram(100 * PAGE);
    TieredMemory memory;

    @AfterEach
    void close() {
        memory.close();
    }

    Region file(TieredMemory owner, int pages) {
        return owner.map(new TestFiles(folder, pages * PAGE).path);
    }

    static long used(TieredMemory owner) {
        return owner.stats().used(Tier.DRAM) / PAGE;
    }

    static long reserved(TieredMemory owner) {
        return owner.stats().reserved(Tier.DRAM) / PAGE;
    }

    Plan plan(Region file, int pagesInStep) {
        long step = pagesInStep * PAGE;
        return memory.plan(IntStream.range(0, (int) (file.byteSize() / step))
                .mapToObj(i -> List.of(file.slice(i * step, step)))
                .toList());
    }

    /** Runs a pass, and returns the pages that it read. */
    long pass(Plan plan) {
        long before = memory.stats().bytesRead(Tier.NVME);
        for (int step = 0; step < plan.steps(); step++) {
            try (Lease _ = plan.acquire(step)) {
                machine.advance(Duration.ofMillis(1));
            }
        }
        return (memory.stats().bytesRead(Tier.NVME) - before) / PAGE;
    }

    KvEngine kvCache(int blocks) {
        return new KvEngine(memory, memory.kvCache(TOKENS, PAGE).memory(blocks * PAGE + "B"));
    }

    @Test
    void itTakesWholePagesOfTheBudgetUntilItCloses() {
        memory = builder.build();
        Region file = file(memory, 100);
        memory.lease(file).close();
        Reservation reservation = memory.reserve(0);
        reservation.resize(29 * PAGE + 1);
        assertThat(reservation.byteSize()).isEqualTo(30 * PAGE);
        assertThat(List.of(used(memory), reserved(memory))).containsExactly(70L, 30L);
        assertThat(memory.stats().budget(Tier.DRAM)).isEqualTo(100 * PAGE);
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
        assertFails(() -> memory.lease(file), Reason.NO_CAPACITY, "400", "reservations take 120");
        assertFails(() -> memory.allocate(71 * PAGE), Reason.NO_CAPACITY, "reservations take");
        assertFails(() -> reservation.resize(-1), Reason.BAD_INPUT, "overflow");
        reservation.resize(100 * PAGE);
        assertThat(used(memory)).isZero();
        reservation.close();
        reservation.close();
        assertThatIllegalStateException().isThrownBy(() -> reservation.resize(1));
        assertThat(reservation.byteSize() + reserved(memory)).isZero();
        memory.lease(file).close();
    }

    @Test
    void whatCanNeverFitIsRefusedAtOnceAndEvictsNothing() {
        memory = builder.build();
        var _ = memory.allocate(20 * PAGE);
        memory.tenant("other").quota(Tier.DRAM, 20 * PAGE, Long.MAX_VALUE);
        var _ = memory.reserve(20 * PAGE);
        KvEngine engine = kvCache(20);
        engine.serve(1, 20);
        Reservation reservation = memory.reserve(10 * PAGE);
        Duration before = machine.elapsed();
        assertFails(() -> reservation.resize(41 * PAGE), Reason.NO_CAPACITY, "Cannot reserve");
        assertFails(() -> memory.reserve(1L << 50), Reason.NO_CAPACITY, "DRAM budget");
        assertThat(machine.elapsed()).isEqualTo(before);
        assertThat(reservation.byteSize()).isEqualTo(10 * PAGE);
        assertThat(engine.cached(1, 20)).isEqualTo(20);
        reservation.resize(40 * PAGE);
        assertThat(engine.cache().stats().inMemory()).isZero();
    }

    @Test
    void pinsAndSequencesAreWaitedForUntilTheTimeout() {
        memory = builder.timeout(Duration.ofSeconds(1)).build();
        Reservation reservation = memory.reserve(10 * PAGE);
        try (Lease _ = memory.lease(file(memory, 60))) {
            assertFails(() -> reservation.resize(41 * PAGE), Reason.TIMEOUT, "leases pin");
        }
        try (KvSequence _ = kvCache(60).cache().open(KvEngine.MODEL, new int[0], 60 * TOKENS)) {
            assertFails(() -> reservation.resize(41 * PAGE), Reason.TIMEOUT, "KV cache");
        }
        assertThat(machine.elapsed()).isGreaterThanOrEqualTo(Duration.ofSeconds(2));
        assertThat(List.of(reservation.byteSize() / PAGE, reserved(memory))).containsExactly(10L, 10L);
        reservation.resize(41 * PAGE);
    }

    @Test
    void itWaitsForBlocksThatTheFolderHasYetToStore() {
        memory = builder.build();
        var cache = memory.kvCache(TOKENS, PAGE).memory(50 * PAGE + "B").folder(Path.of("kv"), "1MiB");
        var engine = new KvEngine(memory, cache);
        engine.write(1, 0, 50);
        var _ = memory.reserve(98 * PAGE);
        engine.cache().flush();
        assertThat(engine.read(1, 0, 50)).isEqualTo(50);
    }

    @Test
    void dirtyPagesGoToScratchAndSlicesAreDropped() {
        memory = builder.scratch(Path.of("scratch")).build();
        Region region = memory.allocate(50 * PAGE);
        fill(memory, region, 7);
        Region file = file(memory, 50);
        SliceCache slices = memory.sliceCache();
        Runnable readAll = () -> IntStream.range(0, 50).forEach(page -> {
            try (var lease = slices.lease(List.of(file.slice(page * PAGE, PAGE)))) {
                assertThat(lease.segment(0)
                                .mismatch(file.slice(page * PAGE, PAGE).segment()))
                        .isEqualTo(-1);
            }
        });
        readAll.run();
        var _ = memory.reserve(90 * PAGE);
        readAll.run();
        IntStream.range(0, 50).forEach(page -> assertAll(memory, region.slice(page * PAGE, PAGE), 7));
        assertThat(used(memory)).isLessThanOrEqualTo(10);
    }

    @Test
    void aTenantsReservationComesOutOfItsShareAndClosesWithIt() {
        memory = builder.build();
        Tenant tenant = memory.tenant("chat").quota(Tier.DRAM, 40 * PAGE, 50 * PAGE);
        tenant.lease(file(tenant, 50)).close();
        Reservation others = memory.reserve(60 * PAGE);
        Reservation own = tenant.reserve(30 * PAGE);
        assertThat(List.of(used(tenant), reserved(tenant), reserved(memory))).containsExactly(10L, 30L, 90L);
        others.close();
        assertThat(tenant.stats().budget(Tier.DRAM)).isEqualTo(50 * PAGE);
        assertFails(() -> own.resize(51 * PAGE), Reason.NO_CAPACITY, "tenant chat's DRAM quota");
        assertFails(() -> tenant.quota(Tier.DRAM, 0, 29 * PAGE), Reason.NO_CAPACITY, "reservations");
        assertFails(() -> memory.reserve(61 * PAGE), Reason.NO_CAPACITY, "guarantees");
        tenant.close();
        assertThat(own.byteSize() + reserved(memory)).isZero();
        own.close();
        memory.reserve(100 * PAGE).close();
        assertThatIllegalStateException().isThrownBy(() -> tenant.reserve(0));
    }

    @Test
    void aNewBudgetRespectsIt() {
        memory = builder.build();
        memory.lease(file(memory, 100)).close();
        var _ = memory.reserve(40 * PAGE);
        assertFails(() -> memory.resize(Tier.DRAM, 39 * PAGE), Reason.NO_CAPACITY, "reservations");
        memory.resize(Tier.DRAM, 50 * PAGE);
        assertThat(used(memory)).isEqualTo(10);
    }

    @Test
    void aPlanKeepsWhatStillFits() {
        memory = builder.build();
        Plan plan = plan(file(memory, 100), 4);
        pass(plan);
        Reservation reservation = memory.reserve(30 * PAGE);
        pass(plan);
        assertThat(pass(plan)).isBetween(30L, 40L);
        reservation.resize(96 * PAGE);
        assertThat(pass(plan)).isLessThanOrEqualTo(104);
        reservation.close();
        pass(plan);
        assertThat(pass(plan)).isZero();
    }

    @Test
    void aStepTakesIdleSlabsBackIfItCannotFitBesideThem() {
        memory = builder.build();
        Plan plan = plan(file(memory, 100), 10);
        KvEngine engine = kvCache(50);
        engine.serve(1, 50);
        var _ = memory.reserve(45 * PAGE);
        pass(plan);
        assertThat(engine.cache().stats().inMemory()).isEqualTo(45);
    }

    @Test
    void slicesWaitForSlabsThatTheFolderIsStillWriting() {
        memory = builder.build();
        Region file = file(memory, 50);
        var _ = memory.reserve(45 * PAGE);
        var cache = memory.kvCache(TOKENS, PAGE).memory(50 * PAGE + "B").folder(Path.of("kv"), "1MiB");
        var engine = new KvEngine(memory, cache);
        engine.write(1, 0, 50);
        memory.sliceCache().lease(List.of(file.slice(0, 40 * PAGE))).close();
        assertThat(engine.read(1, 0, 50)).isEqualTo(50);
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void theSystemHasTheMemoryBackWhenItReturns() throws IOException {
        memory = TierMem.builder().dram("64MiB").build();
        try (Region freed = memory.allocate(32 << 20)) {
            fill(memory, freed, 1); // Its frames keep their memory for the next region.
            memory.lease(memory.map(new TestFiles(folder, 32 << 20).path)).close();
        }
        long before = sharedMebibytes();
        var _ = memory.reserve(48 << 20);
        assertThat(before - sharedMebibytes()).isGreaterThanOrEqualTo(48);
    }

    /** Returns the memory behind this process's anonymous files, mapped or not. */
    static long sharedMebibytes() throws IOException {
        var stat = new ProcessBuilder(
                "sh",
                "-c",
                "find /proc/" + ProcessHandle.current().pid() + "/fd -lname '/memfd:*' -exec stat -L -c %b {} +");
        try (var blocks = stat.start().inputReader()) {
            return (blocks.lines().mapToLong(Long::parseLong).sum() * 512) >> 20;
        }
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void othersShrinkAndCloseWhileOneWaitsForPins() {
        memory = TierMem.builder().dram("16MiB").build();
        Reservation small = memory.reserve(4 << 20);
        try (Lease _ = memory.lease(memory.map(new TestFiles(folder, 8 << 20).path))) {
            var large = CompletableFuture.supplyAsync(() -> memory.reserve(8 << 20), Thread.ofPlatform()::start);
            while (memory.stats().reserved(Tier.DRAM) < 12 << 20 && !large.isDone()) {
                LockSupport.parkNanos(1_000_000);
            }
            small.resize(2 << 20);
            assertThat(large).isNotDone();
            small.close();
            assertThat(large.join().byteSize()).isEqualTo(8 << 20);
        }
    }
}

package io.tiermem;

import static io.tiermem.LeaseTest.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Side;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import io.tiermem.sim.Profile;
import io.tiermem.sim.internal.Emulator;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Leases that wait, on an emulated machine with four frames on each side. */
class LeaseWaitingTest {
    static final long PAGE = 4096;
    static final Duration MOMENT = Duration.ofMillis(5);

    final EmulatedMachine machine =
            Emulator.builder(PAGE).gpus(3, Profile.H100_HBM).build();
    final TieredMemory memory = TierMem.builder()
            .backend(machine)
            .dram(4 * PAGE)
            .hbm(4 * PAGE)
            .scratch(Path.of("scratch"))
            .timeout(Duration.ofSeconds(10))
            .build();
    final Region region = memory.allocate(100 * PAGE);

    @AfterEach
    void close() {
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
        memory.close();
    }

    Range pages(int first, int count) {
        return region.slice(first * PAGE, count * PAGE);
    }

    /** Keeps a range leased, by leases that overlap, until a waiter has its answer. */
    void overtake(Side side, Range range, Supplier<CompletableFuture<Lease>> ask) {
        Lease held = side.lease(range);
        CompletableFuture<Lease> waiter = ask.get();
        while (!waiter.isDone()) {
            CompletableFuture<Lease> next = side.leaseAsync(List.of(range));
            machine.advance(MOMENT);
            held.close();
            machine.advance(MOMENT);
            if (!next.cancel(true)) {
                held = next.join();
            }
        }
        held.close();
        waiter.join().close();
        assertThat(machine.elapsed()).isLessThan(Duration.ofSeconds(1));
    }

    @Test
    void hitsDoNotStarveALargeLease() {
        overtake(memory, pages(0, 1), () -> memory.leaseAsync(List.of(pages(1, 4))));
    }

    @Test
    void anotherTenantDoesNotStarveALargeLease() {
        Tenant other = memory.tenant("other");
        overtake(other, other.allocate(PAGE), () -> memory.leaseAsync(List.of(pages(1, 4))));
    }

    @Test
    void readersDoNotStarveAWriter() {
        overtake(
                memory.devices().getFirst(),
                pages(0, 1),
                () -> memory.leaseAsync(List.of(pages(0, 1).forWrite())));
    }

    @Test
    void theHolderOfWhatTheFirstWaiterNeedsStillGetsMoreLeases() {
        CompletableFuture<Lease> large;
        try (Lease _ = memory.lease(pages(0, 1))) {
            large = memory.leaseAsync(List.of(pages(1, 4)));
            for (int page = 10; page < 100; page++) {
                machine.advance(Duration.ofMillis(20));
                memory.lease(pages(page, 1)).close();
            }
            assertThat(large).isNotDone();
        }
        large.join().close();
    }

    @Test
    void aTenantAtItsQuotaHoldsUpNoOther() {
        Tenant small = memory.tenant("small").quota(Tier.DRAM, 0, PAGE);
        Region own = small.allocate(100 * PAGE);
        try (Lease _ = small.lease(own.slice(0, 1))) {
            var waiting = IntStream.range(1, 100)
                    .mapToObj(page -> small.leaseAsync(List.of(own.slice(page * PAGE, 1))))
                    .toList();
            for (int page = 0; page < 100; page++) {
                machine.advance(Duration.ofMillis(20));
                memory.lease(List.of(pages(page, 1)), MOMENT).close();
            }
            assertThat(waiting).allMatch(future -> future.cancel(true));
        }
    }

    @Test
    void waitersAreServedInOrderOfArrival() {
        List<Integer> served = new ArrayList<>();
        try (Lease _ = memory.lease(pages(0, 4))) {
            for (int i = 1; i < 25; i++) {
                int number = i;
                var _ = memory.leaseAsync(List.of(pages(4 * i, 4))).thenAccept(lease -> {
                    served.add(number);
                    lease.close();
                });
            }
        }
        machine.advance(MOMENT);
        assertThat(served).hasSize(24).isSorted();
    }

    @Test
    void aSmallLeaseFarBehindLargeOnesIsFound() {
        Lease rest = memory.lease(pages(1, 3));
        try (Lease _ = memory.lease(pages(0, 1))) {
            var large = IntStream.range(1, 20)
                    .mapToObj(i -> memory.leaseAsync(List.of(pages(4 * i, 4))))
                    .toList();
            CompletableFuture<Lease> small = memory.leaseAsync(List.of(pages(99, 1)));
            rest.close();
            small.join().close();
            assertThat(large).allMatch(future -> future.cancel(true));
        }
    }

    @Test
    void aTimeoutSaysWhetherItWaitedInTheQueueOrForATransfer() {
        memory.lease(pages(0, 8).slice(0, 4 * PAGE).forWrite()).close();
        try (Lease _ = memory.lease(pages(4, 4).forWrite())) {
            assertFails(() -> memory.lease(List.of(pages(0, 1)), MOMENT), Reason.TIMEOUT, "in the queue", "no room");
        }
        machine.inject(Fault.stall(Tier.NVME, Duration.ofSeconds(1)), 1);
        assertFails(() -> memory.lease(List.of(pages(0, 1)), MOMENT), Reason.TIMEOUT, "a transfer", "check the drive");
        machine.stopFaults();
        machine.advance(Duration.ofSeconds(5));
    }

    @Test
    void aLeaseThatGotItsFramesAtTheLastMomentBlamesTheQueue() {
        Lease all = memory.lease(pages(0, 4).forWrite());
        CompletableFuture<Lease> waiter = memory.leaseAsync(List.of(pages(4, 1)));
        machine.advance(Duration.ofMillis(9_900));
        machine.inject(Fault.stall(Tier.NVME, Duration.ofSeconds(1)), 1);
        all.close();
        machine.advance(Duration.ofSeconds(5));
        assertThat(waiter.exceptionNow()).hasMessageContaining("in the queue");
    }

    @Test
    void tenThousandThreadsAllGetTheirLeases() throws InterruptedException {
        var granted = new AtomicInteger();
        try (var real = TierMem.builder()
                        .backend(Emulator.builder(PAGE).realTime().build())
                        .dram(16 * PAGE)
                        .scratch(Path.of("scratch"))
                        .timeout(Duration.ofMinutes(2))
                        .build();
                var threads = Executors.newVirtualThreadPerTaskExecutor()) {
            Region pages = real.allocate(10_016 * PAGE);
            var started = new CountDownLatch(10_000);
            try (Lease _ = real.lease(pages.slice(10_000 * PAGE, 16 * PAGE))) {
                IntStream.range(0, 10_000)
                        .forEach(page -> threads.execute(() -> {
                            started.countDown();
                            real.lease(pages.slice(page * PAGE, 1)).close();
                            granted.incrementAndGet();
                        }));
                started.await();
            }
        }
        assertThat(granted).hasValue(10_000);
    }
}

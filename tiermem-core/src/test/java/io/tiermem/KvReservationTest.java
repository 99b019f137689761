package io.tiermem;

import static io.tiermem.KvEngine.MODEL;
import static io.tiermem.KvEngine.TOKENS;
import static io.tiermem.KvEngine.prompt;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Backend;
import io.tiermem.api.Device;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Machine;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import io.tiermem.sim.Profile;
import io.tiermem.sim.internal.Emulator;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sequences that are opened for one of two emulated GPUs of eight pages each. A block takes a page. */
class KvReservationTest {
    static final long PAGE = 4096;
    static final long BLOCK = 3500;

    EmulatedMachine machine = Emulator.builder(PAGE).gpus(2, Profile.H100_HBM).build();
    TieredMemory memory = start();
    KvEngine engine = engineOf(memory);

    TieredMemory start() {
        return TierMem.builder()
                .backend(machine)
                .hbm(8 * PAGE)
                .dram(256 * PAGE)
                .timeout(Duration.ofSeconds(20))
                .build();
    }

    static KvEngine engineOf(TieredMemory owner) {
        return new KvEngine(owner, owner.kvCache(TOKENS, BLOCK).memory("256KiB").deadline(Duration.ofMillis(1)));
    }

    @AfterEach
    void close() {
        memory.close();
    }

    Device gpu(int ordinal) {
        return engine.memory().devices().get(ordinal);
    }

    KvSequence open(int[] tokens, int blocks) {
        return engine.cache().open(MODEL, tokens, blocks * TOKENS, gpu(0));
    }

    KvSequence reserve(int blocks) {
        return open(new int[0], blocks);
    }

    /** Checks a sequence's blocks on the GPU, and writes there those that it lacks. */
    void prefill(KvSequence sequence, int[] tokens) {
        int cached = sequence.length() / TOKENS;
        sequence.append(Arrays.copyOfRange(tokens, sequence.length(), tokens.length));
        try (Lease lease = gpu(0).lease(sequence.blocks())) {
            machine.run(0, Duration.ZERO, hbm -> {
                for (int block = 0; block < tokens.length / TOKENS; block++) {
                    var bytes = engine.bytes(tokens, block);
                    if (block < cached) {
                        assertThat(hbm.read(lease.address(block), bytes.byteSize())
                                        .mismatch(bytes))
                                .isEqualTo(-1);
                    } else {
                        hbm.write(lease.address(block), bytes.byteSize()).copyFrom(bytes);
                    }
                }
            });
        }
    }

    static void assertFails(ThrowingCallable call, Reason reason, String... words) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        TierMemException.class, e -> assertThat(e.reason()).isEqualTo(reason))
                .hasMessageContainingAll(words);
    }

    /** Asserts that sequences have all but some blocks of the first GPU. */
    void assertRoom(int blocks) {
        reserve(blocks).close();
        assertFails(() -> reserve(blocks + 1), blocks == 8 ? Reason.NO_CAPACITY : Reason.TIMEOUT, "GPU 0 HBM");
    }

    @Test
    @SuppressWarnings("try") // The sequence closes early, to let the waiting lease in.
    void anAdmittedSequenceIsLeasedWholeWithoutWaitingWhateverElseWantsTheDevice() {
        engine.serve(1, 3);
        Region other = memory.allocate(8 * PAGE);
        try (KvSequence sequence = open(prompt(1, 5), 5)) {
            assertFails(() -> gpu(0).lease(other.slice(0, 4 * PAGE)), Reason.TIMEOUT, "KV sequences reserve 20");
            var waiting = gpu(0).leaseAsync(List.of(other));
            sequence.append(Arrays.copyOfRange(prompt(1, 5), 3 * TOKENS, 5 * TOKENS));
            for (int step = 0; step < 20; step++) {
                machine.advance(Duration.ofMillis(70));
                gpu(0).lease(sequence.blocks(), Duration.ZERO).close();
            }
            assertThat(waiting).isNotDone();
            sequence.close();
            waiting.join().close();
        }
    }

    @Test
    void aBlockThatTheHostWritesKeepsItsRoom() {
        Region other = memory.allocate(8 * PAGE);
        try (KvSequence sequence = reserve(5);
                Lease _ = gpu(0).lease(other.slice(0, 3 * PAGE))) {
            var rival = gpu(0).leaseAsync(List.of(other.slice(3 * PAGE, PAGE)));
            engine.prefill(sequence, prompt(1, 5));
            prefill(sequence, prompt(1, 5));
            assertThat(rival).isNotDone();
            rival.cancel(true);
        }
    }

    @Test
    void aBlockThatTheHostWritesKeepsItsRoomWithinAQuota() {
        Tenant tenant = memory.tenant("a").quota(Tier.HBM, 0, 4 * PAGE);
        engine = engineOf(tenant);
        assertFails(() -> reserve(5), Reason.NO_CAPACITY, "tenant a's GPU 0 HBM quota");
        try (KvSequence sequence = reserve(4)) {
            var rival = gpu(0).leaseAsync(List.of(tenant.allocate(PAGE)));
            engine.prefill(sequence, prompt(1, 4));
            prefill(sequence, prompt(1, 4));
            assertThat(rival).isNotDone();
            assertFails(() -> tenant.quota(Tier.HBM, 0, 3 * PAGE), Reason.NO_CAPACITY, "open KV sequences");
            rival.cancel(true);
        }
    }

    /** Makes a runtime whose cache has slabs of 16 pages, and whose GPUs are large enough to map pages in runs. */
    void startLarge(Backend backend, long blockBytes) {
        memory.close();
        memory = TierMem.builder()
                .backend(backend)
                .hbm(512 * PAGE)
                .dram(2048 * PAGE)
                .build();
        engine = new KvEngine(memory, memory.kvCache(TOKENS, blockBytes).memory("4MiB"));
    }

    @Test
    void aPrefixThatIsSpreadOverSlabsReachesTheDeviceInAFewBatches() {
        var faults = new Faults((Machine) machine);
        startLarge(faults, BLOCK);
        // The frames come back in an order that alternates between four slabs.
        List<KvSequence> singles = IntStream.range(0, 64)
                .mapToObj(_ -> engine.cache().open(MODEL, new int[0], 1))
                .toList();
        IntStream.range(0, 64).forEach(i -> singles.get(i % 4 * 16 + i / 4).close());
        engine.serve(1, 64);
        List<Long> copiedPages = new ArrayList<>();
        faults.before("submit", arguments -> {
            if (arguments[1] instanceof DeviceStore) {
                copiedPages.add((long) arguments[2] / PAGE);
            }
            return null;
        });
        try (KvSequence sequence = open(prompt(1, 64), 64)) {
            assertThat(sequence.length()).isEqualTo(64 * TOKENS);
            prefill(sequence, prompt(1, 64));
        }
        assertThat(copiedPages).hasSize(8).containsOnly(8L);
    }

    @Test
    void blocksThatAreLargeEnoughForRunsKeepTheirRoom() {
        startLarge(machine, 20 * PAGE);
        engine.serve(1, 5);
        Region weights = memory.map(machine.file(1024 * PAGE));
        try (KvSequence sequence = open(prompt(1, 10), 10)) {
            for (int step = 0; step < 12; step++) {
                gpu(0).lease(weights.slice(step % 4 * 256L * PAGE, 256 * PAGE)).close();
            }
            gpu(0).lease(weights.slice(0, 312 * PAGE)).close();
            assertFails(() -> gpu(0).lease(weights.slice(0, 313 * PAGE)), Reason.TIMEOUT, "KV sequences reserve");
            gpu(0).lease(sequence.blocks(), Duration.ZERO).close();
            prefill(sequence, prompt(1, 10));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPlanRunsBesideASequenceAndKeepsRoomForItsLargestStep(boolean streamed) {
        Region weights = memory.map(machine.file(16 * PAGE));
        List<List<Range>> steps = IntStream.range(0, 8)
                .mapToObj(step -> List.of(weights.slice(step * 2L * PAGE, 2 * PAGE)))
                .toList();
        try (Plan plan = streamed ? gpu(0).stream(steps) : gpu(0).plan(steps)) {
            IntStream.range(0, 8).forEach(step -> plan.acquire(step).close());
            assertFails(() -> reserve(7), Reason.NO_CAPACITY, "a plan's largest step needs 8");
            try (KvSequence sequence = reserve(6)) {
                prefill(sequence, prompt(1, 6));
                for (int step = 0; step < 24; step++) {
                    try (Lease _ = plan.acquire(step % 8)) {
                        gpu(0).lease(sequence.blocks(), Duration.ZERO).close();
                    }
                }
                prefill(sequence, prompt(1, 6));
            }
        }
    }

    @Test
    void aSharedPrefixCountsOnceAndUntilItsLastSequenceCloses() {
        engine.serve(1, 4);
        KvSequence first = open(prompt(1, 4), 5);
        try (KvSequence second = open(prompt(1, 4), 6)) {
            assertRoom(1);
            first.close();
            assertRoom(2);
            prefill(second, prompt(1, 6));
        }
        assertRoom(8);
    }

    @Test
    void aForkAndACutReserveOnTheSameDevice() {
        try (KvSequence parent = reserve(4)) {
            prefill(parent, prompt(1, 2));
            parent.commit();
            prefill(parent, prompt(1, 3));
            try (KvSequence child = parent.fork(4 * TOKENS)) {
                assertRoom(2);
                prefill(child, prompt(1, 4));
                child.truncate(TOKENS + 1);
                assertRoom(1);
                gpu(0).lease(child.blocks(), Duration.ZERO).close();
                assertFails(() -> parent.fork(4 * TOKENS), Reason.TIMEOUT, "other sequences reserve 28");
            }
            assertFails(() -> parent.fork(7 * TOKENS), Reason.NO_CAPACITY, "GPU 0 HBM");
            assertRoom(4);
        }
        assertRoom(8);
    }

    @Test
    @SuppressWarnings("try") // Two of the sequences close early.
    void aCommitMovesToAnEqualBlockOnlyIfThatIsReservedToo() {
        try (KvSequence first = reserve(2);
                KvSequence second = reserve(2);
                KvSequence third = reserve(2)) {
            List.of(first, second, third).forEach(sequence -> prefill(sequence, prompt(1, 2)));
            first.commit();
            second.commit();
            assertRoom(4);
            first.close();
            second.close();
            try (Lease _ = gpu(0).lease(memory.allocate(6 * PAGE))) {
                third.commit();
                gpu(0).lease(third.blocks(), Duration.ZERO).close();
                prefill(third, prompt(1, 2));
            }
        }
        assertThat(engine.cached(1, 2)).isEqualTo(2);
        assertRoom(8);
    }

    @Test
    void cachesAndTenantsShareADeviceWithinTheirGuarantees() {
        Tenant tenant = memory.tenant("a").quota(Tier.HBM, 3 * PAGE, 8 * PAGE);
        assertFails(() -> reserve(6), Reason.NO_CAPACITY, "guaranteed to other tenants");
        KvEngine theirs = engineOf(tenant);
        assertThatThrownBy(() -> theirs.cache().open(MODEL, new int[0], 1, gpu(0)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining("another runtime or tenant");
        var _ = theirs.cache()
                .open(MODEL, new int[0], 4 * TOKENS, tenant.devices().getFirst());
        assertRoom(4);
        try (KvSequence _ = reserve(4)) {
            assertFails(() -> tenant.quota(Tier.HBM, 5 * PAGE, 8 * PAGE), Reason.NO_CAPACITY, "with guarantees");
        }
        tenant.close();
        assertRoom(8);
    }

    @Test
    void theBudgetShrinksAsFarAsWhatIsReserved() {
        gpu(0).lease(memory.allocate(8 * PAGE)).close();
        try (KvSequence sequence = reserve(5)) {
            prefill(sequence, prompt(1, 5));
            assertFails(() -> memory.resize(Tier.HBM, 4 * PAGE), Reason.NO_CAPACITY, "open KV sequences reserve 20");
            memory.resize(Tier.HBM, 5 * PAGE);
            gpu(0).lease(sequence.blocks(), Duration.ZERO).close();
        }
        memory.resize(Tier.HBM, PAGE);
    }

    @Test
    void aRequestThatLeasesKeepOutTimesOutAndHoldsNothing() {
        try (Lease _ = gpu(0).lease(memory.allocate(4 * PAGE))) {
            assertFails(() -> reserve(5), Reason.TIMEOUT, "GPU 0 HBM", "leases pin");
        }
        assertThat(engine.cache().stats().pinned()).isZero();
        assertRoom(8);
    }

    @Test
    void aLostGpuFailsItsSequencesAndLeavesThePrefixForAnother() {
        try (KvSequence sequence = reserve(4)) {
            prefill(sequence, prompt(1, 2));
            sequence.commit();
            machine.advance(Duration.ofSeconds(1));
            prefill(sequence, prompt(1, 4));
            machine.inject(Fault.lost(0));
            assertFails(() -> reserve(4), Reason.UNAVAILABLE, "GPU 0");
        }
        assertFails(() -> reserve(8), Reason.UNAVAILABLE, "GPU 0");
        try (KvSequence moved = engine.cache().open(MODEL, prompt(1, 4), 8 * TOKENS, gpu(1))) {
            assertThat(moved.length()).isEqualTo(2 * TOKENS);
            engine.check(moved, prompt(1, 4));
        }
    }

    /** Starts a request on a thread of its own, and returns once that has waited for longer than the cache's deadline. */
    static CompletableFuture<KvSequence> queue(Supplier<KvSequence> request) {
        var thread = new AtomicReference<Thread>();
        var result = CompletableFuture.supplyAsync(
                request, task -> thread.set(Thread.ofPlatform().start(task)));
        while (!result.isDone() && thread.get().getState() != Thread.State.TIMED_WAITING) {
            Thread.onSpinWait();
        }
        LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
        return result;
    }

    void startInRealTime() {
        memory.close();
        machine = Emulator.builder(PAGE).gpus(2, Profile.H100_HBM).realTime().build();
        memory = start();
        engine = engineOf(memory);
    }

    @Test
    void manyThreadsThatWantMoreThanTheDeviceHasAreAllServed() {
        startInRealTime();
        Region weights = memory.map(machine.file(32 * PAGE));
        List<CompletableFuture<Boolean>> users = IntStream.range(0, 6)
                .mapToObj(seed -> KvWaitingTest.meanwhile(() -> {
                    var random = new SplittableRandom(seed);
                    for (int request = 0; request < 40; request++) {
                        int blocks = random.nextInt(1, 7);
                        int[] tokens = prompt(random.nextInt(20), blocks);
                        try (KvSequence sequence = open(tokens, blocks)) {
                            prefill(sequence, tokens);
                            sequence.commit();
                            gpu(0).lease(sequence.blocks(), Duration.ZERO).close();
                        }
                        gpu(0).lease(weights.slice(random.nextInt(30) * PAGE, 2 * PAGE))
                                .close();
                    }
                    return true;
                }))
                .toList();
        assertThat(users).allMatch(CompletableFuture::join);
        reserve(8).close();
    }

    @Test
    void requestsForADeviceQueueInOrderAndHoldUpNoOthers() {
        startInRealTime();
        KvSequence running = reserve(4);
        var large = queue(() -> reserve(8));
        var small = queue(() -> reserve(1));
        assertThat(engine.serve(1, 20)).isZero();
        engine.cache().open(MODEL, new int[0], 8 * TOKENS, gpu(1)).close();
        assertThat(large).isNotDone();
        running.close();
        try (KvSequence _ = large.join()) {
            assertThat(small).isNotDone();
        }
        small.join().close();
    }
}

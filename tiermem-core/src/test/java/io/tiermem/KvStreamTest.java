package io.tiermem;

import static io.tiermem.KvEngine.MODEL;
import static io.tiermem.KvEngine.TOKENS;
import static io.tiermem.KvEngine.prompt;
import static io.tiermem.LeaseTest.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Reservation;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Machine;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import io.tiermem.sim.internal.Emulator;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Streaming reads and writes on the virtual clock, with default deadlines and blocks of one small page. */
class KvStreamTest {
    static final int BLOCK = 4096;

    EmulatedMachine machine;
    Faults faults;
    TieredMemory memory;

    void start(double blocksPerSecond) {
        machine = Emulator.builder(BLOCK)
                .nvme(Profile.NVME_GEN5.withBandwidth(blocksPerSecond * BLOCK))
                .build();
        faults = new Faults((Machine) machine);
        memory = TierMem.builder().backend(faults).dram(100L * BLOCK).build();
    }

    @AfterEach
    void close() {
        memory.close();
    }

    KvCache.Builder cache(int capacity) {
        return memory.kvCache(TOKENS, BLOCK).memory(capacity * BLOCK + "B");
    }

    KvEngine inMemory(int capacity) {
        return new KvEngine(memory, cache(capacity));
    }

    KvEngine withFolder(int capacity, int quota) {
        return new KvEngine(memory, cache(capacity).folder(Path.of("kv"), quota * (BLOCK + 64) + "B"));
    }

    Duration timeOf(Runnable work) {
        Duration before = machine.elapsed();
        work.run();
        return machine.elapsed().minus(before);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 16, 100})
    void aLongConversationGoesWholeToASlowFolderAndComesBackAfterARestart(int capacity) {
        start(20);
        try (KvEngine engine = withFolder(capacity, 1000)) {
            assertThat(engine.write(1, 0, 140)).hasSize(140).isSorted();
            assertThat(engine.read(1, 0, 150)).isEqualTo(140);
            engine.cache().flush();
        }
        try (KvEngine engine = withFolder(capacity, 1000)) {
            assertThat(engine.write(1, 0, 143)).containsExactly(140, 141, 142);
            assertThat(engine.cache().stats().folderReads()).isZero();
            assertThat(engine.read(1, 0, 150)).isEqualTo(143);
            assertThat(engine.cache().stats().requested()).isEqualTo(150);
            assertThat(engine.cache().stats().hits()).isEqualTo(143);
            engine.cache().flush();
            assertThat(engine.cache().stats().pinned()).isZero();
        }
    }

    @Test
    void aWriteWaitsForTheFolderIfOthersHoldTheMemory() {
        start(20);
        KvEngine engine = withFolder(50, 1000);
        try (Reservation _ = memory.reserve(90 * BLOCK)) {
            engine.write(1, 0, 40);
        }
        try (KvSequence _ = engine.cache().open(MODEL, new int[0], 45 * TOKENS)) {
            engine.write(2, 0, 40);
        }
        engine.cache().flush();
        assertThat(engine.cache().stats().inFolder()).isEqualTo(80);
    }

    @Test
    void aLongWriteLosesNothingWhileOtherRequestsShed() {
        start(20);
        KvEngine engine = withFolder(16, 1000);
        int[] tokens = prompt(1, 60);
        engine.cache().write(MODEL, tokens, 0, (index, block) -> {
            block.copyFrom(engine.bytes(tokens, index));
            if (index % 10 == 9) {
                engine.serve(100 + index, 10);
                engine.serve(200 + index, 10);
            }
        });
        assertThat(engine.cache().stats().shedWrites()).isPositive();
        assertThat(engine.read(1, 0, 60)).isEqualTo(60);
    }

    @Test
    void aWriteThatFitsDoesNotWait() {
        start(20);
        KvEngine engine = withFolder(16, 1000);
        assertThat(timeOf(() -> engine.write(1, 0, 16))).isLessThan(Duration.ofMillis(10));
        engine.cache().flush();
        assertThat(engine.cache().stats().inFolder()).isEqualTo(16);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 16})
    void aStalledFolderCostsOneDeadline(int capacity) {
        start(0.05);
        KvEngine engine = withFolder(capacity, 1000);
        Duration twoWrites = timeOf(() -> {
            engine.write(1, 0, 140);
            assertThat(engine.read(1, 0, 140)).isEqualTo(capacity);
            engine.write(2, 0, 140);
        });
        assertThat(twoWrites).isBetween(Duration.ofSeconds(2), Duration.ofMillis(2500));
        machine.advance(Duration.ofHours(1));
        long lost = 280 - engine.cache().stats().inFolder();
        assertFails(engine.cache()::flush, Reason.TIMEOUT, lost + " KV blocks were not stored");
    }

    @Test
    void aFailingFolderIsReportedAndTheNextWriteMendsTheLoss() {
        start(1000);
        KvEngine engine = withFolder(16, 1000);
        faults.failNext("gather", Integer.MAX_VALUE, WritableTest.planted());
        assertThat(timeOf(() -> engine.write(1, 0, 140))).isLessThan(Duration.ofSeconds(2));
        assertFails(engine.cache()::flush, Reason.IO, "140 KV blocks were not stored", "planted");
        faults.clear();
        machine.advance(Duration.ofMinutes(1));
        engine.write(1, 0, 140);
        engine.cache().flush();
        assertThat(engine.read(1, 0, 140)).isEqualTo(140);
    }

    @Test
    void readsRunAheadOfTheCopierInABoundedWindow() {
        start(100);
        KvEngine engine = withFolder(16, 1000);
        engine.write(1, 0, 200);
        Duration time = timeOf(() -> engine.cache().read(MODEL, prompt(1, 200), 0, (_, _) -> {
            assertThat(engine.cache().stats().pinned()).isLessThanOrEqualTo(5);
            machine.advance(Duration.ofMillis(10));
        }));
        assertThat(time).isBetween(Duration.ofSeconds(2), Duration.ofMillis(2200));
    }

    @Test
    void aReadEndsAtABlockThatIsLate() {
        start(0.3);
        try (KvEngine engine = withFolder(16, 1000)) {
            engine.write(1, 0, 4);
        }
        KvEngine engine = withFolder(16, 1000);
        assertThat(timeOf(() -> assertThat(engine.read(1, 0, 4)).isZero())).isLessThan(Duration.ofMillis(2100));
        machine.advance(Duration.ofMinutes(1));
        assertThat(engine.cache().stats().pinned()).isZero();
    }

    @Test
    void streamsAndSequencesShareTheirBlocks() {
        start(1000);
        KvEngine engine = inMemory(16);
        engine.serve(1, 3);
        assertThat(engine.read(1, 0, 5)).isEqualTo(3);
        assertThat(engine.write(1, 0, 5)).containsExactly(3, 4);
        assertThat(engine.cached(1, 6)).isEqualTo(5);
        assertThat(engine.as("other").read(1, 0, 5)).isZero();
        assertThat(engine.read(1, 9, 5)).isEqualTo(9);
        assertThatIllegalArgumentException().isThrownBy(() -> engine.read(1, -1, 5));
    }

    @Test
    void theBlocksBeforeTheFirstNeedNotBeAnywhere() {
        start(1000);
        try (KvEngine engine = withFolder(4, 20)) {
            assertThat(engine.write(1, 100, 120)).hasSize(20).startsWith(100);
        }
        KvEngine engine = withFolder(4, 20);
        assertThat(engine.read(1, 0, 120)).isZero();
        assertThat(engine.read(1, 100, 130)).isEqualTo(120);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 16})
    void withoutAFolderTheLeadingBlocksStay(int capacity) {
        start(1000);
        KvEngine engine = inMemory(capacity);
        engine.write(1, 0, capacity / 2);
        engine.write(2, 0, capacity / 2);
        assertThat(engine.write(1, 0, 100)).hasSize(capacity - capacity / 2);
        assertThat(engine.read(1, 0, 100)).isEqualTo(capacity);
    }

    @Test
    void aQuotaKeepsTheLeadingBlocks() {
        start(1000);
        KvEngine engine = withFolder(4, 30);
        engine.write(1, 0, 10);
        engine.write(2, 0, 20);
        engine.write(1, 0, 100);
        assertThat(engine.read(1, 0, 100)).isGreaterThanOrEqualTo(30);
        engine.cache().quota("small", 10 * BLOCK);
        engine.as("small").write(1, 0, 100);
        assertThat(engine.as("small").read(1, 0, 100)).isEqualTo(10);
        engine.cache().flush();
    }

    @Test
    void aCopierThatThrowsLeavesNothingHalfWrittenOrHeld() {
        start(1000);
        KvEngine engine = withFolder(4, 1000);
        int[] tokens = prompt(1, 20);
        KvCache.BlockCopier failing = (index, block) -> {
            if (index == 9) {
                throw new ArithmeticException("planted");
            } else if (!block.isReadOnly()) {
                block.copyFrom(engine.bytes(tokens, index));
            }
        };
        assertThatThrownBy(() -> engine.cache().write(MODEL, tokens, 0, failing))
                .hasMessage("planted");
        assertThat(engine.read(1, 0, 20)).isEqualTo(9);
        engine.write(1, 0, 20);
        assertThatThrownBy(() -> engine.cache().read(MODEL, tokens, 0, failing)).hasMessage("planted");
        machine.advance(Duration.ofSeconds(1));
        assertThat(engine.cache().stats().pinned()).isZero();
    }

    @Test
    void aSegmentEndsWithItsCallAndShowsNoOtherTenantsBytes() {
        start(1000);
        KvEngine engine = inMemory(1);
        engine.write(1, 0, 1);
        List<MemorySegment> kept = new ArrayList<>();
        engine.cache().write(MODEL.withTenant("other"), prompt(1, 1), 0, (_, block) -> {
            assertThat(block.mismatch(MemorySegment.ofArray(new byte[BLOCK]))).isEqualTo(-1);
            kept.add(block);
        });
        assertThatIllegalStateException().isThrownBy(() -> kept.getFirst().fill((byte) 1));
    }

    @Test
    void aWriteEndsWhenItsTenantIsDeletedOrTheCacheCloses() {
        start(1000);
        KvEngine engine = withFolder(4, 1000);
        engine.cache().write(MODEL, prompt(1, 20), 0, (index, _) -> {
            if (index == 5) {
                engine.cache().delete(MODEL.tenant());
            }
        });
        assertThat(engine.cache().stats().inMemory() + engine.cache().stats().inFolder())
                .isZero();
        assertThatIllegalStateException()
                .isThrownBy(() -> engine.cache().write(MODEL, prompt(1, 20), 0, (_, _) -> engine.close()))
                .withMessageContaining("closed");
        memory.allocate(100L * BLOCK).close();
    }

    @Test
    void theMemoryThatACacheMayBorrowIncludesItsPadding() {
        start(1000);
        KvCache cache = memory.kvCache(TOKENS, BLOCK + 1)
                .memory(20 * BLOCK + "B")
                .folder(Path.of("kv"), "1MiB")
                .build();
        assertThat(cache.capacity()).isEqualTo(10);
        assertThat(cache.memoryBytes()).isEqualTo(20 * BLOCK);
    }
}

package io.tiermem;

import static io.tiermem.LeaseTest.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Folder;
import io.tiermem.api.spi.Machine;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Profile;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a flush promises, and what a slow folder costs, on an emulated machine with memory for 16 blocks. */
class KvFlushTest {
    static final long BLOCK = 2 << 20;

    EmulatedMachine machine;
    Faults faults;
    TieredMemory memory;

    void start(double driveBytesPerSecond) {
        machine = EmulatedMachine.builder()
                .countOnly()
                .nvme(Profile.NVME_GEN5.withBandwidth(driveBytesPerSecond))
                .build();
        faults = new Faults((Machine) machine);
        memory = TierMem.builder().backend(faults).dram("64MiB").build();
    }

    @AfterEach
    void close() {
        memory.close();
    }

    KvCache.Builder cache(int quotaBlocks) {
        return memory.kvCache(1, BLOCK).folder(Path.of("kv"), quotaBlocks * (BLOCK + 64) + "B");
    }

    /** Commits a prompt of four blocks, after computing for some time. */
    void serve(KvCache cache, int topic, long millis) {
        int[] prompt = {topic, 1, 2, 3};
        try (KvSequence sequence = cache.open(KvEngine.MODEL, prompt, prompt.length)) {
            sequence.append(Arrays.copyOfRange(prompt, sequence.length(), prompt.length));
            memory.lease(sequence.blocks()).close();
            machine.advance(Duration.ofMillis(millis));
            sequence.commit();
        }
    }

    void serveTopics(KvCache cache, int from, int to, long millis) {
        IntStream.range(from, to).forEach(topic -> serve(cache, topic, millis));
    }

    @ParameterizedTest
    @ValueSource(doubles = {30e6, 125e6, 250e6})
    void aSlowDriveCostsWritesAndNotTime(double bytesPerSecond) {
        start(bytesPerSecond);
        KvCache cache = cache(1000).build();
        serveTopics(cache, 0, 50, 20);
        assertThat(machine.elapsed()).isLessThan(Duration.ofMillis(1100));
        long shed = cache.stats().shedWrites();
        assertThat(shed).isPositive();
        assertFails(cache::flush, Reason.TIMEOUT, shed + " KV blocks were not stored", "faster drive");
        assertThat(cache.stats().inFolder()).isEqualTo(200 - shed);
        assertThat(cache.stats().errors()).isZero();
    }

    @Test
    void aLongDeadlineWaitsForTheDriveAndLosesNothing() {
        start(30e6);
        KvCache cache = cache(1000).deadline(Duration.ofSeconds(10)).build();
        serveTopics(cache, 0, 100, 0);
        cache.flush();
        assertThat(cache.stats().inFolder()).isEqualTo(400);
    }

    @Test
    void aLossIsReportedUntilTheBlocksAreStoredOrDeleted() {
        start(30e6);
        KvCache cache = cache(1000).build();
        serveTopics(cache, 0, 10, 0);
        assertFails(cache::flush, Reason.TIMEOUT, "not stored");
        assertFails(cache::flush, Reason.TIMEOUT, "not stored");
        serveTopics(cache, 0, 10, 1000);
        cache.flush();
        assertThat(cache.stats().inFolder()).isEqualTo(40);

        serveTopics(cache, 10, 20, 0);
        assertFails(cache::flush, Reason.TIMEOUT, "not stored");
        cache.delete(KvEngine.MODEL.tenant());
        cache.flush();
    }

    @Test
    void aLossIsForgottenOnceTheQuotaWouldHaveEvictedTheBlock() {
        start(30e6);
        KvCache cache = cache(40).build();
        serveTopics(cache, 0, 10, 0);
        assertFails(cache::flush, Reason.TIMEOUT, "not stored");
        serveTopics(cache, 10, 20, 1000);
        cache.flush();
        assertThat(cache.stats().inFolder()).isEqualTo(40);
    }

    @ParameterizedTest
    @ValueSource(strings = {"gather", "resize"})
    void oneFailureIsRetriedAndStopsNothing(String call) {
        start(7e9);
        KvCache cache = cache(1000).build();
        faults.failNext(call, 1, WritableTest.planted());
        serveTopics(cache, 0, 12, 0);
        cache.flush();
        assertThat(List.of(cache.stats().inFolder(), cache.stats().errors())).containsExactly(48L, 1L);
    }

    @Test
    void blocksThatAFailedSyncMayHaveLostAreWrittenAgain() {
        start(7e9);
        KvCache cache = cache(1000).build();
        serve(cache, 0, 0);
        cache.flush();
        serve(cache, 1, 0);
        faults.failNext("sync", 1, WritableTest.planted());
        assertFails(cache::flush, Reason.IO, "4 KV blocks", "planted");
        cache.flush();
        assertThat(List.of(cache.stats().inFolder(), cache.stats().folderWrites()))
                .containsExactly(8L, 12L);
    }

    @Test
    void blocksThatAFullDriveEvictsAreLost() {
        start(7e9);
        KvCache cache = cache(1000).build();
        serve(cache, 0, 50);
        cache.flush();
        faults.failNext("resize", Integer.MAX_VALUE, new TierMemException(Reason.NO_CAPACITY, "the drive is full"));
        serveTopics(cache, 1, 20, 50);
        assertFails(cache::flush, Reason.NO_CAPACITY, "48 KV blocks", "the drive is full");
    }

    @Test
    void anErrorInAJobDoesNotStopTheFolder() {
        start(7e9);
        KvCache cache = cache(1000).build();
        faults.before("resize", _ -> {
            faults.clear();
            throw new OutOfMemoryError("planted");
        });
        serve(cache, 0, 0);
        cache.flush();
        assertThat(cache.stats().inFolder()).isEqualTo(4);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aJobThatGetsNoThreadIsTriedAgain(int blocksToMove) {
        start(7e9);
        KvCache cache = cache(1000).build();
        faults.before("submit", (target, arguments) -> {
            if (target instanceof Folder && arguments[0].equals(blocksToMove * BLOCK)) {
                faults.clear();
                throw new InternalError("unable to create native thread");
            }
            return null;
        });
        serve(cache, 0, 0);
        cache.flush();
        assertThat(List.of(cache.stats().inFolder(), cache.stats().errors())).containsExactly(4L, 1L);
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
    }

    @Test
    void anErrorWhileItBorrowsMemoryDoesNotStopTheCache() {
        start(7e9);
        KvCache cache = cache(1000).build();
        faults.before("reserve", _ -> {
            faults.clear();
            throw new InternalError("planted");
        });
        assertThatThrownBy(() -> serve(cache, 0, 0)).hasMessage("planted");
        serve(cache, 0, 0);
        cache.close();
        memory.allocate(memory.stats().budget(Tier.DRAM)).close();
    }

    @Test
    void aBlockThatTheQuotaEvictsIsNotLostBecauseAnotherWasRemovedInFlight() {
        start(30e6);
        KvCache cache = cache(8).build();
        serveTopics(cache, 0, 2, 0);
        cache.flush();
        cache.open(KvEngine.MODEL, new int[0], 16).close(); // Now only the folder has those blocks.
        try (KvSequence sequence = cache.open(KvEngine.MODEL.withTenant("other"), new int[] {1}, 1)) {
            sequence.append(1);
            memory.lease(sequence.blocks()).close();
            sequence.commit();
        }
        cache.quota("other", 0);
        serve(cache, 2, 0);
        cache.flush();
    }

    @Test
    void aShortTimeoutShedsWritesAndFailsNoRequest() {
        start(1e6);
        memory.close();
        memory = TierMem.builder()
                .backend(faults)
                .dram("64MiB")
                .timeout(Duration.ofMillis(10))
                .build();
        KvCache cache = cache(1000).build();
        serveTopics(cache, 0, 10, 0);
        assertThat(cache.stats().shedWrites()).isPositive();
    }
}

package io.tiermem;

import static io.tiermem.KvEngine.MODEL;
import static io.tiermem.KvEngine.TOKENS;
import static io.tiermem.KvEngine.prompt;
import static io.tiermem.LeaseTest.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A cache with a real folder, and memory for 32 blocks. */
class KvFolderTest {
    static final int BLOCK = 64 << 10;
    static final long SLOT = BLOCK + 64;

    @TempDir
    Path temporary;

    Path folder;
    Faults faults;
    TieredMemory memory;

    @BeforeEach
    void open() {
        folder = temporary.resolve("kv");
        faults = new Faults(Machines.REAL.create());
        memory = runtime().build();
    }

    TierMem runtime() {
        return TierMem.builder().backend(faults).dram("8MiB").checkedLeases(false);
    }

    @AfterEach
    void close() {
        faults.clear();
        memory.close();
    }

    KvCache.Builder builder(long blockBytes, long quota) {
        return memory.kvCache(TOKENS, blockBytes)
                .memory("2MiB")
                .deadline(Duration.ofSeconds(30))
                .folder(folder, quota + "B");
    }

    KvEngine engine(int slots) {
        return new KvEngine(memory, builder(BLOCK, slots * SLOT));
    }

    static List<Path> files(Path folder) throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.sorted().toList();
        }
    }

    static long size(Path folder) throws IOException {
        return files(folder).stream().mapToLong(file -> file.toFile().length()).sum();
    }

    /** Steps in before each read or write of a block. */
    void beforeBlock(String method, Consumer<MemorySegment> hook) {
        faults.before(method, arguments -> {
            ((List<?>) arguments[1]).forEach(bytes -> hook.accept((MemorySegment) bytes));
            return null;
        });
    }

    void beforeRead(Consumer<MemorySegment> hook) {
        beforeBlock("scatter", hook);
        beforeBlock("readAll", hook);
    }

    @Test
    void aCleanCloseKeepsEveryBlockInPrivateFiles() throws IOException {
        try (KvEngine engine = engine(200)) {
            IntStream.range(0, 10).forEach(topic -> engine.serve(topic, 20));
            assertFails(() -> engine(200), Reason.UNAVAILABLE, "Another KV cache");
        }
        try (KvEngine engine = engine(200)) {
            assertThat(IntStream.range(0, 10).map(topic -> engine.cached(topic, 20)))
                    .containsOnly(20);
            assertThat(engine.cache().stats().errors()).isZero();
        }
        assertThat(Files.getPosixFilePermissions(folder)).isEqualTo(PosixFilePermissions.fromString("rwx------"));
        for (Path file : files(folder)) {
            assertThat(Files.getPosixFilePermissions(file)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
        }
    }

    @Test
    void theQuotaHoldsWhenItIsLoweredAndAcrossBlockSizes() throws IOException {
        var now = new AtomicLong(1_000_000);
        faults.before("currentTimeMillis", _ -> now.incrementAndGet());
        try (KvEngine engine = engine(40)) {
            for (int topic = 0; topic < 4; topic++) {
                engine.serve(topic, 10);
            }
        }
        try (KvEngine engine = engine(14)) {
            assertThat(size(folder)).isLessThanOrEqualTo(14 * SLOT);
            assertThat(List.of(engine.cached(3, 10), engine.cached(2, 10), engine.cached(1, 10)))
                    .containsExactly(10, 4, 0);
            for (int topic = 4; topic < 20; topic++) {
                engine.serve(topic, 10);
                assertThat(size(folder)).isLessThanOrEqualTo(14 * SLOT);
            }
        }
        try (var other = new KvEngine(memory, builder(BLOCK / 2, 14 * SLOT))) {
            other.serve(1, 20);
            other.cache().flush();
            assertThat(other.cache().stats().inFolder()).isEqualTo(20);
            assertThat(size(folder)).isLessThanOrEqualTo(14 * SLOT);
        }
    }

    @Test
    void aNewerFormatIsRefusedUntouched() throws IOException {
        Path newer = Files.writeString(Files.createDirectory(folder).resolve("tiermem-kv2-65536.index"), "new");
        assertFails(() -> engine(1), Reason.BAD_INPUT, "format 2", "upgrade");
        assertThat(files(folder)).containsExactly(newer);
        assertThat(newer).hasContent("new");
    }

    @Test
    void format1Opens() throws IOException {
        Files.createDirectory(folder);
        for (Path file : files(Path.of("src/test/resources/kv-format-1"))) {
            Files.copy(file, folder.resolve(file.getFileName()));
        }
        try (var engine = new KvEngine(memory, builder(100, 1 << 20))) {
            assertThat(engine.as("tenant é").cached(1, 2)).isEqualTo(2);
        }
    }

    @Test
    void aDeletedTenantLeavesNoBytesBehind() throws IOException {
        String secret;
        try (var small = new KvEngine(memory, builder(100, 1 << 20))) {
            small.as("a").serve(1, 2);
        }
        try (KvEngine engine = engine(200)) {
            engine.as("a").serve(1, 5);
            engine.as("b").serve(1, 5);
            engine.cache().flush();
            secret = new String(
                    (byte[]) engine.as("a").bytes(prompt(1, 1), 0).heapBase().orElseThrow(),
                    0,
                    64,
                    StandardCharsets.ISO_8859_1);
            assertThat(filesWith(secret)).isEqualTo(2);
            engine.cache().delete("a");
            assertThat(filesWith(secret)).isZero();
        }
        try (KvEngine engine = engine(20)) {
            assertThat(List.of(engine.as("a").cached(1, 5), engine.as("b").cached(1, 5)))
                    .containsExactly(0, 5);
        }
    }

    int filesWith(String text) throws IOException {
        int count = 0;
        for (Path file : files(folder)) {
            count += Files.readString(file, StandardCharsets.ISO_8859_1).contains(text) ? 1 : 0;
        }
        return count;
    }

    @Test
    void expiryCountsFromTheLastUseAcrossRestarts() {
        var now = new AtomicLong(1_000_000_000);
        faults.before("currentTimeMillis", _ -> now.get());
        for (int[] visit : new int[][] {{0, 3, 0}, {50, 2, 2}, {50, 3, 2}, {61, 3, 0}}) {
            now.addAndGet(Duration.ofMinutes(visit[0]).toMillis());
            try (var engine = new KvEngine(memory, builder(BLOCK, 9 * SLOT).expireAfter(Duration.ofHours(1)))) {
                assertThat(engine.serve(1, visit[1])).isEqualTo(visit[2]);
            }
        }
    }

    @Test
    void aFrameIsNotReusedWhileItsWriteIsInFlight() {
        var gate = new CompletableFuture<Void>();
        try (var engine = new KvEngine(memory, builder(BLOCK, 400 * SLOT).deadline(Duration.ofMillis(50)))) {
            beforeBlock("gather", _ -> gate.join());
            try {
                engine.serve(0, 8);
                IntStream.range(1, 12).forEach(topic -> engine.serve(topic, 28)); // A stalled drive holds nobody up.
            } finally {
                gate.complete(null);
            }
        }
        try (KvEngine engine = engine(400)) {
            assertThat(IntStream.range(0, 12)
                            .map(topic -> engine.cached(topic, 16))
                            .sum())
                    .isPositive();
            assertThat(engine.cache().stats().errors()).isZero();
        }
    }

    @Test
    void aBlockWaitsForASlotWhoseTimeOfUseIsBeingStored() {
        var reached = new CompletableFuture<Void>();
        var gate = new CompletableFuture<Void>();
        try (KvEngine engine = engine(2)) {
            engine.serve(1, 2);
            engine.cache().flush();
            engine.serve(1, 2);
            faults.before("write", _ -> {
                reached.complete(null);
                return gate.join();
            });
            var flush = CompletableFuture.runAsync(engine.cache()::flush, Thread.ofPlatform()::start);
            try {
                reached.join();
                engine.serve(2, 2);
            } finally {
                gate.complete(null);
            }
            flush.join();
        }
        try (KvEngine engine = engine(2)) {
            assertThat(engine.cached(2, 2)).isEqualTo(2);
        }
    }

    @Test
    void blocksThatLieApartAreReadInOneBatch() {
        try (KvEngine engine = engine(50)) {
            for (int blocks = 1; blocks <= 8; blocks++) {
                for (int topic = 1; topic <= 2; topic++) {
                    engine.serve(topic, blocks);
                    engine.cache().flush();
                }
            }
        }
        var batched = new AtomicInteger();
        faults.before("readsAtOnce", _ -> 4);
        beforeBlock("readAll", _ -> batched.incrementAndGet());
        try (KvEngine engine = engine(50)) {
            assertThat(engine.cached(1, 8)).isEqualTo(8);
            assertThat(batched.get()).isGreaterThanOrEqualTo(4);
            assertThat(engine.cache().stats().errors()).isZero();
        }
    }

    @Test
    void anUnreadableBlockTakesNoOtherOfItsBatchWithIt() {
        try (KvEngine engine = engine(50)) {
            engine.serve(1, 8);
        }
        faults.before("scatter", arguments -> {
            if ((long) arguments[0] + ((List<?>) arguments[1]).size() * (long) BLOCK > 7L * BLOCK) {
                throw WritableTest.planted();
            }
            return null;
        });
        try (KvEngine engine = engine(50)) {
            assertThat(engine.cached(1, 8)).isEqualTo(7);
            assertThat(engine.cache().stats().errors()).isEqualTo(1);
        }
    }

    @Test
    void aLateReadIsAMissAndLandsInNoOnesFrame() {
        try (KvEngine engine = engine(50)) {
            engine.serve(1, 8);
        }
        var gate = new CompletableFuture<Void>();
        beforeRead(_ -> gate.join());
        try (var engine = new KvEngine(memory, builder(BLOCK, 50 * SLOT).deadline(Duration.ofMillis(50)))) {
            assertThat(engine.cached(1, 8)).isZero();
            try (var sequence = engine.open(prompt(2, 24))) {
                engine.prefill(sequence, prompt(2, 24));
                gate.complete(null);
                while (engine.cache().stats().pinned() > 24) {
                    LockSupport.parkNanos(100_000);
                }
                engine.check(sequence, prompt(2, 24));
            }
        } finally {
            gate.complete(null);
        }
    }

    @Test
    void aFailureAtEachBlockOfABatchCostsOnlyWhatFollows() {
        for (int block = 0; block < 6; block++) {
            int failing = block;
            try (KvEngine engine = engine(100)) {
                MemorySegment bad = engine.bytes(prompt(block, 6), block);
                beforeBlock("gather", bytes -> {
                    if (bytes.mismatch(bad) < 0) {
                        throw WritableTest.planted();
                    }
                });
                engine.serve(block, 6);
                assertFails(engine.cache()::flush, Reason.IO, "not stored", "planted");
            }
            faults.clear();
            try (KvEngine engine = engine(100)) {
                assertThat(engine.serve(block, 6)).isEqualTo(block);
            }
            try (KvEngine engine = engine(100)) {
                var reads = new AtomicInteger();
                var badFrame = new AtomicLong();
                beforeRead(bytes -> {
                    if (reads.getAndIncrement() == failing || bytes.address() == badFrame.get()) {
                        badFrame.set(bytes.address());
                        bytes.fill((byte) 1);
                        throw WritableTest.planted();
                    }
                });
                assertThat(engine.serve(block, 6)).isLessThan(6);
                assertThat(engine.cached(block, 6)).isEqualTo(6);
            }
            faults.clear();
        }
    }

    @Test
    void aFullDriveCostsHitsOnlyAndIsUsedOnceItHasRoom() {
        try (KvEngine engine = engine(100)) {
            faults.failNext("resize", Integer.MAX_VALUE, new TierMemException(Reason.NO_CAPACITY, "full"));
            IntStream.range(0, 8).forEach(topic -> engine.serve(topic, 20));
            assertFails(engine.cache()::flush, Reason.NO_CAPACITY, "full");
            faults.clear();
            assertThat(engine.serve(7, 20)).isEqualTo(20);
        }
        try (KvEngine engine = engine(100)) {
            assertThat(engine.cached(7, 20)).isEqualTo(20);
        }
    }

    @Test
    void admissionStopsAtTheWriteBudget() {
        memory.close();
        memory = runtime().writesPerDay("4MiB").build();
        try (KvEngine engine = engine(400)) {
            IntStream.range(0, 10).forEach(topic -> engine.serve(topic, 20));
            assertFails(engine.cache()::flush, Reason.NO_CAPACITY, "136 KV blocks", "writesPerDay");
            assertThat(engine.cache().stats().folderWrites()).isEqualTo((4 << 20) / BLOCK);
        }
    }

    @Test
    void theSlotsOfDroppedBlocksGoBeforeLiveBlocks() {
        try (KvEngine engine = engine(12)) {
            engine.serve(0, 4);
            engine.cache().quota("churn", 8L * BLOCK);
            for (int topic = 0; topic < 20; topic++) {
                engine.cache().flush();
                engine.as("churn").serve(topic, 8);
            }
        }
        try (KvEngine engine = engine(12)) {
            assertThat(engine.cached(0, 4)).isEqualTo(4);
        }
    }

    @Test
    void aHintLoadsThePrefix() {
        try (KvEngine engine = engine(50)) {
            engine.serve(1, 8);
        }
        try (KvEngine engine = engine(50)) {
            engine.cache().prefetch(MODEL, prompt(1, 9));
            while (engine.cache().stats().inMemory() < 8) {
                LockSupport.parkNanos(100_000);
            }
            assertThat(engine.cached(1, 9)).isEqualTo(8);
            assertThat(engine.cache().stats().folderReads()).isEqualTo(8);
        }
    }

    @Test
    void fuzzedFilesGiveMissesAndThenWorkAgain() throws IOException {
        var random = new SplittableRandom(1);
        int hits = 0;
        for (int round = 0; round < 80; round++) {
            try (var engine = new KvEngine(memory, builder(4096, 1 << 20))) {
                hits += engine.serve(1, 4) + engine.serve(2, 4);
                engine.serve(1, 4);
                engine.serve(2, 4);
            }
            Path file = files(folder).get(random.nextInt(2));
            byte[] bytes = Files.readAllBytes(file);
            int at = random.nextInt(bytes.length);
            int unit = file.toString().endsWith("index") ? 64 : 4096;
            switch (round % 6) {
                case 0 -> bytes = Arrays.copyOf(bytes, at);
                case 1 -> bytes = Arrays.copyOf(bytes, bytes.length + at);
                case 2 -> random.nextBytes(bytes);
                case 3 -> System.arraycopy(bytes, 0, bytes, at / unit * unit, unit);
                default -> bytes[at] ^= (byte) (1 << random.nextInt(8));
            }
            Files.write(file, bytes);
            if (round % 20 == 19) {
                Files.delete(file);
            }
        }
        assertThat(hits).isBetween(80, 79 * 7);
    }

    @Test
    void aFlushReportsADeletedFolder() throws IOException {
        try (KvEngine engine = engine(50)) {
            engine.serve(1, 8);
            engine.cache().flush();
            for (Path file : files(folder)) {
                Files.delete(file);
            }
            Files.delete(folder);
            engine.serve(2, 8);
            assertFails(engine.cache()::flush, Reason.FILE_CHANGED, "16 KV blocks", "deleted");
            assertFails(engine.cache()::flush, Reason.FILE_CHANGED, "16 KV blocks", "deleted");
            assertThat(engine.serve(1, 8)).isEqualTo(8);
        }
    }

    @Test
    void aFolderThatIsMovedBackHasLostNothing() throws IOException {
        try (KvEngine engine = engine(50)) {
            engine.serve(1, 8);
            Path elsewhere = Files.move(folder, temporary.resolve("elsewhere"));
            assertFails(engine.cache()::flush, Reason.FILE_CHANGED, "8 KV blocks");
            Files.move(elsewhere, folder);
            engine.cache().flush();
        }
    }

    @Test
    void aLostBlockThatIsWrittenDuringASyncIsNotYetDurable() {
        try (KvEngine engine = engine(50)) {
            faults.failNext("gather", Integer.MAX_VALUE, WritableTest.planted());
            engine.serve(1, 1);
            assertFails(engine.cache()::flush, Reason.IO, "1 KV block");
            faults.clear();
            engine.cache().open(MODEL, new int[0], 32 * TOKENS).close(); // This evicts it from memory.

            var syncs = new AtomicInteger();
            faults.before("sync", _ -> {
                if (syncs.incrementAndGet() == 2) { // The data file has been synced, and the index is next.
                    KvWaitingTest.meanwhile(() -> engine.serve(1, 1)).join();
                    while (engine.cache().stats().folderWrites() == 0) {
                        LockSupport.parkNanos(100_000);
                    }
                }
                return null;
            });
            assertFails(engine.cache()::flush, Reason.IO, "1 KV block");
            engine.cache().flush();
        }
    }

    @Test
    void aBlockThatWasInFlightDuringAFailedSyncIsWrittenAgain() {
        try (KvEngine engine = engine(50)) {
            engine.serve(1, 1);
            engine.cache().flush();
            var writes = new AtomicInteger();
            var writing = new CompletableFuture<Void>();
            var reported = new CompletableFuture<Void>();
            beforeBlock("gather", _ -> {
                writes.incrementAndGet();
                writing.complete(null);
                reported.join();
            });
            faults.before("sync", _ -> {
                if (writing.isDone()) {
                    return null;
                }
                KvWaitingTest.meanwhile(() -> engine.serve(2, 1)).join();
                writing.join();
                throw WritableTest.planted();
            });
            assertFails(engine.cache()::flush, Reason.IO, "planted");
            reported.complete(null);
            engine.cache().flush();
            assertThat(writes).hasValue(2);
        }
    }
}

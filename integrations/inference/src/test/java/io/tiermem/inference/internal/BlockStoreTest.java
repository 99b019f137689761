package io.tiermem.inference.internal;

import static io.tiermem.inference.internal.Stores.DIGEST;
import static io.tiermem.inference.internal.Stores.LAYOUT;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvCache.BlockCopier;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BlockStoreTest {
    private static final int BLOCK_BYTES = 256 << 10;

    /** Four blocks of two tokens, and half a block. */
    private static final int[] TOKENS = IntStream.range(0, 9).toArray();

    private static final Audience ALICE = new Audience("alice", 0);
    private static final Audience BOB = new Audience("bob", 0);

    @TempDir
    Path folder;

    private final TieredMemory memory = Stores.memory();
    private final CompletableFuture<String> hash = new CompletableFuture<>();

    @AfterEach
    void close() {
        memory.close();
    }

    /** Its memory holds eight blocks. */
    private KvCache.Builder inMemory() {
        return memory.kvCache(2, BLOCK_BYTES).memory("2MiB");
    }

    private KvCache inFolder() {
        return inMemory()
                .folder(folder, "64MiB")
                .deadline(Duration.ofSeconds(30))
                .build();
    }

    private BlockStore unhashed(KvCache cache) {
        return new BlockStore(cache, LAYOUT, Stores.digest(hash::get));
    }

    private static Audience sharing(String tenant) {
        return new Audience(tenant, 5);
    }

    /** Fills each new block with a mark plus its index, and returns the indexes. */
    private static List<Integer> write(BlockStore store, Audience audience, int[] tokens, int mark) {
        List<Integer> written = new ArrayList<>();
        store.write(audience, tokens, (index, block) -> {
            block.fill((byte) (mark + index));
            written.add(index);
        });
        return written;
    }

    private static List<Integer> read(BlockStore store, Audience audience, int[] tokens) {
        List<Integer> marks = new ArrayList<>();
        int count = store.read(audience, tokens, (index, block) -> {
            assertThat(index).isEqualTo(marks.size());
            marks.add((int) block.get(JAVA_BYTE, BLOCK_BYTES - 1));
        });
        assertThat(marks).hasSize(count);
        return marks;
    }

    private List<Integer> afterRestart(Audience audience, int[] tokens) {
        try (BlockStore store = Stores.hashed(inFolder())) {
            return read(store, audience, tokens);
        }
    }

    @Test
    void aCacheThatIsMemoryAloneHashesNothing() {
        try (BlockStore store = BlockStore.over(inMemory().build(), LAYOUT, () -> {
            throw new AssertionError("It started a hash");
        })) {
            write(store, ALICE, TOKENS, 10);
            assertThat(read(store, ALICE, TOKENS)).containsExactly(10, 11, 12, 13);
        }
    }

    @Test
    void aLoneCallerWaitsForTheHashOnlyIfTheFolderHasBlocks() {
        try (BlockStore empty = unhashed(inFolder())) {
            empty.awaitEarlierBlocks();
        }
        try (BlockStore store = Stores.hashed(inFolder())) {
            write(store, ALICE, TOKENS, 10);
        }
        try (BlockStore store = unhashed(inFolder())) {
            assertThat(read(store, ALICE, TOKENS)).isEmpty();
            Thread caller = Thread.currentThread();
            Thread.startVirtualThread(() -> {
                while (caller.getState() != Thread.State.WAITING) {
                    Thread.onSpinWait();
                }
                hash.complete(DIGEST);
            });
            store.awaitEarlierBlocks();
            assertThat(read(store, ALICE, TOKENS)).containsExactly(10, 11, 12, 13);
        }
    }

    @Test
    void aTenantsBlocksHaveTheReleasedIdentity() {
        try (BlockStore store = Stores.hashed(inMemory().build())) {
            assertThat(write(store, ALICE, new int[] {0, 1, 2}, 10)).containsExactly(0);
            assertThat(write(store, ALICE, TOKENS, 20)).containsExactly(1, 2, 3);
            assertThat(read(store, ALICE, TOKENS)).containsExactly(10, 21, 22, 23);
            KvIdentity released = KvIdentity.of(DIGEST, LAYOUT).withTenant("alice");
            try (KvSequence sequence = store.cache().open(released, TOKENS, TOKENS.length)) {
                assertThat(sequence.length()).isEqualTo(8);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"bob", "", "tiermem:public"})
    void onlyWholePublicBlocksCrossTenants(String other) {
        try (BlockStore store = Stores.hashed(inMemory().build())) {
            write(store, sharing("alice"), TOKENS, 10);
            assertThat(read(store, new Audience(other, 0), TOKENS)).isEmpty();
            assertThat(read(store, sharing(other), TOKENS)).containsExactly(10, 11);
            assertThat(write(store, sharing(other), TOKENS, 20)).containsExactly(2, 3);
            assertThat(read(store, sharing("alice"), TOKENS)).containsExactly(10, 11, 12, 13);
            store.cache().delete("alice");
            assertThat(read(store, sharing(other), TOKENS)).containsExactly(10, 11, 22, 23);
        }
    }

    @Test
    void aCopyFromBeforeThePrefixWasDeclaredIsFoundByItsOwnerAlone() {
        try (BlockStore store = Stores.hashed(inMemory().build())) {
            write(store, ALICE, TOKENS, 10);
            assertThat(read(store, sharing("alice"), TOKENS)).containsExactly(10, 11, 12, 13);
            assertThat(read(store, sharing("bob"), TOKENS)).isEmpty();
            write(store, sharing("bob"), new int[] {0, 1}, 20);
            assertThat(read(store, sharing("alice"), TOKENS)).containsExactly(20, 11, 12, 13);
        }
    }

    @Test
    void aCopiersFailurePassesThroughAndTheCachesIsAMiss() {
        var failure = new TierMemException(Reason.IO, "The copier failed");
        BlockCopier failing = (_, _) -> {
            throw failure;
        };
        try (BlockStore store = Stores.hashed(inMemory().build())) {
            assertThatThrownBy(() -> store.write(ALICE, TOKENS, failing)).isSameAs(failure);
            assertThat(write(store, ALICE, TOKENS, 10)).hasSize(4);
            assertThatThrownBy(() -> store.read(ALICE, TOKENS, failing)).isSameAs(failure);
            store.cache().close();
            store.prefetch(ALICE, TOKENS);
            store.flushSoon();
            assertThat(read(store, ALICE, TOKENS)).isEmpty();
            assertThat(write(store, BOB, TOKENS, 10)).isEmpty();
        }
    }

    @Test
    void flushesThatAreAskedForDuringOneBecomeOneMore() {
        var started = new Semaphore(0);
        var mayEnd = new Semaphore(0);
        KvCache slow = Stores.watched(inFolder(), (method, _) -> {
            if (method.equals("flush")) {
                started.release();
                mayEnd.acquireUninterruptibly();
            }
        });
        try (BlockStore store = Stores.hashed(slow)) {
            write(store, ALICE, TOKENS, 10);
            store.flushSoon();
            started.acquireUninterruptibly();
            IntStream.range(0, 10).forEach(_ -> store.flushSoon());
            mayEnd.release(100);
            started.acquireUninterruptibly();
            assertThat(store.cache().stats().folderWrites()).isEqualTo(4);
        }
        assertThat(started.availablePermits()).isZero();
    }

    @Test
    void aSmallModelNeedsNoProvisionalBlocks() throws InterruptedException {
        var digest = WeightsDigest.start(List.of(), "test", hash::get, folder, Duration.ofMinutes(1));
        try (var store = new BlockStore(inMemory().build(), LAYOUT, digest)) {
            Thread writer = Thread.ofPlatform().start(() -> write(store, ALICE, TOKENS, 10));
            completeOnceWaiting(writer);
            assertThat(store.cache().read(KvIdentity.of(DIGEST, LAYOUT).withTenant("alice"), TOKENS, 0, (_, _) -> {}))
                    .isEqualTo(4);
        }
    }

    /** Lets the hash end once a thread has had to wait, and then waits for that thread. */
    private void completeOnceWaiting(Thread thread) throws InterruptedException {
        while (thread.getState() == Thread.State.RUNNABLE) {
            thread.join(1);
        }
        hash.complete(DIGEST);
        thread.join();
    }

    @Test
    void conversationsFromBeforeTheHashSurviveARestart() throws InterruptedException {
        int[] longer = IntStream.range(0, 60).toArray();
        BlockStore store = unhashed(inFolder());
        write(store, ALICE, TOKENS, 10);
        write(store, ALICE, longer, 10);
        write(store, sharing("bob"), TOKENS, 50);
        assertThat(read(store, ALICE, longer)).hasSize(30);
        store.cache().flush();
        completeOnceWaiting(Thread.ofPlatform().start(store::close));
        assertThat(afterRestart(ALICE, longer))
                .isEqualTo(IntStream.range(10, 40).boxed().toList());
        assertThat(afterRestart(sharing("bob"), TOKENS)).containsExactly(50, 51, 52, 53);
        assertThat(afterRestart(sharing("carol"), TOKENS)).containsExactly(50, 51);
    }

    @Test
    void nothingMissesWhileTheCopyRunsAndAnExtendedChainIsCopiedOnce() {
        var atCopy = new Semaphore(0);
        var mayCopy = new Semaphore(0);
        KvCache cache = Stores.watched(inFolder(), (method, arguments) -> {
            if (method.equals("write") && ((KvIdentity) arguments[0]).weights().equals(DIGEST)) {
                atCopy.release();
                mayCopy.acquireUninterruptibly();
            }
        });
        try (BlockStore store = unhashed(cache)) {
            write(store, sharing("alice"), new int[] {0, 1, 2, 3, 4, 5}, 10);
            write(store, sharing("alice"), TOKENS, 10);
            hash.complete(DIGEST);
            for (int chain = 0; chain < 2; chain++) {
                atCopy.acquireUninterruptibly();
                List<Integer> found = read(store, sharing("alice"), TOKENS);
                mayCopy.release(found.size() == 4 && chain == 0 ? 1 : 100);
                assertThat(found).containsExactly(10, 11, 12, 13);
            }
        }
        assertThat(atCopy.availablePermits()).isZero();
    }

    @Test
    void aWriteThatIsUnderWayWhenTheDigestArrivesIsCopiedToo() {
        WeightsDigest digest = Stores.digest(hash::get);
        try (var store = new BlockStore(inFolder(), LAYOUT, digest)) {
            store.write(ALICE, TOKENS, (index, block) -> {
                hash.complete(DIGEST);
                block.fill((byte) (digest.await().length() + index));
            });
        }
        assertThat(afterRestart(ALICE, TOKENS)).containsExactly(6, 7, 8, 9);
    }

    /** The tenant is deleted before the copy starts, just before it reads a block, or just after. */
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 3, 8})
    void theCopyDoesNotBringADeletedTenantBack(int moment) {
        KvCache real = inFolder();
        var moments = new AtomicInteger();
        Runnable step = () -> {
            if (moments.getAndIncrement() == moment) {
                real.delete("alice");
            }
        };
        KvCache cache = Stores.watched(real, (method, arguments) -> {
            if (method.equals("write") && ((KvIdentity) arguments[0]).weights().equals(DIGEST)) {
                step.run();
                BlockCopier copier = (BlockCopier) arguments[3];
                arguments[3] = (BlockCopier) (index, block) -> {
                    step.run();
                    copier.copy(index, block);
                    step.run();
                };
            }
        });
        try (BlockStore store = unhashed(cache)) {
            write(store, ALICE, TOKENS, 10);
            write(store, BOB, TOKENS, 20);
            hash.complete(DIGEST);
        }
        try (KvCache reopened = inFolder()) {
            assertThat(reopened.stats().inFolder()).as("Bob's two copies").isEqualTo(8);
        }
        assertThat(afterRestart(BOB, TOKENS)).containsExactly(20, 21, 22, 23);
    }

    @Test
    void aFullCacheWithoutAFolderLosesNothingToTheCopy() throws InterruptedException {
        int[] all = IntStream.range(0, 14).toArray();
        WeightsDigest digest = Stores.digest(hash::get);
        KvCache cache = inMemory().build();
        try (var store = new BlockStore(cache, LAYOUT, digest)) {
            write(store, ALICE, all, 10);
            hash.complete(DIGEST);
            for (Thread thread : Thread.getAllStackTraces().keySet()) {
                if (thread.getName().equals("tiermem-kv-copy")) {
                    thread.join();
                }
            }
            assertThat(read(store, ALICE, all)).hasSize(7);
        }
    }

    @Test
    void closingWaitsForNoHashIfNothingWouldLastOrTheThreadIsInterrupted() {
        unhashed(inFolder()).close();
        try (BlockStore store = unhashed(inMemory().build())) {
            write(store, ALICE, TOKENS, 10);
        }
        try (BlockStore store = unhashed(inFolder())) {
            write(store, ALICE, TOKENS, 10);
            store.cache().flush();
            Thread.currentThread().interrupt();
        }
        assertThat(Thread.interrupted()).isTrue();
        assertThat(afterRestart(ALICE, TOKENS)).isEmpty();
    }

    @Test
    void aFailedHashLeavesACacheForThisProcess() {
        hash.completeExceptionally(new IllegalStateException("unreadable"));
        try (BlockStore store = unhashed(inFolder())) {
            write(store, ALICE, TOKENS, 10);
            assertThat(read(store, ALICE, TOKENS)).hasSize(4);
        }
        try (BlockStore store = unhashed(inFolder())) {
            assertThat(read(store, ALICE, TOKENS)).isEmpty();
        }
    }
}

package io.tiermem;

import static io.tiermem.KvEngine.MODEL;
import static io.tiermem.KvEngine.TOKENS;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvSequence;
import io.tiermem.api.Range;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.kv.memory.Holdings;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Requests that wait for room, in a cache of 16 blocks. */
class KvWaitingTest {
    Faults faults;
    TieredMemory memory;
    KvEngine engine;

    @BeforeEach
    void open() {
        faults = new Faults(Machines.REAL.create());
        memory = TierMem.builder()
                .backend(faults)
                .dram("8MiB")
                .checkedLeases(false)
                .timeout(Duration.ofSeconds(20))
                .build();
        engine = new KvEngine(
                memory, memory.kvCache(TOKENS, 128 << 10).memory("2MiB").deadline(Duration.ofMillis(1)));
    }

    @AfterEach
    void close() {
        memory.close();
    }

    static <T> CompletableFuture<T> meanwhile(Supplier<T> work) {
        return CompletableFuture.supplyAsync(work, Thread.ofPlatform()::start);
    }

    KvSequence reserve(int blocks) {
        return engine.cache().open(MODEL, new int[0], blocks * TOKENS);
    }

    @Test
    void shortRequestsThatOverlapDoNotKeepALongOneOut() {
        KvSequence running = reserve(1);
        var whole = meanwhile(() -> engine.serve(1, 16));
        while (!whole.isDone()) {
            var next = meanwhile(() -> reserve(1));
            var _ = next.copy()
                    .completeOnTimeout(running, 300, TimeUnit.MILLISECONDS)
                    .join();
            running.close();
            running = next.join();
            LockSupport.parkNanos(1_000_000);
        }
        running.close();
        assertThat(whole.join()).isZero();
    }

    @Test
    void aLeaseDoesNotMakeAWaitingRequestSearchAgain() {
        engine.serve(1, 8);
        var lookups = new AtomicInteger();
        CompletableFuture<Integer> waiting;
        try (KvSequence running = reserve(8)) {
            running.append(1);
            Range block = running.block(0);
            faults.before("currentTimeMillis", _ -> {
                lookups.incrementAndGet(); // Each block that is found is tested for expiry.
                return null;
            });
            waiting = meanwhile(() -> engine.cached(1, 16));
            while (lookups.get() == 0) {
                LockSupport.parkNanos(100_000);
            }
            for (int lease = 0; lease < 2000; lease++) {
                memory.lease(block).close();
            }
            assertThat(lookups).hasValueLessThan(2000);
        }
        assertThat(waiting.join()).isEqualTo(8);
    }

    @Test
    void tenThousandThreadsAllGetTheirSequences() throws InterruptedException {
        var served = new AtomicInteger();
        var started = new CountDownLatch(10_000);
        try (var threads = Executors.newVirtualThreadPerTaskExecutor();
                KvSequence _ = reserve(16)) {
            for (int i = 0; i < 10_000; i++) {
                threads.execute(() -> {
                    started.countDown();
                    reserve(4).close();
                    served.incrementAndGet();
                });
            }
            started.await();
        }
        assertThat(served).hasValue(10_000);
    }

    @Test
    void aCommitAtTheQuotaPassesEachHeldBlockOnlyOnce() {
        var holdings = new Holdings(() -> 0);
        LongStream.range(0, 10_100).forEach(i -> holdings.enteredLevel(new BlockKey(1, i, 0, 0, 0)));
        var tests = new AtomicInteger();
        for (int commit = 0; commit < 100; commit++) {
            BlockKey victim = holdings.oldestIdle(1, key -> tests.incrementAndGet() > 0 && key.word0() >= 10_000);
            assertThat(victim.word0()).isEqualTo(10_000 + commit);
            holdings.leftLevel(victim);
        }
        assertThat(tests).hasValue(10_100);
    }

    @Test
    void blocksThatWereHeldAtTheQuotaCanBeEvictedOnceTheyAreNot() {
        engine.cache().quota(MODEL.tenant(), 4 * engine.cache().blockBytes());
        try (KvSequence held = engine.open(KvEngine.prompt(1, 4))) {
            engine.prefill(held, KvEngine.prompt(1, 4));
            held.commit();
            engine.serve(2, 4);
            assertThat(engine.cached(2, 4)).isZero();
            held.truncate(0);
        }
        engine.serve(2, 4);
        assertThat(engine.cached(2, 4)).isEqualTo(4);
    }
}

package io.tiermem;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.SliceLease;
import io.tiermem.api.Tier;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;

/** What needs real threads. */
class SliceThreadsTest extends SliceRig {
    @Override
    Machines machine() {
        return Machines.REAL;
    }

    @Test
    void theFirstSliceIsUsableWhileTheLastIsStillRead() {
        var gate = new CompletableFuture<Void>();
        faults.before("readAll", arguments -> ((long[]) arguments[0])[0] > 0 ? gate.join() : null);
        try (SliceLease lease = cache.lease(experts(0, 2))) {
            file.assertHolds(lease.segment(0), 0);
            assertThat(lease.ready(1)).isFalse();
            gate.complete(null);
            file.assertHolds(lease.segment(1), EXPERT);
        }
    }

    @Test
    void threadsShareACacheWhileItsBudgetChanges() throws Exception {
        try (var threads = Executors.newFixedThreadPool(4)) {
            List<Future<?>> runs = new ArrayList<>();
            for (int seed = 0; seed < 4; seed++) {
                var random = new SplittableRandom(seed);
                runs.add(threads.submit(() -> {
                    for (int i = 0; i < 500; i++) {
                        cache.prefetch(experts(i % 40, i % 40 + 1));
                        check(random.nextLong(40) * EXPERT, random.nextBoolean() ? EXPERT : 600);
                    }
                }));
            }
            for (int i = 0; i < 20; i++) {
                memory.resize(Tier.DRAM, BUDGET >> (i % 2));
            }
            for (Future<?> run : runs) {
                run.get();
            }
        }
    }
}

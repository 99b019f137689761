package io.tiermem.core.budget;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Phaser;
import org.junit.jupiter.api.Test;

class LeaseCountsTest {
    private static final int WAVES = 3;
    private static final int THREADS = 300;
    private static final int ADDS = 2_000;

    /** Each wave has more threads than there are cells, and takes over the cells of the last. */
    @Test
    void nothingIsLostWhenThreadsShareCellsOrEnd() throws InterruptedException {
        var counts = new LeaseCounts();
        for (int wave = 1; wave <= WAVES; wave++) {
            var together = new Phaser(THREADS);
            List<Thread> threads = new ArrayList<>();
            for (int i = 0; i < THREADS; i++) {
                threads.add((i % 2 == 0 ? Thread.ofVirtual() : Thread.ofPlatform()).start(() -> {
                    together.arriveAndAwaitAdvance();
                    for (int add = 0; add < ADDS; add++) {
                        counts.add(2, 1);
                    }
                    together.arriveAndAwaitAdvance();
                }));
            }
            for (Thread thread : threads) {
                thread.join();
            }
            counts.add(0, -THREADS * ADDS);

            assertThat(counts.hits()).isEqualTo(2L * wave * THREADS * ADDS);
            assertThat(counts.open()).isZero();
        }
    }
}

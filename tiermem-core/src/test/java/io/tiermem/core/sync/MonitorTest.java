package io.tiermem.core.sync;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Settings;
import io.tiermem.sim.internal.Emulator;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The actions that a monitor puts off until its lock is free. */
class MonitorTest {
    final Platform platform = new Emulator().open(new Settings(false, -1, null, List.of()));
    final Monitor monitor = new Monitor(platform, () -> {});
    final AtomicInteger done = new AtomicInteger();

    @AfterEach
    void close() {
        platform.close();
    }

    /** This is how a ledger goes on returning memory while other threads keep freeing frames. */
    void putOffTheNext() {
        monitor.run(() -> {
            if (done.incrementAndGet() < 100_000) {
                Monitor.afterUnlock(this::putOffTheNext);
            }
        });
    }

    @Test
    void aChainOfActionsDoesNotGrowTheStack() {
        putOffTheNext();
        assertThat(done).hasValue(100_000);
    }

    @Test
    void anErrorInOneActionDoesNotLoseTheOthers() {
        var planted = new InternalError("planted");
        Runnable failing = () -> {
            throw planted;
        };
        assertThatThrownBy(() -> monitor.run(() -> {
                    Monitor.afterUnlock(failing);
                    Monitor.afterUnlock(failing);
                    Monitor.afterUnlock(done::incrementAndGet);
                }))
                .isSameAs(planted);
        assertThat(done).hasValue(1);
    }
}

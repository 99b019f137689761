package io.tiermem.core.sync;

import io.tiermem.api.spi.Platform;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Makes a change under a {@link Monitor}'s lock at a later time. */
public final class Alarm {
    private final Monitor monitor;
    private final Platform platform;
    private final Runnable action;

    /** Stands for the current setting, or is null. Completing this future cancels the platform's timer. */
    private @Nullable CompletableFuture<Void> setting;

    Alarm(Monitor monitor, Platform platform, Runnable action) {
        this.monitor = monitor;
        this.platform = platform;
        this.action = action;
    }

    public boolean isSet() {
        monitor.assertHeld();
        return setting != null;
    }

    /** Sets the alarm, in place of any earlier setting. */
    public void set(long delayNanos) {
        clear();
        var own = new CompletableFuture<Void>();
        setting = own;
        Monitor.afterUnlock(() -> {
            var _ = own.thenRun(platform.after(delayNanos, () -> monitor.run(() -> ring(own))));
        });
    }

    @SuppressWarnings("ReferenceEquality") // A timer that was called off too late must not ring for a newer setting.
    private void ring(CompletableFuture<Void> own) {
        if (own == setting) {
            setting = null;
            action.run();
        }
    }

    public void clear() {
        monitor.assertHeld();
        CompletableFuture<Void> old = setting;
        setting = null;
        if (old != null) {
            Monitor.afterUnlock(() -> old.complete(null));
        }
    }
}

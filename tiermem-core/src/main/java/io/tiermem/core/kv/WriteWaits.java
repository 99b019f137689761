package io.tiermem.core.kv;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.kv.store.FolderLink;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import java.util.concurrent.TimeUnit;

/**
 * Decides how long requests wait for frames that hold unwritten blocks, before those blocks may be evicted unwritten.
 *
 * <p>A folder must not slow serving down, so all requests together wait for it at most a twenty-fifth of the time. That
 * is enough for a burst of writes on a drive that keeps up. A deadline above the default says that hits matter more
 * than time, and each request may then wait that long. Needs the lock.
 */
final class WriteWaits {
    private static final int SHARE_OF_TIME = 25;
    private static final long FIRST_ALLOWANCE = TimeUnit.MILLISECONDS.toNanos(20);
    private static final long MOST_ALLOWANCE = TimeUnit.MILLISECONDS.toNanos(100);

    private final Platform platform;
    private final FolderLink folder;

    /** How long each request may wait, or 0 if all share the allowance. */
    private final long patienceNanos;

    /** No request may time out for the folder, so the allowance stays well below the timeout. */
    private final long mostAllowanceNanos;

    /** It is set while requests are waiting for the folder. */
    private final Alarm shed;

    private long allowanceNanos;
    private long settledAt;
    private boolean waiting;

    WriteWaits(Platform platform, Monitor monitor, FolderLink folder, long patienceNanos, long timeoutNanos) {
        this.platform = platform;
        this.folder = folder;
        this.patienceNanos = patienceNanos;
        mostAllowanceNanos = Math.min(MOST_ALLOWANCE, timeoutNanos / 4);
        allowanceNanos = Math.min(FIRST_ALLOWANCE, mostAllowanceNanos);
        shed = monitor.alarm(folder::letGo);
        settledAt = platform.nanoTime();
    }

    /** Notes whether any request lacks room now, and whether one has just been served. */
    void update(boolean anyQueued, boolean served) {
        boolean now = anyQueued && folder.holdsFrames();
        if (now == waiting && !(now && served && patienceNanos > 0)) {
            return;
        }
        long elapsed = platform.nanoTime() - settledAt;
        settledAt += elapsed;
        allowanceNanos =
                Math.min(mostAllowanceNanos, allowanceNanos + elapsed / SHARE_OF_TIME - (waiting ? elapsed : 0));
        waiting = now;
        if (waiting) {
            shed.set(patienceNanos > 0 ? patienceNanos : Math.max(0, allowanceNanos));
        } else {
            shed.clear();
        }
    }
}

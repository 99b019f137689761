package io.tiermem.core.region;

import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Pager;
import io.tiermem.core.sync.Monitor;
import java.util.concurrent.TimeUnit;

/**
 * Trims the allocators while a lease waits for frames. They keep the pages of closed pinned buffers pinned for the next
 * ones, and no eviction can take those.
 */
public final class IdlePins {
    /** Most waits are shorter than this, and cost the allocators nothing. */
    private static final long DELAY_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private final Platform platform;
    private final Monitor monitor;
    private final Pager host;
    private final Borrowers borrowers;

    private boolean timerSet;

    public IdlePins(Platform platform, Monitor monitor, Pager host, Borrowers borrowers) {
        this.platform = platform;
        this.monitor = monitor;
        this.host = host;
        this.borrowers = borrowers;
    }

    /** Sets the timer if a trim may help. Needs the lock. */
    public void step() {
        if (!timerSet && trimMayHelp()) {
            timerSet = true;
            Monitor.afterUnlock(() -> platform.after(DELAY_NANOS, this::trim));
        }
    }

    private boolean trimMayHelp() {
        return host.starved() && borrowers.anyAllocator();
    }

    private void trim() {
        try {
            if (monitor.read(this::trimMayHelp)) {
                var _ = borrowers.trimAllocators();
            }
        } finally {
            // The step that follows sets the timer again if the lease still waits, since more buffers may close.
            monitor.run(() -> timerSet = false);
        }
    }
}

package io.tiermem.inference.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.util.concurrent.TimeUnit;
import org.slf4j.LoggerFactory;

/** Logs a failure that may recur with every request: at once, and then at most once in ten minutes. */
final class RareWarning {
    private static final long PAUSE_NANOS = TimeUnit.MINUTES.toNanos(10);

    private final String consequence;
    private long quietUntil = System.nanoTime();

    RareWarning(String consequence) {
        this.consequence = consequence;
    }

    /** An interrupt is no news, and is not logged. */
    void log(RuntimeException failure) {
        boolean interrupt = failure instanceof TierMemException known && known.reason() == Reason.CANCELLED;
        if (!interrupt && due()) {
            LoggerFactory.getLogger("io.tiermem").warn("{}: {}", consequence, failure.getMessage());
        }
    }

    private synchronized boolean due() {
        long now = System.nanoTime();
        if (now - quietUntil < 0) {
            return false;
        }
        quietUntil = now + PAUSE_NANOS;
        return true;
    }
}

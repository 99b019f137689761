package io.tiermem.core.slice;

import io.tiermem.api.spi.Signal;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The filling of one frame. All leases that ask for the slice meanwhile wait for the same read. */
final class Read {
    /** Stands for every read that has succeeded, so that cached frames keep nothing else alive. */
    static final Read DONE = new Read();

    static {
        DONE.end(null);
    }

    private final List<Signal> waiters = new ArrayList<>();
    private volatile boolean ended;
    private @Nullable RuntimeException failure;

    boolean ended() {
        return ended;
    }

    /** Returns why it failed, once it has ended. */
    @Nullable
    RuntimeException failure() {
        return failure;
    }

    synchronized void end(@Nullable RuntimeException why) {
        failure = why;
        ended = true;
        waiters.forEach(Signal::fire);
    }

    synchronized void fireAtEnd(Signal signal) {
        if (ended) {
            signal.fire();
        } else {
            waiters.add(signal);
        }
    }
}

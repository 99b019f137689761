package io.tiermem.core.block;

import io.tiermem.api.TierMemException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The filling of one block. All who ask for the block meanwhile wait for the same load, and its end wakes only them.
 * The cache's lock guards it, but anyone may ask whether and how it has ended.
 */
public class Load {
    /** Stands for every load that has succeeded, so that cached blocks keep nothing else alive. */
    public static final Load DONE = new Load();

    static {
        DONE.end(true, null);
    }

    private final List<Runnable> waiters = new ArrayList<>();
    private boolean arrived;
    private @Nullable TierMemException failure;
    private volatile boolean ended;

    public final boolean ended() {
        return ended;
    }

    /** Returns whether it has ended with the block's bytes in place. */
    public final boolean arrived() {
        return ended && arrived;
    }

    /** Returns why it failed, if it has ended with an error and not with a mere miss. */
    public final @Nullable TierMemException failure() {
        return ended ? failure : null;
    }

    public final void end(boolean arrived, @Nullable TierMemException failure) {
        this.arrived = arrived;
        this.failure = failure;
        ended = true;
        waiters.forEach(Runnable::run);
        waiters.clear();
    }

    /** Runs an action under the lock once it has ended, which may be at once. */
    public final void whenEnded(Runnable action) {
        if (ended) {
            action.run();
        } else {
            waiters.add(action);
        }
    }
}

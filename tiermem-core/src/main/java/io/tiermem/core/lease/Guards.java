package io.tiermem.core.lease;

import io.tiermem.core.page.Access;
import io.tiermem.core.page.Guard;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Enters and exits the {@link Guard}s of a lease's ranges. If they share a lock, it is taken once for all. */
final class Guards {
    private Guards() {}

    static void enter(PageRange range) {
        Guard guard = range.guard();
        if (guard != null) {
            guard.enter(range.access != Access.READ);
        }
    }

    /** Enters the guards of all the ranges, or of none. */
    static void enter(List<PageRange> ranges) {
        Monitor shared = sharedMonitor(ranges);
        if (shared == null) {
            enterEach(ranges);
        } else {
            shared.run(() -> enterEach(ranges));
        }
    }

    static void exit(PageRange range) {
        Guard guard = range.guard();
        if (guard != null) {
            guard.exit(range.access != Access.READ);
        }
    }

    static void exit(List<PageRange> ranges) {
        Monitor shared = sharedMonitor(ranges);
        if (shared == null) {
            exitEach(ranges);
        } else {
            shared.run(() -> exitEach(ranges));
        }
    }

    private static @Nullable Monitor sharedMonitor(List<PageRange> ranges) {
        Monitor shared = null;
        for (int i = 0; i < ranges.size(); i++) {
            Guard guard = ranges.get(i).guard();
            Monitor own = guard == null ? null : guard.monitor();
            if (guard != null && (own == null || (shared != null && !shared.equals(own)))) {
                return null;
            }
            shared = own == null ? shared : own;
        }
        return shared;
    }

    private static void enterEach(List<PageRange> ranges) {
        for (int i = 0; i < ranges.size(); i++) {
            try {
                enter(ranges.get(i));
            } catch (RuntimeException e) {
                exitEach(ranges.subList(0, i));
                throw e;
            }
        }
    }

    private static void exitEach(List<PageRange> ranges) {
        for (int i = 0; i < ranges.size(); i++) {
            exit(ranges.get(i));
        }
    }
}

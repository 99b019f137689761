package io.tiermem.core.lease;

import io.tiermem.core.page.PageRange;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A lease on writable memory. If it is checked, its segments have an arena that closes before the pins go. */
final class WritableLease extends PinLease {
    private final boolean checked;
    /** Made with the first segment, as closing one is not free. */
    private @Nullable Arena arena;

    WritableLease(Leases leases, List<PageRange> ranges, @Nullable Runnable onClose, boolean checked) {
        super(leases, ranges, onClose);
        this.checked = checked;
    }

    @Override
    @SuppressWarnings("MustBeClosedChecker") // close() closes it.
    public synchronized MemorySegment segment(int index) {
        PageRange range = hostRange(index);
        if (!range.region.writable()) {
            return range.segment();
        } else if (checked && arena == null) {
            arena = Arena.ofShared();
        }
        return range.view(arena == null ? Arena.global() : arena);
    }

    @Override
    public synchronized void close() {
        if (arena != null) {
            arena.close();
            arena = null;
        }
        if (release()) {
            Guards.exit(ranges);
        }
    }
}

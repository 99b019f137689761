package io.tiermem.core.lease;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.page.Residency;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;

/**
 * Zeroes a reused buffer. A write lease on the host would wait for the leases that its neighbours have on devices, and
 * the caller may hold those. So a page that it shares is zeroed in place, in every copy that is in use.
 */
public final class Zeroing {
    private final Platform platform;
    private final Monitor monitor;
    private final Pagers pagers;
    private final Residency residency;
    private final Leases host;

    public Zeroing(Platform platform, Monitor monitor, Pagers pagers, Residency residency, Leases host) {
        this.platform = platform;
        this.monitor = monitor;
        this.pagers = pagers;
        this.residency = residency;
        this.host = host;
    }

    public void zero(PageRange range) {
        Page page = host.tryPinOnlyPage(range);
        if (page != null) {
            try {
                fill(range);
            } finally {
                pagers.unpin(range, page);
            }
        } else if (pagers.all().size() == 1) {
            onHost(range);
        } else if (host.tryPin(range.region.account, range)) {
            fillAndUnpin(range);
        } else {
            long pageSize = platform.pageSize();
            long end = range.offset + range.byteSize();
            long head = Math.min(end, (range.offset + pageSize - 1) & -pageSize);
            long tail = Math.max(head, end & -pageSize);
            inPlace(new PageRange(range.region, range.offset, head - range.offset, Access.WRITE));
            onHost(new PageRange(range.region, head, tail - head, Access.OVERWRITE));
            inPlace(new PageRange(range.region, tail, end - tail, Access.WRITE));
        }
    }

    private void onHost(PageRange range) {
        if (range.byteSize() > 0) {
            host.pin(range.region.account, List.of(range), host.timeoutNanos);
            fillAndUnpin(range);
        }
    }

    private void fillAndUnpin(PageRange range) {
        try {
            fill(range);
        } finally {
            pagers.unpin(Page.HOST, List.of(range));
        }
    }

    private static void fill(PageRange range) {
        range.region.space.zero(range.offset, range.byteSize());
    }

    /** Zeroes part of one page. If it has no copy that can be written in place, it is first read on the host. */
    private void inPlace(PageRange part) {
        if (part.byteSize() == 0 || tryInPlace(part)) {
            return;
        }
        List<PageRange> read = List.of(new PageRange(part.region, part.offset, part.byteSize(), Access.READ));
        host.pin(part.region.account, read, host.timeoutNanos);
        try {
            if (!tryInPlace(part)) {
                throw new AssertionError("The pinned page of " + part + " has no copy");
            }
        } finally {
            pagers.unpin(Page.HOST, read);
        }
    }

    private boolean tryInPlace(PageRange part) {
        RegionState region = part.region;
        List<Page> copies = pinCopies(part);
        try {
            for (Page copy : copies) {
                if (copy.onHost()) {
                    fill(part);
                } else {
                    long offset = part.offset - copy.offset();
                    region.onDevice(copy.side).clear(copy.index, offset, part.byteSize());
                }
            }
        } finally {
            copies.forEach(copy -> pagers.unpin(copy.side, List.of(part)));
        }
        return !copies.isEmpty();
    }

    private List<Page> pinCopies(PageRange part) {
        var pinned = new AtomicReference<List<Page>>();
        var _ = monitor.await(
                platform.newSignal(),
                () -> {
                    if (!part.region.usable()) {
                        return true;
                    }
                    if (residency.atRest(part)) {
                        pinned.set(residency.pinCopies(part));
                    }
                    return pinned.get() != null;
                },
                host.timeoutNanos);
        List<Page> copies = pinned.get();
        if (copies != null) {
            return copies;
        }
        part.region.requireUsable();
        throw Thread.currentThread().isInterrupted()
                ? Timeouts.interrupted()
                : new TierMemException(
                        Reason.TIMEOUT,
                        "A lease timed out: a transfer of " + part
                                + " has not ended; check the drive or device, or allow more time");
    }
}

package io.tiermem.core.region;

import io.tiermem.api.Reservation;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account;
import io.tiermem.core.sync.Monitor;

/**
 * A reservation lowers what its tenant and the DRAM tier may hold, as a smaller budget would. The runtime's lock guards
 * it. Closing an account ends all its reservations at once.
 */
public final class DramReservation implements Reservation {
    private final Monitor monitor;
    private final LimitChanges changes;
    private final Account account;
    private final Account.Share share;
    private final long pageSize;

    /** The pages that its user has been granted. */
    private long granted;

    /** The pages that it takes from the budget. They are more than those granted while it waits to grow. */
    private long booked;

    private boolean closed;

    /** Makes an empty reservation. */
    public DramReservation(Monitor monitor, LimitChanges changes, Account account, TierLedger dram, long pageSize) {
        this.monitor = monitor;
        this.changes = changes;
        this.account = account;
        this.pageSize = pageSize;
        share = account.share(dram);
    }

    @Override
    public long byteSize() {
        return monitor.read(() -> ended() ? 0 : granted * pageSize);
    }

    @Override
    public void resize(long bytes) {
        if (bytes < 0 || bytes > 1L << 60) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "Cannot reserve " + bytes + " bytes; check the size for overflow");
        }
        long pages = Math.ceilDiv(bytes, pageSize);
        if (!monitor.get(() -> tryShrink(pages))) {
            changes.reserve(account, bytes, () -> book(pages), this::settle);
        }
    }

    private boolean tryShrink(long pages) {
        if (ended()) {
            return pages == 0;
        } else if (pages < granted) {
            boolean growing = booked > granted; // Another thread's call ends later, and so decides the size.
            granted = pages;
            book(growing ? booked : pages);
            changes.changed();
        }
        return pages == granted;
    }

    private void book(long pages) {
        requireOpen();
        share.reserve(pages - booked);
        booked = pages;
    }

    private void settle(boolean keep) {
        if (keep) {
            requireOpen();
            granted = booked;
        } else if (!ended()) {
            book(granted);
        }
    }

    private boolean ended() {
        return closed || account.closed();
    }

    private void requireOpen() {
        if (ended()) {
            throw new IllegalStateException("The reservation is closed");
        }
    }

    @Override
    public void close() {
        monitor.run(() -> {
            if (!ended()) {
                book(0);
                closed = true;
                changes.changed();
            }
        });
    }
}

package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.events.Events;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One page of a region on one side: the host's copy of it, or a device's. Apart from its {@link LeaseWord}, the
 * runtime's lock guards it.
 *
 * <pre>
 * ABSENT ─ a victim is chosen ─▶ WAITING ─ it has left ─▶ QUEUED ─▶ LOADING ─▶ PRESENT ─▶ LEAVING ─▶ ABSENT
 *    └──────────────────── a frame is free ──────────────────┘                  ▲   │        │
 *                                                                               │   ▼        │ to another tier
 *                                                                               CLEANING     ▼
 *                                                                                          PRESENT
 * </pre>
 *
 * A failed load goes back to {@code ABSENT}, or to {@code PRESENT} and blank if its frame is mapped by then. A failed
 * departure goes back to {@code PRESENT}. On a device, a page is also {@code LOADING} while its {@link Run} is mapped, and
 * then {@code QUEUED} again; and a blank page is {@code QUEUED} to be filled where it is.
 */
public final class Page extends LeaseWord {
    /** Where a page stands. From {@code QUEUED} on it has a frame. */
    enum State {
        ABSENT,
        WAITING,
        QUEUED,
        LOADING,
        PRESENT,
        /** Being written home, and staying. It may be read meanwhile. */
        CLEANING,
        LEAVING
    }

    /** The number of the host's side. Devices follow. */
    public static final int HOST = 0;

    public final RegionState region;
    public final int side;
    public final long index;
    final Content content;

    State state = State.ABSENT;

    @Nullable
    TierLedger ledger;

    int frame;
    /** The page that gets this one's frame once it has left. */
    @Nullable
    Page nextOccupant;
    /** The tier that it is leaving for, if it is not going home. */
    @Nullable
    TierLedger target;

    int targetFrame;
    /** Whether its frame does not hold its bytes: another side has written, or an overwrite is not yet granted. */
    boolean blank;
    /** Whether a load has put memory behind its address. The load's job sets it, without the lock. */
    boolean mapped;
    /** The pages that it is arriving with. */
    @Nullable
    Batch batch;
    /** The run whose handle is behind it. */
    @Nullable
    Run run;
    /** The run that a plan wants it to arrive in. */
    @Nullable
    Run plannedRun;
    /** Whether a copy from it has failed, so that other sources go first. */
    boolean failedAsSource;
    /** Whether it is in CXL although its region prefers DRAM. A closing lease reads this without the lock. */
    boolean slow;

    /** How many running plans have it in their fixed set. */
    int kept;
    /** How many upcoming steps and hints expect it. */
    int expected;
    /** Whether a hint expects it. The gates stay shut, so that its first lease is noticed. */
    boolean hinted;
    /** Whether a plan used it last and will not need it for a whole pass. */
    boolean spent;
    /** How many KV sequences have {@linkplain ReservedPages reserved} it on its device. */
    int reservations;

    Page(RegionState region, int side, long index, Content content) {
        this.side = side;
        this.region = region;
        this.index = index;
        this.content = content;
    }

    TierLedger ledger() {
        return Objects.requireNonNull(ledger);
    }

    Account.Share share() {
        return region.account.share(ledger());
    }

    /** Returns whether its frame is behind its address. */
    boolean installed() {
        return readable() || state == State.LEAVING;
    }

    boolean readable() {
        return state == State.PRESENT || state == State.CLEANING;
    }

    /** Returns whether it has memory on a device and no bytes, and can get them again without being mapped anew. */
    boolean refillable() {
        return !onHost() && blank && state == State.PRESENT && !pinned();
    }

    /** Returns the pages that must leave when it does, itself included. */
    List<Page> leavesWith() {
        return run == null ? List.of(this) : run.pages;
    }

    /** Returns whether it is the next page of the same region. */
    public boolean follows(Page other) {
        return region.equals(other.region) && index == other.index + 1;
    }

    public boolean onHost() {
        return side == HOST;
    }

    public boolean absent() {
        return state == State.ABSENT;
    }

    /** Returns whether it holds only the zeros that it began with, so that bringing it in reads nothing. */
    public boolean neverWritten() {
        return content.home == Content.Home.ZEROS;
    }

    boolean reserved() {
        return reservations > 0;
    }

    public boolean hinted() {
        return hinted;
    }

    /** Returns the host's copy of the same bytes. Needs the lock. */
    public Page hostCopy() {
        return region.table(HOST).page(index);
    }

    /** Returns where it starts in its region. */
    public long offset() {
        return index << region.pageShift;
    }

    Events.Subject subject() {
        return new Events.Subject(region.account.name, region.name, offset());
    }

    boolean dirty() {
        return Coherence.dirty(this);
    }
}

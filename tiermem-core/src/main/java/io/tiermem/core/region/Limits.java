package io.tiermem.core.region;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Store;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.budget.WriteBudget;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.RegionTable;
import io.tiermem.core.page.Scratch;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Checks what the budgets and quotas allow, and says why not.
 *
 * <p>Some pages can never be taken back: those in scratch, and those whose only home is a frame. For both, the same
 * rule is checked whenever anything changes: the larger of each tenant's holding and its guarantee, summed, fits the
 * budget.
 */
public final class Limits {
    private final Monitor monitor;
    private final Accounts accounts;
    private final Pager host;
    private final RegionTable regions;
    private final Scratch scratch;
    private final WriteBudget writes;
    private final long pageSize;

    public Limits(
            Monitor monitor,
            Accounts accounts,
            Pager host,
            RegionTable regions,
            Scratch scratch,
            WriteBudget writes,
            long pageSize) {
        this.monitor = monitor;
        this.accounts = accounts;
        this.host = host;
        this.regions = regions;
        this.scratch = scratch;
        this.writes = writes;
        this.pageSize = pageSize;
    }

    /** Returns the frames that a budget gives a tier, or throws if they are too few. */
    public static int frames(Store store, long bytes, long pageSize) {
        int spare = TierLedger.spareFrames(store);
        if (bytes / pageSize <= spare) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "A " + store.tier() + " budget of " + Sizes.format(bytes) + " holds no page; the minimum is "
                            + Sizes.format((spare + 1) * pageSize) + ", and a size needs its unit, as in 8GiB");
        }
        if (bytes / pageSize > store.capacity()) {
            LoggerFactory.getLogger("io.tiermem")
                    .warn(
                            "The {} budget of {} is cut to the {} that this process may use; {}",
                            store.tier(),
                            Sizes.format(bytes),
                            Sizes.format(store.capacity() * pageSize),
                            store.capacityRemedy());
        }
        return (int) Math.min(store.capacity(), bytes / pageSize);
    }

    public String size(long pages) {
        return Sizes.format(pages * pageSize);
    }

    /** Returns the ledgers of a tier, of which scratch has none. Throws if the runtime has no such tier. */
    public List<TierLedger> ledgers(Tier tier) {
        List<TierLedger> ledgers = accounts.ledgers.stream()
                .filter(ledger -> ledger.tier() == tier)
                .toList();
        if (ledgers.isEmpty() && !(tier == Tier.NVME && scratch.present())) {
            throw new TierMemException(
                    Reason.UNAVAILABLE, "This runtime has no " + tier + " tier to use; add one in the builder");
        }
        return ledgers;
    }

    /** Returns the most bytes of DRAM and CXL that a tenant may hold, whatever is reserved. It takes the lock. */
    public long memoryLimit(Account account) {
        return monitor.read(() -> account.statedLimit(host.placement.ledgers)) * pageSize;
    }

    /** Returns how many pages a tenant may hold on the host, less those that have no home but memory. */
    public long uncommittedPages(Account account) {
        return room(account, Account::committed);
    }

    /** Returns whether some pages are more than {@link #uncommittedPages} allows, but would fit without KV slabs. */
    public boolean onlySlabsInTheWay(Account account, long pages) {
        return pages > Math.max(0, uncommittedPages(account)) && pages <= room(account, Account::committedOutsideSlabs);
    }

    private long room(Account account, ToLongFunction<Account> committed) {
        return Math.min(
                account.limit(host.placement.ledgers) - committed.applyAsLong(account),
                host.placement.capacity() - accounts.sum(committed));
    }

    /** Throws if some pages are more than {@link #uncommittedPages} allows. */
    public void requireUncommitted(Account account, long pages, String what) {
        long room = uncommittedPages(account);
        if (pages > room) {
            throw tooSmall(host, account, pages + Math.max(0, account.limit(host.placement.ledgers) - room), what);
        }
    }

    /**
     * Throws if a tenant is closed, if a range's region is not usable, or if the pages could never be resident
     * together.
     */
    public void requireLeasable(Pager pager, Account account, List<PageRange> ranges, long pages, String what) {
        accounts.requireOpen(account);
        ranges.forEach(range -> range.region.requireUsable());
        if (pages > account.limit(pager.placement.ledgers)) {
            throw tooSmall(pager, account, pages, what);
        }
    }

    private TierMemException tooSmall(Pager pager, Account account, long pages, String what) {
        long bytes = pages * pageSize;
        String exact = bytes % (1 << 20) == 0 ? (bytes >> 20) + " MiB" : bytes + " bytes";
        return new TierMemException(
                Reason.NO_CAPACITY,
                "T" + describe(pager, account).substring(1) + " is too small for " + what + "; the minimum is "
                        + exact);
    }

    /** Names what bounds a tenant's resident pages on a side. */
    public String describe(Pager pager, Account account) {
        long limit = account.limit(pager.placement.ledgers);
        String left = lessReserved(limit, account.statedLimit(pager.placement.ledgers) - limit);
        return limit < pager.placement.capacity()
                ? "tenant " + account.name + "'s " + pager.tierNames() + " quota of " + left
                : "the " + pager.tierNames() + " budget of " + left;
    }

    private String lessReserved(long left, long reserved) {
        return size(left + reserved) + (reserved == 0 ? "" : " (of which reservations take " + size(reserved) + ")");
    }

    /** Says why a tenant gets no frame on a side, and what to do. */
    public String describeShortage(Pager pager, Account account) {
        long guaranteed = accounts.sum(other -> other.equals(account) ? 0 : other.guaranteed(pager.placement.ledgers));
        long reserved = accounts.sum(
                each -> each.share(pager.placement.ledgers.getFirst()).forSequences());
        return describe(pager, account) + " has no room: "
                + (reserved == 0 ? "" : "KV sequences reserve " + size(reserved) + " until they close, and ")
                + (guaranteed == 0 ? "" : size(guaranteed) + " is guaranteed to other tenants, and ")
                + describeUnevictable();
    }

    /** Says why pages cannot be evicted, and what to do. */
    String describeUnevictable() {
        String pins = "leases pin " + regions.describePins();
        if (!writes.hasRoom()) {
            return pins + ", and dirty pages must stay as the write budget of " + size(writes.pagesPerDay)
                    + " a day is spent; free memory, or raise a budget";
        }
        long committed = accounts.sum(Account::committed);
        if (committed > 0 && !scratch.present()) {
            return pins + ", and " + size(committed)
                    + " of writable memory has nowhere else to go; close leases, raise the budget, or add a scratch folder";
        }
        return pins + "; close leases, or raise the budget";
    }

    /** Books the home of a new region, in scratch or in frames, or throws. */
    public void claim(Account account, long pages, boolean inScratch) {
        accounts.requireOpen(account);
        account.claim(pages, inScratch);
        String breach = pages == 0 ? null : inScratch ? scratchBreach() : frameBreach(Account::committed);
        if (breach != null) {
            account.claim(-pages, inScratch);
            String remedy = inScratch || scratch.present() ? "" : ", or add a scratch folder";
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "Cannot allocate " + size(pages) + ": " + breach + "; free memory, raise that limit" + remedy);
        }
    }

    private @Nullable String scratchBreach() {
        for (Account account : accounts) {
            if (account.scratch.used() > account.scratch.maximum()) {
                return size(account.scratch.used()) + " of scratch would exceed tenant " + account.name
                        + "'s NVMe quota of " + size(account.scratch.maximum());
            }
        }
        long needed = accounts.sum(account -> Math.max(account.scratch.used(), account.scratch.guaranteed()));
        return needed <= scratch.budget()
                ? null
                : "regions and guarantees would need " + size(needed) + " of the NVMe budget of "
                        + size(scratch.budget());
    }

    private @Nullable String frameBreach(ToLongFunction<Account> committed) {
        List<TierLedger> ledgers = host.placement.ledgers;
        for (Account account : accounts) {
            long pages = committed.applyAsLong(account);
            if (pages > account.limit(ledgers)) {
                return size(pages) + " that must stay in memory would exceed " + describe(host, account);
            }
        }
        long needed = accounts.sum(account -> Math.max(committed.applyAsLong(account), account.guaranteed(ledgers)));
        return needed <= host.placement.capacity()
                ? null
                : "guarantees and what must stay in memory would need " + size(needed) + " of a budget of "
                        + lessReserved(
                                host.placement.capacity(), ledgers.getFirst().reserved());
    }

    /** Says how the limits of a tier break the rule, or returns null if they keep it. */
    @Nullable
    String breach(List<TierLedger> ledgers) {
        return breach(ledgers, Account::committed);
    }

    /** Returns whether the limits of a tier would keep the rule if the KV caches gave all their memory back. */
    boolean holdWithoutSlabs(List<TierLedger> ledgers) {
        return breach(ledgers, Account::committedOutsideSlabs) == null;
    }

    private @Nullable String breach(List<TierLedger> ledgers, ToLongFunction<Account> committed) {
        for (TierLedger ledger : ledgers) {
            String overReserved = reservationBreach(ledger);
            if (overReserved != null) {
                return overReserved;
            }
            String overSequences = sequenceBreach(ledger);
            if (overSequences != null) {
                return overSequences;
            }
            long guaranteed = host.placement.unrecallable(ledger);
            if (guaranteed > ledger.capacity()) {
                return "arenas and guarantees of " + size(guaranteed) + " would exceed the " + ledger.tier()
                        + " budget of " + lessReserved(ledger.capacity(), ledger.reserved());
            }
        }
        return ledgers.isEmpty()
                ? scratchBreach()
                : ledgers.getFirst().tier() == Tier.HBM ? null : frameBreach(committed);
    }

    private @Nullable String sequenceBreach(TierLedger ledger) {
        long reserved = accounts.sum(account -> account.share(ledger).forSequences());
        for (Account account : accounts) {
            Account.Share share = account.share(ledger);
            if (share.forSequences() > share.maximum()) {
                return "open KV sequences reserve " + size(share.forSequences()) + ", which would exceed tenant "
                        + account.name + "'s HBM quota of " + lessReserved(share.maximum(), share.reserved());
            }
        }
        long needed = accounts.sum(account -> Math.max(
                account.share(ledger).forSequences(), account.share(ledger).guaranteed()));
        return reserved == 0 || needed <= ledger.capacity()
                ? null
                : "open KV sequences reserve " + size(reserved)
                        + (needed == reserved ? ", which" : ", and with guarantees " + size(needed))
                        + " would exceed the HBM budget of " + lessReserved(ledger.capacity(), ledger.reserved());
    }

    private @Nullable String reservationBreach(TierLedger ledger) {
        for (Account account : accounts) {
            Account.Share share = account.share(ledger);
            if (share.maximum() < 0) {
                return "reservations of " + size(share.reserved()) + " would exceed tenant " + account.name + "'s "
                        + ledger.tier() + " quota of " + size(share.statedMaximum());
            }
        }
        return ledger.reserved() <= ledger.budget()
                ? null
                : "reservations of " + size(ledger.reserved()) + " would exceed the " + ledger.tier() + " budget of "
                        + size(ledger.budget());
    }

    /** Returns whether the frames that are guaranteed or pinned for life fit in each of the host's tiers. */
    public boolean unrecallableFramesFit() {
        return host.placement.ledgers.stream()
                .allMatch(ledger -> host.placement.unrecallable(ledger) <= ledger.capacity());
    }
}

package io.tiermem.core;

import io.tiermem.api.Allocator;
import io.tiermem.api.Device;
import io.tiermem.api.KvCache;
import io.tiermem.api.Region;
import io.tiermem.api.Reservation;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.api.spi.Store;
import io.tiermem.core.allocator.TensorAllocator;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.budget.WriteBudget;
import io.tiermem.core.lease.Leases;
import io.tiermem.core.lease.OpenLeases;
import io.tiermem.core.lease.SideView;
import io.tiermem.core.lease.Timeouts;
import io.tiermem.core.lease.Zeroing;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.page.DeviceCopies;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.page.RegionTable;
import io.tiermem.core.page.Residency;
import io.tiermem.core.page.Scratch;
import io.tiermem.core.policy.Heat;
import io.tiermem.core.prefetch.Scheduler;
import io.tiermem.core.region.Borrowers;
import io.tiermem.core.region.Borrowers.Borrower;
import io.tiermem.core.region.DramReservation;
import io.tiermem.core.region.IdlePins;
import io.tiermem.core.region.LimitChanges;
import io.tiermem.core.region.Limits;
import io.tiermem.core.region.Regions;
import io.tiermem.core.stream.Streams;
import io.tiermem.core.sync.Failures;
import io.tiermem.core.sync.Monitor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Makes the parts of a runtime, gives each the others that it needs, and runs the step that follows every change.
 *
 * <p>A lease on resident pages takes no lock. Everything else happens under the one {@link Monitor}. I/O and remapping
 * run outside it, on the platform's threads, and come back to it when they end.
 */
public final class RuntimeCore {
    private final Platform platform;
    private final long timeoutNanos;
    private final Monitor monitor;
    private final WriteBudget writes;
    private final Accounts accounts;
    private final Residency residency;
    private final Scratch scratch;
    private final Pagers pagers;
    private final RegionTable table;
    private final Limits limits;
    private final Borrowers borrowers;
    private final IdlePins idlePins;
    private final Regions regions;
    private final LimitChanges changes;
    private final KvCaches kvCaches;
    private final SliceCaches sliceCaches;
    private final Zeroing zeroing;
    private final OpenLeases openLeases = new OpenLeases();

    /** By side. */
    private final List<Scheduler> schedulers = new ArrayList<>();

    private final List<Leases> sides = new ArrayList<>();

    /** By device. */
    private final List<Streams> streams = new ArrayList<>();

    private final Signal platformClosed;
    private volatile boolean closingPlatform;

    public static TieredMemory start(Platform platform, Options options) {
        var core = new RuntimeCore(platform, options);
        return new MemoryRuntime(core, core.accounts.root, core.changes);
    }

    @SuppressWarnings("NullAway") // The step first runs once the constructor has made all that it uses.
    private RuntimeCore(Platform platform, Options options) {
        this.platform = platform;
        timeoutNanos = options.timeoutNanos();
        long pageSize = platform.pageSize();
        platformClosed = platform.newSignal();
        monitor = new Monitor(platform, this::step);
        writes = new WriteBudget(options.writesPerDay() / pageSize, platform::nanoTime);
        accounts = new Accounts(monitor, ledgers(options), pageSize);
        residency = new Residency(monitor, platform.mappingLimit(), writes);
        scratch = new Scratch(platform.drives(), pageSize, options.nvme() / pageSize);
        pagers = new Pagers(platform, monitor, residency, scratch, accounts, timeoutNanos);
        table = new RegionTable(platform, monitor, accounts, pagers, residency, scratch);
        limits = new Limits(monitor, accounts, pagers.host(), table, scratch, writes, pageSize);
        borrowers = new Borrowers(platform, monitor, accounts, pagers.host().placement.ledgers);
        idlePins = new IdlePins(platform, monitor, pagers.host(), borrowers);
        regions = new Regions(platform, monitor, table, scratch, limits, borrowers, timeoutNanos);
        Runnable layOutPlans = () -> schedulers.forEach(Scheduler::share);
        changes = new LimitChanges(
                platform, monitor, accounts, pagers, scratch, limits, borrowers, layOutPlans, timeoutNanos);
        var timeouts = new Timeouts(platform, residency, table, limits);
        for (Pager pager : pagers.all()) {
            Scheduler host = schedulers.isEmpty() ? null : schedulers.getFirst();
            var scheduler = new Scheduler(platform, monitor, pager, residency, accounts, host);
            schedulers.add(scheduler);
            sides.add(new Leases(
                    platform,
                    monitor,
                    pagers,
                    pager,
                    scheduler,
                    limits,
                    borrowers,
                    timeouts,
                    openLeases,
                    timeoutNanos,
                    options.checkedLeases()));
            if (host != null) {
                var copies = new DeviceCopies(platform, monitor, pagers, table, pager.side);
                streams.add(new Streams(
                        platform, monitor, regions, limits, pager, sides.getLast(), copies, scheduler, host));
            }
        }
        zeroing = new Zeroing(platform, monitor, pagers, residency, sides.getFirst());
        kvCaches = new KvCaches(
                platform, monitor, accounts, pagers, schedulers, regions, limits, borrowers, writes, timeoutNanos);
        sliceCaches = new SliceCaches(platform, monitor, pagers, table, regions, limits, borrowers, timeoutNanos);
    }

    /** Makes the ledgers: DRAM, CXL if there is any, and one for each device. The host's tiers share one clock. */
    private List<TierLedger> ledgers(Options options) {
        List<TierLedger> ledgers = new ArrayList<>();
        var hostHeat = new Heat();
        addLedger(ledgers, platform.dram(), hostHeat, options.dram());
        FrameStore cxl = platform.cxl();
        if (cxl != null) {
            addLedger(ledgers, cxl, hostHeat, options.cxl());
        }
        for (DeviceStore gpu : platform.devices()) {
            addLedger(ledgers, gpu, new Heat(), options.hbm() < 0 ? gpu.defaultBudget() : options.hbm());
        }
        return List.copyOf(ledgers);
    }

    private void addLedger(List<TierLedger> ledgers, Store store, Heat heat, long bytes) {
        ledgers.add(
                new TierLedger(monitor, store, heat, ledgers.size(), Limits.frames(store, bytes, platform.pageSize())));
    }

    private void step() {
        pagers.watchPins(true);
        boolean watching = table.step() || residency.outOfMappings();
        for (Pager pager : pagers.all()) {
            Scheduler scheduler = schedulers.get(pager.side);
            scheduler.expire();
            watching |= pager.step(scheduler::prefetch);
        }
        pagers.watchPins(watching);
        idlePins.step();
        if (accounts.allGone()
                && !closingPlatform
                && accounts.ledgers.stream().allMatch(ledger -> ledger.freeing() == 0)) {
            closingPlatform = true;
            Monitor.afterUnlock(() -> Failures.forEach(List.of(platform::close, platformClosed::fire), Runnable::run));
        }
    }

    Leases host() {
        return sides.getFirst();
    }

    long pageSize() {
        return platform.pageSize();
    }

    Account openAccount(String name) {
        return monitor.get(() -> accounts.open(name));
    }

    /** Returns the devices as a tenant sees them. {@code reported} is the tenant whose counters they show, or null. */
    List<Device> devices(Account account, @Nullable Account reported) {
        List<Device> devices = new ArrayList<>();
        for (Leases side : sides.subList(1, sides.size())) {
            DeviceStore store = platform.devices().get(side.side - 1);
            Predicate<TierLedger> shown = ledger -> ledger.tier() != Tier.HBM || ledger.store.equals(store);
            devices.add(new DeviceView(
                    account,
                    side,
                    store,
                    () -> stats(reported, shown),
                    streams.get(side.side - 1),
                    sliceCaches,
                    new SideView(account, host())));
        }
        return List.copyOf(devices);
    }

    Stats stats(@Nullable Account tenant, Predicate<TierLedger> shown) {
        long freePages = freeScratchPages();
        List<TierLedger> ledgers = accounts.ledgers.stream().filter(shown).toList();
        return monitor.read(() -> {
            long onDrives = freePages + accounts.sum(account -> account.scratch.used());
            return new RuntimeStats(
                    platform, accounts, tenant, ledgers, table.pinned(tenant), Math.min(onDrives, scratch.budget()));
        });
    }

    /** The drives close with the platform, which may happen at any moment. */
    private long freeScratchPages() {
        try {
            return closingPlatform ? 0 : scratch.freePages();
        } catch (TierMemException e) {
            if (closingPlatform) {
                return 0;
            }
            throw e;
        }
    }

    Region map(Account account, Path file) {
        return new WholeRegion(regions.map(account, file), regions);
    }

    Region allocate(Account account, String name, long byteSize) {
        return new WholeRegion(regions.allocate(account, name, byteSize, Tier.DRAM, false), regions);
    }

    Reservation reserve(Account account, long bytes) {
        monitor.run(() -> accounts.requireOpen(account));
        var reservation = new DramReservation(monitor, changes, account, accounts.ledgers.getFirst(), pageSize());
        reservation.resize(bytes);
        return reservation;
    }

    Allocator allocator(Account account, String name) {
        var chunks = new OwnedChunks(
                platform, monitor, account, residency, regions, limits, borrowers, host(), zeroing, pagers);
        var allocator = new TensorAllocator(chunks, name, () -> borrowers.remove(chunks));
        BooleanSupplier trim = () -> {
            allocator.trim();
            return true;
        };
        borrowers.add(chunks, new Borrower(account, Borrowers.Kind.ALLOCATOR, trim, allocator::abandon));
        return allocator;
    }

    KvCache.Builder kvCache(Account account, Owner side, int blockTokens, long blockBytes) {
        return kvCaches.builder(account, side, blockTokens, blockBytes);
    }

    SliceCache sliceCache(Account account, SideView side) {
        return sliceCaches.open(account, side);
    }

    /** Closes a tenant and all that it owns. The platform closes after the last tenant's last region. */
    void close(Account account) {
        try {
            borrowers.closeAll(account);
        } finally {
            boolean wasOpen = monitor.get(() -> {
                boolean open = !account.closed();
                accounts.close(account);
                schedulers.reversed().forEach(scheduler -> scheduler.removeAll(account));
                return open;
            });
            try {
                regions.closeAll(account);
            } finally {
                if (wasOpen) {
                    reportLeaks(account);
                }
            }
        }
        if (account.equals(accounts.root) && monitor.get(table::isEmpty)) {
            Monitor.await(platformClosed, timeoutNanos);
        }
    }

    private void reportLeaks(Account account) {
        openLeases.report(
                account,
                account.equals(accounts.root) ? "The runtime" : "Tenant " + account.name,
                monitor.read(() -> table.ownedBy(account)).stream()
                        .map(region -> region.name)
                        .toList());
    }

    private static final class WholeRegion extends PageRange implements Region {
        private final Regions regions;

        WholeRegion(RegionState region, Regions regions) {
            super(region, 0, region.space.byteSize(), Access.READ);
            this.regions = regions;
        }

        @Override
        public void close() {
            regions.close(region, true);
        }
    }
}

package io.tiermem.core;

import io.tiermem.api.Device;
import io.tiermem.api.KvCache;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.WriteBudget;
import io.tiermem.core.kv.CacheOwner;
import io.tiermem.core.kv.KvBuilder;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.prefetch.Scheduler;
import io.tiermem.core.region.Borrowers;
import io.tiermem.core.region.HbmRoom;
import io.tiermem.core.region.Limits;
import io.tiermem.core.region.Regions;
import io.tiermem.core.sync.Monitor;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Connects KV caches to the runtime. Call it without the lock. */
final class KvCaches {
    private final Platform platform;
    private final Monitor monitor;
    private final Accounts accounts;
    private final Pagers pagers;
    private final List<Scheduler> schedulers;
    private final Regions regions;
    private final Limits limits;
    private final Borrowers borrowers;
    private final WriteBudget writes;
    private final long timeoutNanos;

    /**
     * The write budget is charged in whole pages. These are the bytes that were charged and are not yet written. The
     * lock guards it.
     */
    private long credit;

    KvCaches(
            Platform platform,
            Monitor monitor,
            Accounts accounts,
            Pagers pagers,
            List<Scheduler> schedulers,
            Regions regions,
            Limits limits,
            Borrowers borrowers,
            WriteBudget writes,
            long timeoutNanos) {
        this.platform = platform;
        this.monitor = monitor;
        this.accounts = accounts;
        this.pagers = pagers;
        this.schedulers = schedulers;
        this.regions = regions;
        this.limits = limits;
        this.borrowers = borrowers;
        this.writes = writes;
        this.timeoutNanos = timeoutNanos;
    }

    KvCache.Builder builder(Account account, Owner owner, int blockTokens, long blockBytes) {
        monitor.run(() -> accounts.requireOpen(account));
        return new KvBuilder(
                platform,
                owner.forTransfers(),
                timeoutNanos,
                new TenantOwner(account, owner.devices()),
                blockTokens,
                blockBytes);
    }

    private final class TenantOwner implements CacheOwner {
        private final Account account;
        private final List<Device> devices;

        TenantOwner(Account account, List<Device> devices) {
            this.account = account;
            this.devices = devices;
        }

        @Override
        public HbmRoom roomOn(Device device) {
            int side = devices.indexOf(device) + 1;
            if (side == 0) {
                throw new IllegalArgumentException("GPU " + device.ordinal() + " was given by another runtime or"
                        + " tenant; take it from the devices() of the one that made the KV cache");
            }
            return new HbmRoom(
                    monitor, accounts, limits, pagers.all().get(side), account, schedulers.get(side)::largestStep);
        }

        @Override
        public long memoryLimit() {
            return limits.memoryLimit(account);
        }

        @Override
        public @Nullable PageRange borrow(long byteSize) {
            try {
                var slab = new PageRange(regions.allocateSlab(account, byteSize), 0, byteSize, Access.READ);
                monitor.run(() -> account.noteSlab(slab.endPage));
                return slab;
            } catch (TierMemException | IllegalStateException _) {
                return null;
            }
        }

        @Override
        public void giveBack(PageRange slab) {
            regions.close(slab.region, true);
            monitor.run(() -> account.noteSlab(-slab.endPage));
        }

        @Override
        public boolean mayWrite() {
            return monitor.read(() -> credit > 0 || writes.hasRoom());
        }

        @Override
        public void spendWrite(long bytes) {
            var _ = monitor.read(() -> {
                long pages = Math.max(0, Math.ceilDiv(bytes - credit, platform.pageSize()));
                writes.spend((int) pages);
                credit += pages * platform.pageSize() - bytes;
                return credit;
            });
        }

        @Override
        public void countTransfer(long bytes, boolean write) {
            monitor.run(() ->
                    account.traffic.countTransfer(write ? Tier.DRAM : Tier.NVME, write ? Tier.NVME : Tier.DRAM, bytes));
        }

        @Override
        public void countGrowth(long bytes) {
            monitor.run(() -> accounts.countFiles(account, bytes));
        }

        @Override
        public void opened(KvCache cache, BooleanSupplier shrink) {
            borrowers.add(cache, new Borrowers.Borrower(account, Borrowers.Kind.KV_CACHE, shrink, cache::close));
        }

        @Override
        public void closed(KvCache cache) {
            borrowers.remove(cache);
        }
    }
}

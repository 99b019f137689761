package io.tiermem.core;

import io.tiermem.api.SliceCache;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.lease.SideView;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.page.RegionTable;
import io.tiermem.core.page.SpareFrames;
import io.tiermem.core.region.Borrowers;
import io.tiermem.core.region.Limits;
import io.tiermem.core.region.Regions;
import io.tiermem.core.slice.CachedSlices;
import io.tiermem.core.slice.SliceOwner;
import io.tiermem.core.sync.Monitor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;

/** Connects slice caches to the runtime. Call it without the lock. */
final class SliceCaches {
    private final Platform platform;
    private final Monitor monitor;
    private final Pagers pagers;
    private final RegionTable table;
    private final Regions regions;
    private final Limits limits;
    private final Borrowers borrowers;
    private final SpareFrames spare;
    private final long timeoutNanos;

    SliceCaches(
            Platform platform,
            Monitor monitor,
            Pagers pagers,
            RegionTable table,
            Regions regions,
            Limits limits,
            Borrowers borrowers,
            long timeoutNanos) {
        this.platform = platform;
        this.monitor = monitor;
        this.pagers = pagers;
        this.table = table;
        this.regions = regions;
        this.limits = limits;
        this.borrowers = borrowers;
        this.timeoutNanos = timeoutNanos;
        spare = new SpareFrames(pagers.host().placement, platform.pageSize());
    }

    SliceCache open(Account account, SideView side) {
        var cache = new CachedSlices(platform, side, timeoutNanos, new TenantOwner(account));
        borrowers.add(cache, new Borrowers.Borrower(account, Borrowers.Kind.SLICE_CACHE, () -> false, cache::close));
        return cache;
    }

    private final class TenantOwner implements SliceOwner {
        private final Account account;

        TenantOwner(Account account) {
            this.account = account;
        }

        @Override
        public PageRange newSlab(long byteSize, LongConsumer onDiscard) {
            return new PageRange(regions.allocateDiscardable(account, byteSize, onDiscard), 0, byteSize, Access.READ);
        }

        @Override
        public void closeSlab(PageRange slab) {
            regions.close(slab.region, true);
        }

        @Override
        public long requirePages(long pages) {
            // A reservation can leave too little beside the KV slabs, which may be busy for a moment.
            BooleanSupplier crowdedOut =
                    () -> pagers.host().placement.ledgers.getFirst().reserved() > 0
                            && limits.onlySlabsInTheWay(account, pages);
            if (monitor.read(crowdedOut::getAsBoolean)) {
                var _ = borrowers.reclaimSlabs(
                        account,
                        () -> !crowdedOut.getAsBoolean(),
                        platform.newSignal(),
                        platform.nanoTime() + timeoutNanos);
            }
            return borrowers.makingRoom(
                    account,
                    () -> monitor.read(() -> {
                        limits.requireUncommitted(account, pages, "these slices");
                        return limits.uncommittedPages(account);
                    }));
        }

        @Override
        public long sparePages() {
            return monitor.read(() -> spare.count(account));
        }

        @Override
        public void offer(PageRange pages) {
            monitor.run(() -> spare.offer(pages));
        }

        @Override
        public long read(RegionState file, long offset, PageRange target) {
            monitor.run(() -> {
                target.region.requireUsable();
                table.beginRead(file);
            });
            long[] bytes = {0};
            try {
                MemorySegment memory = target.region.space.view(target.offset, target.byteSize(), Arena.global());
                bytes[0] = ((FileSpace) file.space).readAt(offset, memory);
                return bytes[0];
            } catch (TierMemException e) {
                if (e.reason() == Reason.FILE_CHANGED) {
                    monitor.run(() -> pagers.fail(file, e));
                }
                throw e;
            } finally {
                monitor.run(() -> endRead(file, target, bytes[0]));
            }
        }

        private void endRead(RegionState file, PageRange target, long bytes) {
            table.endRead(file);
            account.traffic.countTransfer(Tier.NVME, target.hostStore().tier(), bytes);
            if (spare.noteRead(bytes)) {
                Monitor.afterUnlock(() -> platform.after(0, () -> borrowers.shrinkKvCache(account)));
            }
        }

        @Override
        public void countStall(long nanos) {
            account.traffic.countStall(nanos);
        }

        @Override
        public void closed(SliceCache cache) {
            borrowers.remove(cache);
        }
    }
}

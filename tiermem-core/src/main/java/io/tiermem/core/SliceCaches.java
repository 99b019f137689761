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
import io.tiermem.core.page.DeviceCopies;
import io.tiermem.core.page.DeviceCopies.Copy;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pager;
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
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.Urgency;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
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

    /** By side. */
    private final List<SpareFrames> spares;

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
        spares = pagers.all().stream()
                .map(pager -> new SpareFrames(pager.placement, platform.pageSize()))
                .toList();
    }

    SliceCache open(Account account, SideView side) {
        return register(account, onHost(account, side));
    }

    /** Opens a cache on a device, over one of its own on the host. */
    SliceCache open(Account account, SideView device, DeviceCopies copies, SideView host) {
        var owner = new DeviceOwner(account, copies);
        return register(account, new CachedSlices(platform, device, timeoutNanos, owner, onHost(account, host)));
    }

    private CachedSlices onHost(Account account, SideView host) {
        return new CachedSlices(platform, host, timeoutNanos, new HostOwner(account), null);
    }

    private SliceCache register(Account account, SliceCache cache) {
        borrowers.add(cache, new Borrowers.Borrower(account, Borrowers.Kind.SLICE_CACHE, () -> false, cache::close));
        return cache;
    }

    private void noteReadOnHost(Account account, long bytes) {
        if (spares.get(Page.HOST).noteRead(bytes)) {
            Monitor.afterUnlock(() -> platform.after(0, () -> borrowers.shrinkKvCache(account)));
        }
    }

    private abstract class TenantOwner implements SliceOwner {
        final Account account;
        final SpareFrames spare;
        private final int side;

        TenantOwner(Account account, int side) {
            this.account = account;
            this.side = side;
            spare = spares.get(side);
        }

        @Override
        public PageRange newSlab(long byteSize, LongConsumer onDiscard) {
            return new PageRange(
                    regions.allocateDiscardable(account, "a slice cache", byteSize, onDiscard),
                    0,
                    byteSize,
                    Access.READ);
        }

        @Override
        public void closeSlab(PageRange slab) {
            regions.close(slab.region, true);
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
        public int side() {
            return side;
        }

        @Override
        public boolean pagedIn(PageRange range) {
            return monitor.read(() -> DeviceCopies.onHost(range));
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

    private final class HostOwner extends TenantOwner {
        HostOwner(Account account) {
            super(account, Page.HOST);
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
        public Transfer<Long> transfer(List<Copy> copies, Urgency urgency, Transfer.Ending<Long> ending) {
            PageRange source = copies.getFirst().source();
            PageRange target = copies.getFirst().target();
            var file = (FileSpace) source.region.space;
            long bytes =
                    copies.stream().mapToLong(copy -> copy.target().byteSize()).sum();
            return new Transfer<>(
                    job -> platform.submit(file, target.hostStore(), bytes, urgency == Urgency.DEMAND, job),
                    () -> CompletableFuture.completedFuture(read(source.region, copies)),
                    ending);
        }

        private long read(RegionState file, List<Copy> copies) {
            monitor.run(() -> {
                copies.forEach(copy -> copy.target().region.requireUsable());
                table.beginRead(file);
            });
            long[] bytes = new long[copies.size()];
            try {
                long[] offsets = new long[copies.size()];
                List<MemorySegment> memory = new ArrayList<>();
                for (int i = 0; i < offsets.length; i++) {
                    PageRange target = copies.get(i).target();
                    offsets[i] = copies.get(i).source().offset;
                    memory.add(target.region.space.view(target.offset, target.byteSize(), Arena.global()));
                }
                System.arraycopy(((FileSpace) file.space).readAll(offsets, memory), 0, bytes, 0, bytes.length);
                return Arrays.stream(bytes).sum();
            } catch (TierMemException e) {
                if (e.reason() == Reason.FILE_CHANGED) {
                    monitor.run(() -> pagers.fail(file, e));
                }
                throw e;
            } finally {
                monitor.run(() -> endRead(file, copies, bytes));
            }
        }

        private void endRead(RegionState file, List<Copy> copies, long[] bytes) {
            table.endRead(file);
            for (int i = 0; i < bytes.length; i++) {
                Tier to = copies.get(i).target().hostStore().tier();
                account.traffic.countTransfer(Tier.NVME, to, bytes[i]);
                noteReadOnHost(account, bytes[i]);
            }
        }
    }

    private final class DeviceOwner extends TenantOwner {
        private final DeviceCopies copier;
        private final Pager pager;

        DeviceOwner(Account account, DeviceCopies copier) {
            super(account, copier.side);
            this.copier = copier;
            pager = pagers.all().get(copier.side);
        }

        @Override
        public long requirePages(long pages) {
            return monitor.read(() -> {
                limits.requireLeasable(pager, account, List.of(), pages, "these slices");
                return account.limit(pager.placement.ledgers);
            });
        }

        @Override
        public Transfer<Long> transfer(List<Copy> copies, Urgency urgency, Transfer.Ending<Long> ending) {
            return new Transfer<>(
                    Runnable::run, () -> start(copies.stream().map(this::clip).toList(), urgency), ending);
        }

        private Copy clip(Copy copy) {
            PageRange source = copy.source();
            long size = Math.min(source.byteSize(), source.region.space.byteSize() - source.offset);
            return new Copy(
                    (PageRange) source.slice(0, size), (PageRange) copy.target().slice(0, size));
        }

        private CompletableFuture<Long> start(List<Copy> copies, Urgency urgency) {
            long bytes =
                    copies.stream().mapToLong(copy -> copy.source().byteSize()).sum();
            var moved = new CompletableFuture<Long>();
            monitor.run(() -> copier.start(copies, urgency, failure -> {
                var _ = spare.noteRead(failure == null ? bytes : 0);
                // A read that passed the host by counts there too, or its cache would never take over idle pages.
                if (failure == null && !DeviceCopies.onHost(copies.getFirst().source())) {
                    noteReadOnHost(account, bytes);
                }
                Monitor.afterUnlock(() -> {
                    var _ = failure == null ? moved.complete(bytes) : moved.completeExceptionally(failure);
                });
            }));
            return moved;
        }
    }
}

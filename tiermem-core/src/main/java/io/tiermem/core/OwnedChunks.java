package io.tiermem.core;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.allocator.Chunks;
import io.tiermem.core.lease.Leases;
import io.tiermem.core.lease.Zeroing;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.page.Residency;
import io.tiermem.core.page.SharedPages;
import io.tiermem.core.region.Borrowers;
import io.tiermem.core.region.Limits;
import io.tiermem.core.region.Regions;
import io.tiermem.core.sync.Monitor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;

/** Gives an allocator regions of one tenant. */
final class OwnedChunks implements Chunks {
    private final Platform platform;
    private final Monitor monitor;
    private final Account account;
    private final Residency residency;
    private final Regions regions;
    private final Limits limits;
    private final Borrowers borrowers;
    private final Leases host;
    private final Zeroing zeroing;
    private final Pagers pagers;
    private final SharedPages pages;

    OwnedChunks(
            Platform platform,
            Monitor monitor,
            Account account,
            Residency residency,
            Regions regions,
            Limits limits,
            Borrowers borrowers,
            Leases host,
            Zeroing zeroing,
            Pagers pagers) {
        this.platform = platform;
        this.monitor = monitor;
        this.account = account;
        this.residency = residency;
        this.regions = regions;
        this.limits = limits;
        this.borrowers = borrowers;
        this.host = host;
        this.zeroing = zeroing;
        this.pagers = pagers;
        pages = new SharedPages(platform, monitor, residency, pagers);
    }

    @Override
    public long pageSize() {
        return platform.pageSize();
    }

    @Override
    public SharedPages pages() {
        return pages;
    }

    @Override
    public void requirePreferable(Tier tier) {
        if (tier == Tier.CXL) {
            var _ = limits.ledgers(tier);
        } else if (tier != Tier.DRAM) {
            throw new TierMemException(Reason.BAD_INPUT, "Host memory cannot prefer " + tier + "; choose DRAM or CXL");
        }
    }

    @Override
    public PageRange allocate(String name, long byteSize, Tier preferred) {
        return new PageRange(regions.allocate(account, name, byteSize, preferred, false), 0, byteSize, Access.READ);
    }

    @Override
    public PageRange allocatePinned(String name, long byteSize, Tier preferred) {
        RegionState region = regions.allocate(account, name, byteSize, preferred, true);
        var whole = new PageRange(region, 0, byteSize, Access.WRITE);
        try {
            host.pin(account, List.of(whole), host.timeoutNanos);
        } catch (RuntimeException e) {
            regions.close(region, true);
            throw e;
        }
        return whole;
    }

    @Override
    public void park(PageRange whole) {
        monitor.run(() -> residency.park(whole));
    }

    @Override
    public boolean unpark(PageRange whole) {
        RegionState region = whole.region;
        boolean pinned = false;
        try {
            if (borrowers.makingRoom(account, () -> monitor.get(() -> claimAgain(region)))) {
                host.pin(account, List.of(whole), host.timeoutNanos);
                monitor.run(() -> residency.noteLifelongPin(region));
                pinned = true;
            }
            return pinned;
        } finally {
            if (!pinned) {
                regions.close(region, true);
            }
        }
    }

    private boolean claimAgain(RegionState region) {
        if (!residency.canUnpark(region)) {
            return false;
        }
        limits.claim(account, region.pageCount(), false);
        residency.unpark(region);
        return limits.unrecallableFramesFit();
    }

    @Override
    public void submit(Runnable job) {
        platform.submit(null, null, false, job);
    }

    @Override
    public void zero(PageRange range) {
        zeroing.zero(range);
    }

    @Override
    public void use(PageRange range, long mostNanos, Consumer<MemorySegment> work) {
        List<PageRange> ranges = List.of(range);
        host.pin(account, ranges, Math.min(mostNanos, host.timeoutNanos));
        try {
            work.accept(range.view(Arena.global()));
        } finally {
            pagers.unpin(Page.HOST, ranges);
        }
    }

    @Override
    public void free(PageRange whole, boolean wait) {
        monitor.run(() -> residency.releaseLifelongPin(whole));
        regions.close(whole.region, wait);
    }
}

package io.tiermem.core.region;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.api.spi.Space;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.RegionState;
import io.tiermem.core.page.RegionState.Traits;
import io.tiermem.core.page.RegionTable;
import io.tiermem.core.page.Scratch;
import io.tiermem.core.sync.Failures;
import io.tiermem.core.sync.Monitor;
import java.nio.file.Path;
import java.util.function.LongConsumer;
import java.util.function.Supplier;

/** Makes and closes regions. Call it without the lock. */
public final class Regions {
    private final Platform platform;
    private final Monitor monitor;
    private final RegionTable table;
    private final Scratch scratch;
    private final Limits limits;
    private final Borrowers borrowers;
    private final long timeoutNanos;

    public Regions(
            Platform platform,
            Monitor monitor,
            RegionTable table,
            Scratch scratch,
            Limits limits,
            Borrowers borrowers,
            long timeoutNanos) {
        this.platform = platform;
        this.monitor = monitor;
        this.table = table;
        this.scratch = scratch;
        this.limits = limits;
        this.borrowers = borrowers;
        this.timeoutNanos = timeoutNanos;
    }

    public RegionState map(Account account, Path file) {
        return add(account, file.toString(), platform.map(file), () -> Traits.FILE);
    }

    /** Makes a writable region. One that will be pinned for life needs no scratch. */
    public RegionState allocate(Account account, String name, long byteSize, Tier preferred, boolean lifelong) {
        boolean inScratch = scratch.present() && !lifelong;
        boolean framesHelp = !inScratch && byteSize <= limits.memoryLimit(account);
        return borrowers.makingRoom(
                framesHelp ? account : null,
                () -> tryAllocate(account, name, byteSize, preferred, lifelong, inScratch));
    }

    /**
     * Makes a region for a KV cache. It has no home on scratch, and no other cache or allocator has to shrink for it.
     */
    public RegionState allocateSlab(Account account, long byteSize) {
        return tryAllocate(account, "a KV cache", byteSize, Tier.DRAM, false, false);
    }

    /** Makes a region for a slice cache or a stream. It claims nothing, since its pages can always be dropped. */
    public RegionState allocateDiscardable(Account account, String name, long byteSize, LongConsumer onDiscard) {
        return add(account, name, platform.reserve(byteSize), () -> new Traits(Tier.DRAM, false, null, onDiscard));
    }

    private RegionState tryAllocate(
            Account account, String name, long byteSize, Tier preferred, boolean lifelong, boolean inScratch) {
        if (byteSize < 0 || byteSize > 1L << 60) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "Cannot allocate " + byteSize + " bytes; check the size for overflow");
        }
        long pages = Math.ceilDiv(byteSize, platform.pageSize());
        monitor.run(() -> limits.claim(account, pages, inScratch));
        try {
            return add(
                    account,
                    name,
                    platform.reserve(byteSize),
                    () -> new Traits(preferred, lifelong, inScratch ? scratch.reserve(pages) : null, null));
        } catch (RuntimeException | Error e) {
            monitor.run(() -> account.claim(-pages, inScratch));
            throw e;
        }
    }

    /**
     * Reserves a region's home and enters it in the table. If either fails, it gives back the home and the addresses.
     */
    private RegionState add(Account account, String name, Space space, Supplier<Traits> reserveHome) {
        Traits traits = null;
        try {
            traits = reserveHome.get();
            return table.add(account, name, space, traits);
        } catch (RuntimeException | Error e) {
            space.close();
            if (traits != null && traits.stripes() != null) {
                scratch.release(traits.stripes());
            }
            throw e;
        }
    }

    /** Closes a region. If it waits, then its memory is back on return, unless a lease holds it. */
    public void close(RegionState region, boolean wait) {
        Signal done = platform.newSignal();
        synchronized (region) {
            if (region.closed()) {
                return;
            }
            if (region.arena != null) {
                region.arena.close(); // This throws, changing nothing, while a native call holds one of its segments.
            }
            monitor.run(() -> table.close(region, done));
        }
        if (wait) {
            Monitor.await(done, timeoutNanos); // After an interrupt, the last transfer finishes the job.
        }
    }

    /** Closes the regions of a tenant that has closed. */
    public void closeAll(Account account) {
        Failures.forEach(monitor.read(() -> table.ownedBy(account)), region -> close(region, true));
    }
}

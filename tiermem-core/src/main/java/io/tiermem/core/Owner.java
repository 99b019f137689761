package io.tiermem.core;

import io.tiermem.api.Allocator;
import io.tiermem.api.Device;
import io.tiermem.api.KvCache;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.Reservation;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Stats;
import io.tiermem.api.TieredMemory;
import io.tiermem.core.lease.SideView;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.PageRange;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** What the runtime and its tenants have in common: they make regions and caches, and are the host's side. */
abstract class Owner extends SideView implements TieredMemory {
    private final RuntimeCore core;
    private final Account account;

    /** The tenant whose counters it reports, or null for all. */
    private final @Nullable Account reported;

    private final List<Device> devices;
    private final AtomicLong allocations = new AtomicLong();

    Owner(RuntimeCore core, Account account, @Nullable Account reported) {
        super(account, core.host());
        this.core = core;
        this.account = account;
        this.reported = reported;
        devices = core.devices(account, reported);
    }

    @Override
    public final Stats stats() {
        return core.stats(reported, _ -> true);
    }

    @Override
    public final List<Device> devices() {
        return devices;
    }

    @Override
    public final Region map(Path file) {
        return core.map(account, file);
    }

    @Override
    public final Region allocate(long byteSize) {
        return core.allocate(account, "region " + allocations.incrementAndGet(), byteSize);
    }

    @Override
    public final Reservation reserve(long bytes) {
        return core.reserve(account, bytes);
    }

    @Override
    public final Allocator allocator(String name) {
        return core.allocator(account, name);
    }

    @Override
    public final KvCache.Builder kvCache(int blockTokens, long blockBytes) {
        return core.kvCache(account, this, blockTokens, blockBytes);
    }

    @Override
    public final SliceCache sliceCache() {
        return core.sliceCache(account, this);
    }

    @Override
    public final long footprint(List<? extends Range> ranges) {
        return PageRange.countPages(own(ranges)) * core.pageSize();
    }

    @Override
    public void close() {
        core.close(account);
    }
}

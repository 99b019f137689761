package io.tiermem.core;

import io.tiermem.api.Allocator;
import io.tiermem.api.Device;
import io.tiermem.api.KvCache;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.core.budget.FramePool;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Slice;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** What the runtime and its tenants have in common: they make regions, and are the host's side. */
abstract class Owner extends SideView implements TieredMemory {
    private final List<Device> devices;
    private final AtomicLong regions = new AtomicLong();

    Owner(Engine engine, Account account) {
        super(engine, account, engine.host);
        devices = engine.sides.stream().skip(1).<Device>map(Gpu::new).toList();
    }

    /** Returns the tenant whose counters it reports, or null for all. */
    abstract @Nullable Account reported();

    @Override
    public final Stats stats() {
        return engine.monitor.get(() -> new Snapshot(engine, reported(), engine.pools));
    }

    @Override
    public final List<Device> devices() {
        return devices;
    }

    @Override
    public final Region map(Path file) {
        return new WholeRegion(engine.regions.map(account, file));
    }

    @Override
    public final Region allocate(long byteSize) {
        String name = "region " + regions.incrementAndGet();
        return new WholeRegion(engine.regions.allocate(account, name, byteSize, Tier.DRAM, false));
    }

    @Override
    public final Allocator allocator(String name) {
        return engine.allocators.open(this, name);
    }

    @Override
    public final KvCache.Builder kvCache(int blockTokens, long blockBytes) {
        return engine.caches.builder(this, blockTokens, blockBytes);
    }

    @Override
    public final SliceCache sliceCache() {
        return engine.sliceCaches.open(this);
    }

    @Override
    public final long footprint(List<? extends Range> ranges) {
        return Slice.countPages(slices(ranges)) * engine.platform.pageSize();
    }

    /** Closes the caches and the allocators, and then the rest. */
    final void closeOwned() {
        try {
            engine.sliceCaches.close(account);
            engine.caches.close(account);
            engine.allocators.abandon(account);
        } finally {
            engine.regions.close(account);
        }
    }

    private final class Gpu extends SideView implements Device {
        private final DeviceStore store;

        Gpu(SideEngine side) {
            super(Owner.this.engine, Owner.this.account, side);
            store = (DeviceStore) side.placement.pools.getFirst().store;
        }

        @Override
        public int ordinal() {
            return store.ordinal();
        }

        @Override
        public String name() {
            return store.name();
        }

        @Override
        public Stats stats() {
            List<FramePool> pools = engine.pools.stream()
                    .filter(pool -> pool.tier() != Tier.HBM || pool.store.equals(store))
                    .toList();
            return engine.monitor.get(() -> new Snapshot(engine, reported(), pools));
        }
    }

    private final class WholeRegion extends Slice implements Region {
        WholeRegion(Area area) {
            super(area, 0, area.space.byteSize(), Access.READ);
        }

        @Override
        public void close() {
            engine.regions.close(area, true);
        }
    }
}

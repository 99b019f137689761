package io.tiermem.core;

import io.tiermem.api.Device;
import io.tiermem.api.Plan;
import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Stats;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.core.lease.Leases;
import io.tiermem.core.lease.SideView;
import io.tiermem.core.page.Account;
import io.tiermem.core.stream.Streams;
import java.util.List;
import java.util.function.Supplier;

/** One GPU as one tenant sees it. */
final class DeviceView extends SideView implements Device {
    private final DeviceStore store;
    private final Supplier<Stats> stats;
    private final Account account;
    private final Streams streams;
    private final SliceCaches sliceCaches;
    private final SideView host;

    DeviceView(
            Account account,
            Leases leases,
            DeviceStore store,
            Supplier<Stats> stats,
            Streams streams,
            SliceCaches sliceCaches,
            SideView host) {
        super(account, leases);
        this.store = store;
        this.stats = stats;
        this.account = account;
        this.streams = streams;
        this.sliceCaches = sliceCaches;
        this.host = host;
    }

    @Override
    public Plan stream(List<? extends List<? extends Range>> steps) {
        return streams.open(account, steps.stream().map(this::own).toList());
    }

    @Override
    public SliceCache sliceCache() {
        return sliceCaches.open(account, this, streams.copies(), host);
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
        return stats.get();
    }
}

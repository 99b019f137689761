package io.tiermem.core;

import io.tiermem.api.Device;
import io.tiermem.api.Stats;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.core.lease.Leases;
import io.tiermem.core.lease.SideView;
import io.tiermem.core.page.Account;
import java.util.function.Supplier;

/** One GPU as one tenant sees it. */
final class DeviceView extends SideView implements Device {
    private final DeviceStore store;
    private final Supplier<Stats> stats;

    DeviceView(Account account, Leases leases, DeviceStore store, Supplier<Stats> stats) {
        super(account, leases);
        this.store = store;
        this.stats = stats;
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

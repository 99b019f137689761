package io.tiermem.core;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Store;
import io.tiermem.core.budget.FramePool;
import io.tiermem.core.budget.Quota;
import io.tiermem.core.page.Account;
import io.tiermem.core.policy.Heat;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Budgets and quotas: what they allow, and how they change.
 *
 * <p>Some pages can never be taken back: those in scratch, and those whose only home is a frame. For both, the same rule
 * is checked whenever anything changes: the larger of each tenant's holding and its guarantee, summed, fits the budget.
 */
final class Limits {
    private final Engine engine;
    /** Changes take turns, so that one which is undone undoes no other. */
    private final Object changing = new Object();

    Limits(Engine engine) {
        this.engine = engine;
    }

    /** Makes the pools: DRAM, CXL if there is any, and one for each device. */
    static List<FramePool> pools(Platform platform, Options options) {
        List<FramePool> pools = new ArrayList<>();
        var hostHeat = new Heat();
        add(pools, platform.dram(), hostHeat, options.dram(), platform.pageSize());
        FrameStore cxl = platform.cxl();
        if (cxl != null) {
            add(pools, cxl, hostHeat, options.cxl(), platform.pageSize());
        }
        for (DeviceStore gpu : platform.devices()) {
            add(pools, gpu, new Heat(), options.hbm() < 0 ? gpu.defaultBudget() : options.hbm(), platform.pageSize());
        }
        return List.copyOf(pools);
    }

    private static void add(List<FramePool> pools, Store store, Heat heat, long bytes, long pageSize) {
        int spare = store.tier() == Tier.CXL ? 1 : 0;
        pools.add(new FramePool(store, heat, pools.size(), frames(store, spare, bytes, pageSize), spare));
    }

    private static int frames(Store store, int spare, long bytes, long pageSize) {
        if (bytes / pageSize <= spare) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "A " + store.tier() + " budget of " + Sizes.format(bytes) + " holds no page; the minimum is "
                            + Sizes.format((spare + 1) * pageSize) + ", and a size needs its unit, as in 8GiB");
        }
        if (bytes / pageSize > store.capacity()) {
            LoggerFactory.getLogger("io.tiermem")
                    .warn(
                            "The {} budget of {} is cut to the {} that this process may use; set a lower one",
                            store.tier(),
                            Sizes.format(bytes),
                            Sizes.format(store.capacity() * pageSize));
        }
        return (int) Math.min(store.capacity(), bytes / pageSize);
    }

    /** Returns the pools of a tier, of which scratch has none. Throws if the runtime has no such tier. */
    List<FramePool> pools(Tier tier) {
        List<FramePool> pools =
                engine.pools.stream().filter(pool -> pool.tier() == tier).toList();
        if (pools.isEmpty() && !(tier == Tier.NVME && engine.scratch.present())) {
            throw new TierMemException(
                    Reason.UNAVAILABLE, "This runtime has no " + tier + " tier to use; add one in the builder");
        }
        return pools;
    }

    private List<FramePool> hostPools() {
        return engine.host.placement.pools;
    }

    /** Names what bounds a tenant's resident pages on a side. */
    String describe(SideEngine side, Account account) {
        long limit = account.limit(side.placement.pools);
        return limit < side.placement.capacity()
                ? "tenant " + account.name + "'s " + side.tiers() + " quota of " + engine.size(limit)
                : "the " + side.tiers() + " budget of " + engine.size(limit);
    }

    /** Fails if this many pages could never be resident together. */
    void requireFits(SideEngine side, Account account, long pages, String what) {
        if (pages > account.limit(side.placement.pools)) {
            throw tooSmall(side, account, pages, what);
        }
    }

    TierMemException tooSmall(SideEngine side, Account account, long pages, String what) {
        long bytes = pages * engine.platform.pageSize();
        String exact = bytes % (1 << 20) == 0 ? (bytes >> 20) + " MiB" : bytes + " bytes";
        return noCapacity(
                "T" + describe(side, account).substring(1) + " is too small for " + what + "; the minimum is " + exact);
    }

    long committed() {
        return sum(account -> account.committed);
    }

    private long sum(ToLongFunction<Account> each) {
        return engine.accounts.stream().mapToLong(each).sum();
    }

    /** Books the home of a new region, in scratch or in frames, or throws. A negative count gives it back. */
    void claim(Account account, long pages, boolean inScratch) {
        account.scratch.used += inScratch ? pages : 0;
        account.committed += inScratch ? 0 : pages;
        String breach = pages <= 0 ? null : inScratch ? scratchBreach() : frameBreach();
        if (breach != null) {
            claim(account, -pages, inScratch);
            String remedy = inScratch || engine.scratch.present() ? "" : ", or add a scratch folder";
            throw noCapacity("Cannot allocate " + engine.size(pages) + ": " + breach + "; free memory, raise that limit"
                    + remedy);
        }
        account.scratch.add(0);
    }

    private @Nullable String scratchBreach() {
        for (Account account : engine.accounts) {
            if (account.scratch.used > account.scratch.maximum) {
                return engine.size(account.scratch.used) + " of scratch would exceed tenant " + account.name
                        + "'s NVMe quota of " + engine.size(account.scratch.maximum);
            }
        }
        long needed = sum(account -> Math.max(account.scratch.used, account.scratch.guaranteed));
        return needed <= engine.scratch.budget
                ? null
                : "regions and guarantees would need " + engine.size(needed) + " of the NVMe budget of "
                        + engine.size(engine.scratch.budget);
    }

    private @Nullable String frameBreach() {
        for (Account account : engine.accounts) {
            if (account.committed > account.limit(hostPools())) {
                return engine.size(account.committed) + " that must stay in memory would exceed "
                        + describe(engine.host, account);
            }
        }
        long needed = sum(account -> Math.max(account.committed, account.guaranteed(hostPools())));
        return needed <= engine.host.placement.capacity()
                ? null
                : "guarantees and what must stay in memory would need " + engine.size(needed) + " of a budget of "
                        + engine.size(engine.host.placement.capacity());
    }

    private @Nullable String breach(List<FramePool> pools) {
        for (FramePool pool : pools) {
            long guaranteed = engine.host.placement.unrecallable(pool);
            if (guaranteed > pool.capacity()) {
                return "arenas and guarantees of " + engine.size(guaranteed) + " would exceed the " + pool.tier()
                        + " budget of " + engine.size(pool.capacity());
            }
        }
        return pools.isEmpty() ? scratchBreach() : pools.getFirst().tier() == Tier.HBM ? null : frameBreach();
    }

    void resize(Account root, Tier tier, long bytes) {
        List<FramePool> pools = pools(tier);
        long pageSize = engine.platform.pageSize();
        String what = "set the " + tier + " budget to " + Sizes.format(bytes);
        change(root, what, pools, pool -> pool.free() >= 0, undo -> {
            if (pools.isEmpty()) {
                long old = engine.scratch.budget;
                undo.add(() -> engine.scratch.budget = old);
                engine.scratch.budget = bytes / pageSize;
            }
            for (FramePool pool : pools) {
                int old = pool.budget;
                undo.add(() -> pool.budget = old);
                pool.budget = frames(pool.store, pool.spare, bytes, pageSize);
            }
        });
    }

    /** Sets a tenant's share. A negative guarantee leaves the old one. */
    void quota(Account account, Tier tier, long guaranteed, long maximum) {
        List<FramePool> pools = pools(tier);
        List<? extends Quota> quotas = pools.isEmpty()
                ? List.of(account.scratch)
                : pools.stream().map(account::share).toList();
        long pageSize = engine.platform.pageSize();
        String what = "set tenant " + account.name + "'s " + tier + " quota to " + Sizes.format(maximum);
        change(account, what, pools, pool -> account.share(pool).within(), undo -> {
            for (Quota quota : quotas) {
                long oldGuaranteed = quota.guaranteed;
                long oldMaximum = quota.maximum;
                long least = guaranteed < 0 ? oldGuaranteed : guaranteed / pageSize;
                if (least > maximum / pageSize) {
                    throw new TierMemException(
                            Reason.BAD_INPUT,
                            "Cannot " + what + ": that is below its guarantee of " + engine.size(least)
                                    + "; lower both");
                }
                quota.guaranteed = Math.max(least, oldGuaranteed); // Nobody may claim it while this could be undone.
                quota.maximum = maximum / pageSize;
                undo.add(() -> {
                    quota.guaranteed = oldGuaranteed;
                    quota.maximum = oldMaximum;
                });
            }
        });
        if (guaranteed >= 0) {
            engine.monitor.run(() ->
                    quotas.forEach(quota -> quota.guaranteed = Math.min(quota.guaranteed, guaranteed / pageSize)));
        }
    }

    /** Makes a change, which lists what undoes it, and waits until each pool is within it. */
    private void change(
            Account account,
            String what,
            List<FramePool> pools,
            Predicate<FramePool> within,
            Consumer<List<Runnable>> change) {
        List<Runnable> undo = new ArrayList<>();
        synchronized (changing) {
            boolean onHost = pools.stream().anyMatch(hostPools()::contains);
            var _ = engine.makingRoom(
                    onHost ? account : null,
                    () -> engine.monitor.get(() -> {
                        engine.regions.requireOpen(account);
                        undo.clear();
                        change.accept(undo);
                        String breach = breach(pools);
                        if (breach != null) {
                            undo.forEach(Runnable::run);
                            throw noCapacity(
                                    "Cannot " + what + ": " + breach + "; free memory or lower guarantees first");
                        }
                        changed();
                        return true;
                    }));
            engine.await(() -> pools.stream().allMatch(within) || trimFailure() != null);
            engine.monitor.run(() -> {
                if (!pools.stream().allMatch(within)) {
                    TierMemException why = notReached(what);
                    undo.forEach(Runnable::run);
                    changed();
                    throw why;
                }
            });
        }
    }

    private void changed() {
        engine.pools.forEach(FramePool::releaseExcess);
        for (SideEngine side : engine.sides) {
            side.trimmer.restart();
            side.scheduler.share();
        }
    }

    private @Nullable TierMemException trimFailure() {
        return engine.sides.stream()
                .map(side -> side.trimmer.failure())
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private TierMemException notReached(String what) {
        TierMemException failure = trimFailure();
        if (Thread.currentThread().isInterrupted()) {
            return new TierMemException(Reason.CANCELLED, "Cannot " + what + ": the thread was interrupted");
        } else if (failure != null) {
            return new TierMemException(failure.reason(), "Cannot " + what + ": " + failure.getMessage(), failure);
        }
        return new TierMemException(Reason.TIMEOUT, "Cannot " + what + " in time: " + Timeouts.obstacle(engine));
    }

    private static TierMemException noCapacity(String message) {
        return new TierMemException(Reason.NO_CAPACITY, message);
    }
}

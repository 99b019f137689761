package io.tiermem.core;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.budget.FramePool;
import io.tiermem.core.budget.WriteBudget;
import io.tiermem.core.events.Events;
import io.tiermem.core.migration.Balancer;
import io.tiermem.core.migration.Cleaner;
import io.tiermem.core.migration.Drain;
import io.tiermem.core.migration.Mappings;
import io.tiermem.core.migration.Monitor;
import io.tiermem.core.migration.Request;
import io.tiermem.core.migration.Residency;
import io.tiermem.core.migration.Scratch;
import io.tiermem.core.migration.Watches;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Area;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.Slice;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Wires the parts of a runtime together, and takes leases through them.
 *
 * <p>A lease on resident pages takes no lock: it pins each page's word. Everything else happens under the one {@link
 * Monitor}, which after each change runs a step for each side: shrink what is over its limit, grant and admit waiting
 * leases, and use what is left for background work. I/O and remapping run outside the lock, on the platform's threads,
 * and re-enter it when they end.
 */
final class Engine {

    final Platform platform;
    final Options options;
    final Monitor monitor;
    final List<Account> accounts = new ArrayList<>();
    final Scratch scratch;
    final Residency residency;
    /** The pools of every side, by number. */
    final List<FramePool> pools;
    /** The host, and then the devices. */
    final List<SideEngine> sides = new ArrayList<>();

    final SideEngine host;
    final Regions regions;
    final Limits limits;
    final SliceCaches sliceCaches;
    final Allocators allocators = new Allocators(this);
    final Caches caches = new Caches(this);
    private final Cleaner cleaner;
    private final Balancer balancer;
    private final List<Drain> drains = new ArrayList<>();
    private final Watches watches = new Watches();

    /** Whether something waits for pins to go. It is set before the pins are looked at, so no unpin is missed. */
    private volatile boolean watchingPins;

    @SuppressWarnings("NullAway") // The parts keep this reference, and read only what is already set.
    Engine(Platform platform, Options options) {
        this.platform = platform;
        this.options = options;
        monitor = new Monitor(this::step, action -> platform.after(0, action));
        long pageSize = platform.pageSize();
        var writes = new WriteBudget(options.writesPerDay() / pageSize, platform.nanoTime());
        residency = new Residency(new Mappings(platform.mappingLimit()), writes);
        scratch = new Scratch(platform.drives(), pageSize, options.nvme() / pageSize, writes);
        pools = Limits.pools(platform, options);
        host = new SideEngine(
                this,
                Page.HOST,
                pools.stream().filter(pool -> pool.tier() != Tier.HBM).toList());
        sides.add(host);
        for (FramePool pool : pools.subList(host.placement.pools.size(), pools.size())) {
            var device = new SideEngine(this, sides.size(), List.of(pool));
            sides.add(device);
            drains.add(new Drain(monitor, device.placement, device.demands, device.trimmer, host.demands));
        }
        cleaner = new Cleaner(host.placement, host.mover);
        balancer = new Balancer(host.placement, host.mover);
        limits = new Limits(this);
        regions = new Regions(this);
        sliceCaches = new SliceCaches(this);
    }

    private void step() {
        watchingPins = true;
        scratch.writes.advance(platform.nanoTime());
        regions.step();
        boolean watching = regions.closing() || residency.mappings.full();
        for (SideEngine side : sides) {
            watching |= step(side);
        }
        var _ = watches.fire();
        watchingPins = watching;
    }

    /** Returns whether something on that side may be waiting for pins to go. */
    private boolean step(SideEngine side) {
        side.scheduler.expire();
        boolean within = side.trimmer.step();
        side.demands.step();
        side.mover.dispatch();
        if (side.number != Page.HOST) {
            drains.get(side.number - 1).step(!within);
        }
        if (side.demands.starved().isEmpty()) {
            side.scheduler.prefetch();
            if (side.number == Page.HOST) {
                cleaner.step();
                balancer.step();
            }
            side.mover.dispatch();
        }
        return !within || side.demands.waitingForLeases();
    }

    /** Shuts the pages of a region that is no longer usable, and fails the requests for them. Needs the lock. */
    void retire(Area area, Supplier<RuntimeException> why) {
        area.pages().forEach(residency::review);
        sides.forEach(side -> side.demands.retire(area, why));
    }

    /** Removes the pins of a lease, and tells whatever may care. */
    void unpin(int side, List<Slice> slices) {
        boolean due = false;
        for (int i = 0; i < slices.size(); i++) {
            Slice slice = slices.get(i);
            due |= slice.unpin(side) && balancer.nominate(slice);
        }
        if (due || watchingPins) {
            monitor.kick();
        }
    }

    /** Waits, up to the timeout or an interrupt, for a condition that is tested under the lock after every change. */
    void await(BooleanSupplier condition) {
        var _ = watches.await(monitor, platform.newSignal(), condition, options.timeoutNanos());
    }

    /**
     * Tries something that needs room. If there is none, it takes idle memory back and tries again: the allocators'
     * chunks, and then, if a tenant needs frames, the slabs of KV caches one by one. Call it without the lock.
     */
    <T> T makingRoom(@Nullable Account needsFrames, Supplier<T> attempt) {
        for (boolean first = true; ; first = false) {
            try {
                return attempt.get();
            } catch (TierMemException e) {
                if (e.reason() != Reason.NO_CAPACITY
                        || !((first && allocators.trim()) || (needsFrames != null && caches.shrink(needsFrames)))) {
                    throw e;
                }
            }
        }
    }

    String size(long pages) {
        return Sizes.format(pages * platform.pageSize());
    }

    /**
     * Asks for some ranges to be pinned once they are resident.
     *
     * @param note is given their pages, under the lock, before anything is moved for them
     * @param onEnd runs under the lock when they are pinned, or when the request has failed with nothing pinned
     */
    Request request(SideView view, List<Slice> slices, Consumer<Collection<Page>> note, Consumer<Request> onEnd) {
        return monitor.get(() -> {
            regions.requireOpen(view.account);
            slices.forEach(slice -> slice.area.requireUsable());
            limits.requireFits(view.side, view.account, Slice.countPages(slices), "this lease");
            var request = new Request(view.account, view.side.number, slices, onEnd);
            note.accept(request.pages());
            scratch.writes.advance(platform.nanoTime());
            view.side.demands.add(request);
            view.side.demands.step();
            return request;
        });
    }

    /** Pins some ranges once they are resident, or throws with nothing pinned. */
    void acquire(SideView view, List<Slice> slices, long timeoutNanos, Consumer<Collection<Page>> note) {
        long start = platform.nanoTime();
        Signal signal = platform.newSignal();
        Request request = request(view, slices, note, _ -> signal.fire());
        if (!request.ended()) {
            Events.Span stall = Events.stall(platform, view.side.number, slices);
            try {
                signal.await(Math.max(0, Math.max(0, timeoutNanos) - (platform.nanoTime() - start)));
                timeOut(view.side, request, timeoutNanos);
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                var why = new TierMemException(
                        Reason.CANCELLED, "The thread was interrupted while it waited for a lease", e);
                monitor.run(() -> view.side.demands.cancel(request, why));
            }
            view.account.stalledNanos.add(platform.nanoTime() - start);
            stall.end(request.failure());
        }
        RuntimeException failure = request.failure();
        if (failure instanceof TierMemException e) {
            throw new TierMemException(e.reason(), String.valueOf(e.getMessage()), e); // With the caller's stack.
        } else if (failure != null) {
            throw failure;
        }
    }

    /** Fails a request that has not ended by its deadline. */
    void timeOut(SideEngine side, Request request, long timeoutNanos) {
        if (!request.ended()) {
            monitor.run(() -> side.demands.cancel(request, Timeouts.explain(this, side, request, timeoutNanos)));
        }
    }
}

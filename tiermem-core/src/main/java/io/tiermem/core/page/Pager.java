package io.tiermem.core.page;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.DeviceStore;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.sync.Monitor;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Moves the pages of one side, the host or a device, so that no side's transfers wait for another's slots. */
public final class Pager {
    /** The number of its side. */
    public final int side;

    public final Placement placement;

    private final Monitor monitor;
    private final Mover mover;
    private final Demands demands;
    private final Trimmer trimmer;
    private final Cleaner cleaner;
    private final Balancer balancer;

    /** A device's dirty pages leave through the host. */
    private @Nullable Drain drain;

    @SuppressWarnings("NullAway") // The listener hears nothing until a transfer has ended.
    Pager(
            Platform platform,
            Monitor monitor,
            Placement placement,
            Scratch scratch,
            Precedence precedence,
            BiConsumer<RegionState, TierMemException> onBroken) {
        this.monitor = monitor;
        this.placement = placement;
        side = placement.side();
        mover = new Mover(platform, monitor, placement, scratch, new Listener(onBroken));
        demands = new Demands(platform, monitor, placement, mover, precedence);
        trimmer = new Trimmer(placement, mover);
        cleaner = new Cleaner(placement, mover);
        balancer = new Balancer(placement, mover);
    }

    void drainThrough(Pager host) {
        drain = new Drain(monitor, placement, demands, trimmer, host.demands);
    }

    /**
     * Shrinks what is over its limit, serves the waiting leases, and uses what is left for background work.
     *
     * @return whether something may be waiting for pins to go
     */
    public boolean step(Runnable prefetch) {
        boolean within = trimmer.step();
        demands.step();
        mover.dispatch();
        if (drain != null) {
            drain.step(!within);
        }
        if (!starved()) {
            prefetch.run();
            if (side == Page.HOST) {
                cleaner.step();
                balancer.step();
            }
            mover.dispatch();
        }
        return !within || demands.waitingForPins();
    }

    /** Counts a request's hits and misses, and starts to serve it. */
    public void submit(Request request) {
        for (Page page : request.pages) {
            int counted = page.region.discardable() ? 0 : 1; // A slice cache keeps its own count.
            if (page.readable()) {
                request.account.traffic.countHits(counted);
            } else {
                request.account.traffic.countMisses(counted);
            }
        }
        demands.add(request);
    }

    /** Fails a request, unless it has ended. */
    public void cancel(Request request, RuntimeException why) {
        monitor.assertHeld();
        demands.cancel(request, why);
    }

    void failRequestsFor(RegionState region, Supplier<RuntimeException> why) {
        demands.failAll(request -> request.ranges.stream().anyMatch(range -> range.region.equals(region)), why);
    }

    /** Returns how many requests wait in its queues. */
    public int queued() {
        return demands.queued();
    }

    /** Returns whether a request waits for frames that no eviction can give it now. */
    public boolean starved() {
        return !demands.starved().isEmpty();
    }

    /** Returns whether a page must leave its frame before it can be prefetched, and sees that it does. */
    public boolean mustLeaveFirst(Page page) {
        return page.state == Page.State.LEAVING || (page.blank && mover.discard(page));
    }

    /** Returns whether a page lacks its bytes, and no other side is writing it. */
    public boolean canPrefetch(Page page) {
        return Mover.canPrefetch(page);
    }

    /** Starts to bring in such a page, with its planned run, or returns false if there is no slot or frame now. */
    public boolean prefetch(Page page) {
        return mover.prefetch(page);
    }

    /** Notes that a range was just used in CXL, and returns whether a step is due. It needs no lock. */
    boolean nominate(PageRange range) {
        return balancer.nominate(range);
    }

    /** Returns why it has stopped evicting what is over a limit, if it has. */
    public @Nullable TierMemException trimFailure() {
        return trimmer.failure();
    }

    public void restartTrimming() {
        trimmer.restart();
    }

    /** Names its tiers, for messages. */
    public String tierNames() {
        return placement.ledgers.stream()
                .map(ledger -> ledger.store instanceof DeviceStore gpu
                        ? "GPU " + gpu.ordinal() + " HBM"
                        : ledger.tier().name())
                .collect(Collectors.joining(" and "));
    }

    private final class Listener implements Mover.Listener {
        private final BiConsumer<RegionState, TierMemException> onBroken;

        Listener(BiConsumer<RegionState, TierMemException> onBroken) {
            this.onBroken = onBroken;
        }

        @Override
        public void moved(Page page) {
            demands.moved(page);
        }

        @Override
        public void notLoaded(Page page, TierMemException why, boolean mayRetry) {
            demands.notLoaded(page, why, mayRetry);
        }

        @Override
        public void broken(Page page, TierMemException why) {
            onBroken.accept(page.region, why);
        }
    }
}

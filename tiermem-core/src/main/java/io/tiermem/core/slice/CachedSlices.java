package io.tiermem.core.slice;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.SliceStats;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.block.Load;
import io.tiermem.core.lease.SideView;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.slice.HeldSlices.Part;
import io.tiermem.core.slice.SliceLoads.Read;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Urgency;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A slice cache. A lease takes three steps: it holds a frame for each slice, pins the pages under those frames, and
 * starts a read for each frame that does not hold its slice. Only the second step can wait, and it runs without the
 * lock. Pages may be discarded until they are pinned, so the third step first hears which were.
 *
 * <p>A device's cache is the same class over a cache on the host, which it owns. It {@linkplain Lender borrows} its
 * misses from there, so the host's cache learns from those alone, and comes to hold what the device does not.
 */
public final class CachedSlices implements SliceCache {
    private static final int PAGES_PER_SLAB = 256;

    /** Hints keep at most the budget divided by this. */
    private static final int HINT_SHARE = 4;

    private final Platform platform;
    private final Monitor monitor;
    private final SideView side;
    private final long timeoutNanos;
    private final SliceOwner owner;
    private final @Nullable Lender host;
    private final long pageSize;
    private final FrameSizes sizes;
    private final Slabs slabs;

    private final FramePlacer placer;
    private final Hints hints = new Hints();
    private final SliceLoads loads;

    /** The runtime adds to this under its own lock, where ours must not be taken. */
    private final Queue<Long> discardedPages = new ConcurrentLinkedQueue<>();

    private final LongAdder stalledNanos = new LongAdder();
    private long hits;
    private long misses;

    private volatile boolean closed;

    /** Makes a cache whose slabs are pinned through its owner's side. One on a device lies over the host's. */
    @SuppressWarnings("NullAway") // The step first runs after the constructor.
    public CachedSlices(
            Platform platform, SideView side, long timeoutNanos, SliceOwner owner, @Nullable CachedSlices host) {
        this.platform = platform;
        this.side = side.forTransfers(); // A read keeps its pins after the user's lease has closed.
        this.timeoutNanos = timeoutNanos;
        this.owner = owner;
        this.host = host == null ? null : new Lender(host, host.monitor, host.owner, host.sizes);
        monitor = new Monitor(platform, this::step);
        pageSize = platform.pageSize();
        sizes = new FrameSizes(pageSize);
        slabs = new Slabs(pageSize);
        placer = new FramePlacer(monitor, owner, pageSize, sizes, slabs);
        loads = new SliceLoads(monitor, owner, sizes);
    }

    private void step() {
        loads.step();
    }

    @Override
    public SliceLease lease(List<? extends Range> slices) {
        return lease(slices, false);
    }

    @Override
    public SliceLease leaseOnce(List<? extends Range> slices) {
        return lease(slices, true);
    }

    private SliceLease lease(List<? extends Range> slices, boolean once) {
        List<SliceKey> asked = keys(slices);
        Set<SliceKey> keys = distinct(asked);
        List<Frame> frames = holdWithinLimit(keys, once);
        Hold hold;
        try {
            hold = new Hold(placer, frames, side.lease(memory(frames)));
        } catch (RuntimeException e) {
            release(frames);
            requireOpen();
            throw e;
        }
        Map<SliceKey, Part> parts = new LinkedHashMap<>();
        fill(Urgency.DEMAND, once, fresh -> {
            for (Frame frame : frames) {
                Load load = use(frame, hold, Urgency.DEMAND, once, fresh);
                hits += load.ended() ? 1 : 0;
                misses += load.ended() ? 0 : 1;
                parts.put(frame.slice, new Part(frame.slice, sizes.bytes(frame), load));
            }
        });
        if (host != null) {
            host.hurry(parts.values().stream()
                    .filter(part -> !part.load().ended())
                    .map(Part::key)
                    .toList());
        }
        List<Part> inOrder = new ArrayList<>(asked.size());
        for (SliceKey key : asked) {
            Part part = parts.get(key);
            inOrder.add(part != null ? part : new Part(key, key.range(), Load.DONE)); // An empty slice has no frame.
        }
        Runnable uncount = side.countLease();
        return new HeldSlices(platform, monitor, owner.side(), timeoutNanos, inOrder, this::stalled, () -> {
            uncount.run();
            monitor.run(hold::release);
        });
    }

    /** Returns the load of a pinned frame that a lease or a loan uses. Needs the lock. */
    Load use(Frame frame, Hold hold, Urgency urgency, boolean once, List<Read> fresh) {
        frame.passing = once && (frame.passing || frame.load == null);
        hints.remove(frame);
        return loads.fill(frame, hold, urgency, fresh);
    }

    /** Moves a slice's read ahead of the hints, if there is one. Needs the lock. */
    void hurry(SliceKey key) {
        Frame frame = placer.find(key);
        if (frame != null) {
            loads.hurry(frame);
        }
    }

    /** Runs, under the lock, code that lists new reads for pinned frames, and then starts those. */
    private void fill(Urgency urgency, boolean once, Consumer<List<Read>> findReads) {
        if (host == null) {
            fillOnHost(findReads);
        } else {
            List<Read> fresh = new ArrayList<>();
            monitor.run(() -> {
                forgetDiscarded();
                findReads.accept(fresh);
            });
            loads.queueOver(host, fresh, urgency, once);
        }
    }

    /** Does that in a cache on the host, which reads the file itself. */
    void fillOnHost(Consumer<List<Read>> findReads) {
        monitor.run(() -> {
            List<Read> fresh = new ArrayList<>();
            forgetDiscarded();
            findReads.accept(fresh);
            loads.queue(fresh);
        });
    }

    /** Holds frames for those slices that it has, or has memory to spare for. It may count that as a use of all. */
    List<Frame> holdIfSpare(Set<SliceKey> keys, boolean learn) {
        return withAddresses(keys, () -> {
            if (learn) {
                placer.use(keys);
            }
            return placer.hold(keys, false);
        });
    }

    /** Pins the pages of held frames without waiting, and passes on their hold. If it cannot, it releases them. */
    void pinLater(List<Frame> frames, Consumer<Hold> pinned, Runnable failed) {
        var _ = side.leaseAsync(memory(frames)).whenComplete((pages, failure) -> {
            if (failure == null) {
                pinned.accept(new Hold(placer, frames, pages));
            } else {
                release(frames);
                failed.run();
            }
        });
    }

    /** Holds frames whose pages fit in the budget together, or throws. */
    private List<Frame> holdWithinLimit(Set<SliceKey> keys, boolean once) {
        long needed = packedPages(keys);
        long limit = owner.requirePages(needed);
        long hintBytes = limit * pageSize / HINT_SHARE;
        List<Frame> frames = withAddresses(keys, () -> {
            hints.trim(platform.nanoTime(), hintBytes);
            if (!once) {
                placer.use(keys);
            }
            return placer.hold(keys, true);
        });
        // A scattered frame touches at most two pages more than it fills, so few sets need to be counted.
        if (needed + 2L * keys.size() <= limit || PageRange.countPages(memory(frames)) <= limit) {
            return frames;
        }
        release(frames);
        return withAddresses(keys, () -> placer.holdPacked(keys));
    }

    /** Runs a placement under the lock, once the slabs have free positions for all the slices in a row. */
    private List<Frame> withAddresses(Set<SliceKey> keys, Supplier<List<Frame>> placement) {
        long wanted = FrameSizes.roundUp(sizes.packedBytes(keys), pageSize) + 2 * pageSize;
        long slabBytes = Math.max(PAGES_PER_SLAB * pageSize, 2 * wanted);
        while (true) {
            Optional<List<Frame>> placed = monitor.read(() -> {
                requireOpen();
                forgetDiscarded();
                return slabs.largestFree() >= wanted ? Optional.of(placement.get()) : Optional.empty();
            });
            if (placed.isPresent()) {
                return placed.get();
            }
            long start = monitor.read(() -> slabs.reserve(slabBytes));
            addSlab(start, owner.newSlab(slabBytes, page -> discardedPages.add(start / pageSize + page)));
        }
    }

    private void addSlab(long start, PageRange slab) {
        boolean added = monitor.read(() -> {
            if (!closed) {
                slabs.add(start, slab);
            }
            return !closed;
        });
        if (!added) {
            owner.closeSlab(slab);
        }
    }

    private void forgetDiscarded() {
        for (Long page; (page = discardedPages.poll()) != null; ) {
            placer.discarded(page);
        }
    }

    @Override
    public void prefetch(List<? extends Range> slices) {
        List<Frame> frames;
        try {
            frames = holdHinted(distinct(keys(slices)));
        } catch (TierMemException | IllegalArgumentException | IllegalStateException _) {
            return; // The lease will report it.
        }
        Consumer<Hold> startReads = hold -> fill(Urgency.BACKGROUND, false, fresh -> {
            frames.forEach(frame -> loads.fill(frame, hold, Urgency.BACKGROUND, fresh));
            hold.release();
        });
        pinLater(frames, startReads, () -> {});
    }

    private List<Frame> holdHinted(Set<SliceKey> wanted) {
        long mostBytes = owner.requirePages(0) * pageSize / HINT_SHARE;
        Set<SliceKey> keys = new LinkedHashSet<>();
        long room = mostBytes;
        for (SliceKey key : wanted) {
            room -= key.byteSize();
            if (room >= 0) {
                keys.add(key);
            }
        }
        return withAddresses(keys, () -> {
            long now = platform.nanoTime();
            // Reads that are still queued hold their frames, so a flood of hints must stop here.
            List<Frame> frames = loads.hintedBytes() > mostBytes ? List.of() : placer.hold(keys, false);
            frames.forEach(frame -> hints.add(frame, now));
            hints.trim(now, mostBytes);
            return frames;
        });
    }

    private void release(List<Frame> frames) {
        monitor.run(() -> frames.forEach(placer::release));
    }

    private void stalled(long nanos) {
        stalledNanos.add(nanos);
        owner.countStall(nanos);
    }

    private List<SliceKey> keys(List<? extends Range> slices) {
        requireOpen();
        List<SliceKey> keys = new ArrayList<>(slices.size());
        for (Range slice : slices) {
            PageRange range = side.own(slice);
            if (range.region.writable()) {
                throw new IllegalArgumentException(
                        "The range " + range + " is writable memory; a slice cache holds parts of mapped files only");
            }
            range.region.requireUsable();
            keys.add(SliceKey.of(range));
        }
        return keys;
    }

    /** Leaves out repeats, and empty slices, which need no frame. */
    private static Set<SliceKey> distinct(List<SliceKey> keys) {
        Set<SliceKey> distinct = new LinkedHashSet<>(keys);
        distinct.removeIf(key -> key.byteSize() == 0);
        return distinct;
    }

    private static List<PageRange> memory(List<Frame> frames) {
        List<PageRange> memory = new ArrayList<>(frames.size());
        for (Frame frame : frames) {
            memory.add(frame.memory);
        }
        return memory;
    }

    private long packedPages(Set<SliceKey> keys) {
        return Math.ceilDiv(sizes.packedBytes(keys), pageSize);
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException("The slice cache is closed");
        }
    }

    @Override
    public long footprint(List<? extends Range> slices) {
        return packedPages(distinct(keys(slices))) * pageSize;
    }

    @Override
    public SliceStats stats() {
        return monitor.read(() -> {
            forgetDiscarded();
            return new SliceCounts(
                    hits,
                    misses,
                    loads.bytesRead(),
                    closed ? 0 : placer.cachedBytes(),
                    Duration.ofNanos(stalledNanos.sum()));
        });
    }

    @Override
    public void close() {
        List<PageRange> open = monitor.read(() -> {
            closed = true;
            return slabs.all();
        });
        open.forEach(owner::closeSlab);
        owner.closed(this);
        if (host != null) {
            host.close();
        }
    }
}

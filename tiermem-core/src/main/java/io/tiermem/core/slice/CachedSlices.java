package io.tiermem.core.slice;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.SliceStats;
import io.tiermem.api.TierMemException;
import io.tiermem.core.page.Slice;
import io.tiermem.core.slice.HeldSlices.Part;
import io.tiermem.core.slice.ReadQueue.Job;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A slice cache. A lease takes three steps: it holds a frame for each slice, pins the pages under those frames, and
 * starts a read for each frame that does not hold its slice. Only the second step can wait, and it runs without the
 * lock. Pages may be discarded until they are pinned, so the third step first hears which were.
 */
public final class CachedSlices implements SliceCache {
    private static final int PAGES_PER_SLAB = 256;

    /** Hints keep at most one in this many bytes of the budget. */
    private static final int HINT_SHARE = 4;

    private final Object lock = new Object();
    private final SliceHost host;
    private final long pageSize;
    private final FrameSizes sizes;
    private final Slabs slabs;
    private final FrameTable table;
    private final FramePlacer placer;
    private final Hints hints = new Hints();
    private final ReadQueue reads = new ReadQueue();

    /** The runtime adds to this under its own lock, where ours must not be taken. */
    private final Queue<Long> discardedPages = new ConcurrentLinkedQueue<>();

    private final LongAdder stalledNanos = new LongAdder();
    private long hits;
    private long misses;
    private long bytesRead;
    private volatile boolean closed;

    public CachedSlices(SliceHost host) {
        this.host = host;
        pageSize = host.platform().pageSize();
        sizes = new FrameSizes(pageSize);
        slabs = new Slabs(pageSize);
        table = new FrameTable(pageSize, sizes, slabs);
        placer = new FramePlacer(host, sizes, slabs, table);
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
        List<Key> asked = keys(slices);
        Set<Key> keys = distinct(asked);
        List<Frame> frames = holdWithinLimit(keys, once);
        Hold hold;
        try {
            hold = new Hold(frames, host.side().lease(memory(frames)));
        } catch (RuntimeException e) {
            release(frames);
            requireOpen();
            throw e;
        }
        Map<Key, Part> parts = new HashMap<>();
        synchronized (lock) {
            forgetDiscarded();
            for (Frame frame : frames) {
                frame.passing = once && (frame.passing || frame.read == null);
                hints.remove(frame);
                Read read = fill(frame, hold, true);
                hits += read.ended() ? 1 : 0;
                misses += read.ended() ? 0 : 1;
                Range bytes = frame.memory.slice(sizes.lead(frame.key), frame.key.byteSize());
                parts.put(frame.key, new Part(frame.key, (Slice) bytes, read));
            }
        }
        startReads();
        List<Part> inOrder = new ArrayList<>(asked.size());
        for (Key key : asked) {
            Part part = parts.get(key);
            inOrder.add(part != null ? part : new Part(key, key.range(), Read.DONE)); // An empty slice has no frame.
        }
        return new HeldSlices(host, inOrder, this::stalled, () -> release(hold));
    }

    /** Holds frames whose pages fit in the budget together, or throws. */
    private List<Frame> holdWithinLimit(Set<Key> keys, boolean once) {
        long needed = packedPages(keys);
        long limit;
        while (needed > (limit = host.pageLimit())) {
            if (!host.shrinkKvCache()) {
                throw host.tooLarge(needed);
            }
        }
        long hintBytes = limit * pageSize / HINT_SHARE;
        List<Frame> frames = withAddresses(keys, () -> {
            hints.trim(host.platform().nanoTime(), hintBytes);
            if (!once) {
                placer.use(keys);
            }
            return placer.hold(keys, true);
        });
        // A scattered frame touches at most two pages more than it fills, so few sets need to be counted.
        if (needed + 2L * keys.size() <= limit || Slice.countPages(memory(frames)) <= limit) {
            return frames;
        }
        release(frames);
        return withAddresses(keys, () -> placer.holdPacked(keys));
    }

    /** Runs a placement under the lock, once the slabs have free positions for all the slices in a row. */
    private List<Frame> withAddresses(Set<Key> keys, Supplier<List<Frame>> placement) {
        long wanted = FrameSizes.roundUp(sizes.packedBytes(keys), pageSize) + 2 * pageSize;
        long slabBytes = Math.max(PAGES_PER_SLAB * pageSize, 2 * wanted);
        while (true) {
            long start;
            synchronized (lock) {
                requireOpen();
                forgetDiscarded();
                if (slabs.largestFree() >= wanted) {
                    return placement.get();
                }
                start = slabs.reserve(slabBytes);
            }
            addSlab(start, host.newSlab(slabBytes, page -> discardedPages.add(start / pageSize + page)));
        }
    }

    private void addSlab(long start, Slice slab) {
        synchronized (lock) {
            if (!closed) {
                slabs.add(start, slab);
                return;
            }
        }
        host.closeSlab(slab);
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
        var _ = host.side().leaseAsync(memory(frames)).whenComplete((pages, failure) -> {
            if (failure != null) {
                release(frames);
                return;
            }
            var hold = new Hold(frames, pages);
            synchronized (lock) {
                forgetDiscarded();
                frames.forEach(frame -> fill(frame, hold, false));
            }
            startReads();
            release(hold);
        });
    }

    private List<Frame> holdHinted(Set<Key> wanted) {
        long mostBytes = host.pageLimit() * pageSize / HINT_SHARE;
        Set<Key> keys = new LinkedHashSet<>();
        long room = mostBytes;
        for (Key key : wanted) {
            room -= key.byteSize();
            if (room >= 0) {
                keys.add(key);
            }
        }
        return withAddresses(keys, () -> {
            long now = host.platform().nanoTime();
            // Reads that are still queued hold their frames, so a flood of hints must stop here.
            List<Frame> frames = reads.hintedBytes() > mostBytes ? List.of() : placer.hold(keys, false);
            frames.forEach(frame -> hints.add(frame, now));
            hints.trim(now, mostBytes);
            return frames;
        });
    }

    /** Returns the read that gives a pinned frame its slice, queueing one if there is none. Needs the lock. */
    private Read fill(Frame frame, Hold hold, boolean demand) {
        if (frame.read == null) {
            frame.read = new Read();
            hold.references++;
            reads.add(new Job(frame, frame.read, hold, demand));
        } else if (demand) {
            reads.promote(frame.read);
        }
        return frame.read;
    }

    private void startReads() {
        List<Job> jobs;
        synchronized (lock) {
            jobs = reads.start();
        }
        for (Job job : jobs) {
            Key key = job.frame().key;
            var target = (Slice) job.frame().memory.slice(0, sizes.readBytes(key));
            host.read(
                    key.range(),
                    key.offset() - sizes.lead(key),
                    target,
                    job.demand(),
                    (bytes, failure) -> ended(job, bytes, failure));
        }
    }

    private void ended(Job job, long bytes, @Nullable RuntimeException failure) {
        synchronized (lock) {
            job.frame().read = failure == null ? Read.DONE : null;
            bytesRead += bytes;
            reads.ended(job);
        }
        // The reference goes before the waiter wakes, so that closing the lease frees its frames at once.
        release(job.hold());
        job.read().end(failure);
        startReads();
    }

    private void release(Hold hold) {
        synchronized (lock) {
            if (--hold.references > 0) {
                return;
            }
            hold.frames.forEach(placer::release);
        }
        hold.pages.close();
    }

    private void release(List<Frame> frames) {
        synchronized (lock) {
            frames.forEach(placer::release);
        }
    }

    private void stalled(long nanos) {
        stalledNanos.add(nanos);
        host.stalled(nanos);
    }

    private List<Key> keys(List<? extends Range> slices) {
        requireOpen();
        List<Key> keys = new ArrayList<>(slices.size());
        for (Range slice : slices) {
            keys.add(Key.of(host.requireFileRange(slice)));
        }
        return keys;
    }

    /** Leaves out repeats, and empty slices, which need no frame. */
    private static Set<Key> distinct(List<Key> keys) {
        Set<Key> distinct = new LinkedHashSet<>(keys);
        distinct.removeIf(key -> key.byteSize() == 0);
        return distinct;
    }

    private static List<Slice> memory(List<Frame> frames) {
        List<Slice> memory = new ArrayList<>(frames.size());
        for (Frame frame : frames) {
            memory.add(frame.memory);
        }
        return memory;
    }

    private long packedPages(Set<Key> keys) {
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
        synchronized (lock) {
            forgetDiscarded();
            return new SliceCounts(
                    hits, misses, bytesRead, closed ? 0 : table.bytes(), Duration.ofNanos(stalledNanos.sum()));
        }
    }

    @Override
    public void close() {
        List<Slice> open;
        synchronized (lock) {
            closed = true;
            open = slabs.all();
        }
        open.forEach(host::closeSlab);
        host.closed(this);
    }
}

package io.tiermem.core.slice;

import io.tiermem.core.block.BlockTable;
import io.tiermem.core.slice.policy.Forecast;
import io.tiermem.core.slice.policy.Usage;
import io.tiermem.core.slice.policy.Victims;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.SplittableRandom;
import org.jspecify.annotations.Nullable;

/**
 * Finds memory for slices. In order of preference, a slice takes:
 *
 * <ol>
 *   <li>free positions, if the runtime can spare the pages that they add;
 *   <li>the frame of the least valuable slice of like size;
 *   <li>pages that are cleared of slices of any size;
 *   <li>pages that the runtime must take from others, which may mean waiting.
 * </ol>
 *
 * Now and then a page is cleared although there is a frame to reuse, if its slices are worth much less. That is how
 * memory moves from one size of slice to another.
 */
final class FramePlacer implements BlockTable.Listener<Frame> {
    private static final double MUST_STAY = Double.POSITIVE_INFINITY;
    private static final int PAGES_SAMPLED_PER_CLASS = 4;
    private static final int MOST_MISSES_PER_REVIEW = 256;

    private final SliceOwner owner;
    private final long pageSize;
    private final FrameSizes sizes;
    private final Slabs slabs;
    private final FrameTable table;
    private final Forecast forecast = new Forecast();
    private final SplittableRandom random = new SplittableRandom(0);

    private final Map<Integer, Victims<Frame>> victims = new HashMap<>();

    /** By size class, the idle frames that were read for a single pass. */
    private final Map<Integer, SequencedSet<Frame>> passing = new HashMap<>();

    /** The pages that the current set may add, or -1 until it needs to know. */
    private long sparePages;

    private long missedSinceReview;

    @SuppressWarnings("NullAway") // The table calls its listener only once it has frames.
    FramePlacer(Monitor monitor, SliceOwner owner, long pageSize, FrameSizes sizes, Slabs slabs) {
        this.owner = owner;
        this.pageSize = pageSize;
        this.sizes = sizes;
        this.slabs = slabs;
        table = new FrameTable(monitor, pageSize, sizes, slabs, this);
    }

    long cachedBytes() {
        return table.bytes();
    }

    @Nullable
    Frame find(SliceKey key) {
        return table.find(key);
    }

    /** Notes that some slices are used together. */
    void use(Collection<SliceKey> keys) {
        List<Usage> usages = new ArrayList<>(keys.size());
        for (SliceKey key : keys) {
            usages.add(table.usage(key));
        }
        forecast.use(usages, table.size());
    }

    /**
     * Holds a frame for each of some distinct slices, and returns them in the same order.
     *
     * @param demand is false for a hint, which takes nothing from others and leaves out the slices that would need to
     */
    List<Frame> hold(Collection<SliceKey> keys, boolean demand) {
        // The frames that exist are held first, so that none of them is evicted for another slice of the set.
        for (SliceKey key : keys) {
            Frame frame = table.find(key);
            if (frame != null) {
                table.retain(frame);
            }
        }
        sparePages = -1;
        List<Frame> frames = new ArrayList<>(keys.size());
        for (SliceKey key : keys) {
            Frame frame = table.find(key);
            if (frame == null && (frame = place(key, demand)) != null) {
                table.retain(frame);
            }
            if (frame != null) {
                frames.add(frame);
            }
        }
        return frames;
    }

    /** Empties the cache of all that is idle, and holds frames for some slices in as few pages as can be. */
    List<Frame> holdPacked(Collection<SliceKey> keys) {
        table.all().stream().filter(frame -> !frame.inUse()).forEach(this::evict);
        List<SliceKey> absent =
                keys.stream().filter(key -> table.find(key) == null).toList();
        long position = absent.isEmpty() ? 0 : slabs.find(sizes.packedBytes(absent), pageSize);
        for (SliceKey key : absent) {
            position = table.add(key, FrameSizes.roundUp(position, sizes.alignment(key)), sizes.frameBytes(key))
                    .end();
        }
        return hold(keys, true);
    }

    void release(Frame frame) {
        table.release(frame);
    }

    @Override
    public void held(Frame frame) {
        leavePassing(frame);
    }

    @Override
    public void freed(Frame frame) {
        leavePassing(frame);
        table.free(frame);
    }

    @Override
    public void released(Frame frame) {
        if (frame.load == null) {
            evict(frame);
        } else if (frame.passing) {
            passingOfLikeSize(frame.slice).add(frame);
        }
    }

    /** Forgets the bytes of the slices on a page that the runtime has discarded. */
    void discarded(long page) {
        for (Frame frame : List.copyOf(table.onPage(page))) {
            frame.load = null;
            if (!frame.inUse()) {
                evict(frame);
            }
        }
    }

    private @Nullable Frame place(SliceKey key, boolean demand) {
        sparePages = sparePages < 0 ? owner.sparePages() : sparePages;
        long size = sizes.frameBytes(key);
        if (pagesAdded(key) > sparePages) {
            Frame victim = victim(key);
            missedSinceReview += Math.max(size, pageSize / MOST_MISSES_PER_REVIEW);
            if (victim != null && missedSinceReview >= pageSize) {
                missedSinceReview = 0;
                var _ = clearCheapestPage(worth(victim) / 2);
            }
            if (victim != null && victim.index >= 0 && pagesAdded(key) > sparePages) {
                table.remove(victim);
                return table.add(key, victim.position, victim.memory.byteSize());
            }
            while (pagesAdded(key) > sparePages && clearCheapestPage(MUST_STAY)) {
                missedSinceReview = 0;
            }
        }
        long added = pagesAdded(key);
        if (added > sparePages && !demand) {
            return null;
        }
        sparePages = Math.max(0, sparePages - added);
        return table.add(key, slabs.find(size, sizes.alignment(key)), size);
    }

    /** Counts the empty pages that a new frame for a slice would touch. */
    private long pagesAdded(SliceKey key) {
        long size = sizes.frameBytes(key);
        long position = slabs.find(size, sizes.alignment(key));
        return emptyPages(position, position + size);
    }

    /** Counts the empty pages under some free positions. Only the first and the last can hold other frames. */
    private long emptyPages(long start, long end) {
        long first = start / pageSize;
        long last = (end - 1) / pageSize;
        return last - first + (slabs.empty(first) ? 1 : 0) - (last > first && !slabs.empty(last) ? 1 : 0);
    }

    private @Nullable Frame victim(SliceKey key) {
        long size = sizes.frameBytes(key);
        SequencedSet<Frame> idle = passingOfLikeSize(key);
        // The newest goes first, so that a pass which is repeated finds the start of the last one.
        if (!idle.isEmpty() && idle.getLast().memory.byteSize() >= size && !idle.getLast().hinted) {
            return idle.getLast();
        }
        return victims.computeIfAbsent(sizes.sizeClass(key), _ -> new Victims<>())
                .cheapest(table.ofLikeSize(key), frame -> frame.memory.byteSize() < size ? MUST_STAY : worth(frame));
    }

    private double worth(Frame frame) {
        if (frame.inUse() || frame.hinted || frame.index < 0) {
            return MUST_STAY;
        }
        return frame.slice.file().usable() ? forecast.worth(frame.usage) : 0;
    }

    /** Evicts all slices from a page whose bytes are worth less than a limit, and returns whether there was one. */
    private boolean clearCheapestPage(double limit) {
        List<Frame> candidates = new ArrayList<>();
        for (List<Frame> peers : table.sizeClasses()) {
            for (int i = 0; i < Math.min(peers.size(), PAGES_SAMPLED_PER_CLASS); i++) {
                candidates.add(peers.get(random.nextInt(peers.size())));
            }
        }
        Frame best = new Victims<Frame>().cheapest(candidates, frame -> pageWorth(frame, limit));
        if (best == null && limit == MUST_STAY) {
            best = new Victims<Frame>().cheapest(table.all(), frame -> pageWorth(frame, limit));
        }
        if (best != null) {
            for (Frame frame : List.copyOf(table.onPage(middlePage(best)))) {
                sparePages += evict(frame);
            }
        }
        return best != null;
    }

    private long middlePage(Frame frame) {
        return (frame.position + frame.memory.byteSize() / 2) / pageSize;
    }

    /** Returns the mean worth of the bytes that clearing a frame's page would free, or infinity from the limit on. */
    private double pageWorth(Frame on, double limit) {
        if (worth(on) >= limit) {
            return MUST_STAY;
        }
        double total = 0;
        long bytes = 0;
        for (Frame frame : table.onPage(middlePage(on))) {
            total += worth(frame) * frame.memory.byteSize();
            bytes += frame.memory.byteSize();
        }
        double mean = total / Math.max(bytes, pageSize);
        return mean < limit ? mean : MUST_STAY;
    }

    /** Removes a frame, offers the runtime the pages that this leaves empty, and returns how many they are. */
    private long evict(Frame frame) {
        table.remove(frame);
        long emptied = emptyPages(frame.position, frame.end());
        if (emptied > 0) {
            long first = frame.position / pageSize;
            owner.offer(slabs.memory((slabs.empty(first) ? first : first + 1) * pageSize, emptied * pageSize));
        }
        return emptied;
    }

    private void leavePassing(Frame frame) {
        if (frame.passing) {
            passingOfLikeSize(frame.slice).remove(frame);
        }
    }

    private SequencedSet<Frame> passingOfLikeSize(SliceKey key) {
        return passing.computeIfAbsent(sizes.sizeClass(key), _ -> new LinkedHashSet<>());
    }
}

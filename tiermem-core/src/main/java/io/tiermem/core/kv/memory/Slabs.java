package io.tiermem.core.kv.memory;

import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Carves frames from slabs, which it borrows as they are needed, outside the cache's lock. */
public final class Slabs {
    /**
     * About how many slabs make up the limit. More would use up kernel mappings, and fewer would return memory in large
     * steps.
     */
    private static final int SLABS = 64;

    private static final long LARGEST_SLAB = 1L << 30;

    private final Monitor monitor;
    private final SlabSource source;
    private final long frameBytes;
    private final long pageSize;
    private final long perSlab;
    private final List<List<Frame>> slabs = new ArrayList<>();
    private final ArrayDeque<Frame> free = new ArrayDeque<>();
    private long borrowed;
    private int count;

    /** Whether a thread is borrowing slabs, and what is to run when it has finished. */
    private boolean growing;

    private final List<Runnable> afterGrowth = new ArrayList<>();

    /** Whether the owner's budget had no room at the last try. */
    private boolean refused;

    private long growths;

    /** The most frames that the limit allows. */
    public final int capacity;

    /** The most bytes that it borrows. */
    public final long limit;

    public Slabs(Monitor monitor, SlabSource source, long pageSize, long frameBytes, long limit) {
        this.monitor = monitor;
        this.source = source;
        this.pageSize = pageSize;
        this.frameBytes = frameBytes;
        this.limit = limit / pageSize * pageSize;
        long least = Math.max(1, Math.min(limit / SLABS, LARGEST_SLAB) / frameBytes);
        long frames = pages(least) / frameBytes;
        while (pages(frames) - frames * frameBytes > pages(frames) / SLABS) {
            frames = pages(frames + 1) / frameBytes;
        }
        perSlab = frames;
        long slabBytes = pages(perSlab);
        capacity = (int)
                Math.min(Integer.MAX_VALUE, this.limit / slabBytes * perSlab + this.limit % slabBytes / frameBytes);
    }

    /** Returns the bytes of the whole pages that hold some frames. */
    private long pages(long frames) {
        return Math.ceilDiv(frames * frameBytes, pageSize) * pageSize;
    }

    int free() {
        return free.size();
    }

    int inUse() {
        return count - free.size();
    }

    /** Returns how many frames it has carved. */
    public int count() {
        return count;
    }

    /**
     * Starts to borrow slabs until this many frames are free, as far as the limit and the owner's budget allow.
     *
     * @return whether it is borrowing now
     */
    public boolean grow(int wanted) {
        monitor.assertHeld();
        if (free.size() >= wanted || (!growing && (refused || limit - borrowed < frameBytes))) {
            return false;
        }
        if (!growing) {
            growing = true;
            int lacking = wanted - free.size();
            long room = limit - borrowed;
            Monitor.afterUnlock(() -> borrow(lacking, room));
        }
        return true;
    }

    /** Runs an action under the lock once the borrowing that is under way has ended. */
    public void afterGrowth(Runnable action) {
        afterGrowth.add(action);
    }

    /** Counts how often borrowing has ended, with or without new frames. */
    long growths() {
        return growths;
    }

    /** Lets it ask the owner again, whose budget may have come to have room. */
    public void forgetRefusal() {
        monitor.assertHeld();
        refused = false;
    }

    /** Borrows slabs for some frames, in up to some bytes. It asks for half as much each time that it is refused. */
    private void borrow(int frames, long room) {
        List<PageRange> got = new ArrayList<>();
        boolean wasRefused = true;
        try {
            long size = perSlab;
            for (long lacking = frames, left = room; size > 0 && lacking > 0 && left >= frameBytes; ) {
                long bytes = pages(Math.min(size, left / frameBytes));
                PageRange slab = source.borrow(bytes);
                if (slab == null) {
                    size = bytes <= pageSize ? 0 : Math.min(size, left / frameBytes) / 2;
                } else {
                    got.add(slab);
                    lacking -= bytes / frameBytes;
                    left -= bytes;
                }
            }
            wasRefused = size == 0;
        } finally {
            endGrowth(got, wasRefused);
        }
    }

    private void endGrowth(List<PageRange> got, boolean wasRefused) {
        monitor.run(() -> {
            got.forEach(this::carve);
            growing = false;
            refused = wasRefused;
            growths++;
            List<Runnable> actions = List.copyOf(afterGrowth);
            afterGrowth.clear();
            actions.forEach(Runnable::run);
        });
    }

    private void carve(PageRange slab) {
        List<Frame> carved = new ArrayList<>();
        for (long offset = 0; offset + frameBytes <= slab.byteSize(); offset += frameBytes) {
            carved.add(new Frame(slab, offset, frameBytes));
        }
        slabs.add(carved);
        free.addAll(carved);
        borrowed += slab.byteSize();
        count += carved.size();
    }

    public boolean growing() {
        return growing;
    }

    Frame take() {
        return free.removeFirst();
    }

    void give(Frame frame) {
        free.addFirst(frame);
    }

    /** Takes out a slab that nothing refers to, after having each of its cached frames freed. */
    @Nullable
    PageRange removeIdleSlab(Consumer<Frame> evict) {
        for (List<Frame> frames : slabs.reversed()) {
            if (frames.stream().noneMatch(Frame::inUse)) {
                PageRange slab = frames.getFirst().slab;
                frames.stream().filter(frame -> frame.key() != null).forEach(evict);
                free.removeIf(frame -> frame.slab.equals(slab));
                slabs.remove(frames);
                borrowed -= slab.byteSize();
                count -= frames.size();
                return slab;
            }
        }
        return null;
    }

    public List<PageRange> all() {
        return slabs.stream().map(frames -> frames.getFirst().slab).toList();
    }
}

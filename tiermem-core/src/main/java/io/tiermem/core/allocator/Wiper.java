package io.tiermem.core.allocator;

import io.tiermem.api.spi.DeviceSpace.Piece;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.core.page.PageRange;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Zeroes much pinned memory, on several threads.
 *
 * <p>It goes by frames and not by ranges, because an arena's many chunks usually have adjacent frames. A processor zeroes
 * a run that is larger than its cache without reading it first, which is more than twice as fast.
 */
final class Wiper {
    /** A run of frames is not cut into parts of this size or less, which is that of a common last cache. */
    private static final long LONG_RUN_BYTES = 32 << 20;
    /** Less than this is likely to be in the closing thread's caches, where another thread would only slow it. */
    private static final int PAGES_PER_THREAD = 8;

    private static final int MOST_THREADS = Math.min(4, Runtime.getRuntime().availableProcessors());

    private Wiper() {}

    /** Zeroes ranges that begin at a page, and perhaps the rest of their last pages. */
    static void zero(Chunks source, List<PageRange> ranges) {
        long pageSize = source.pageSize();
        List<Runnable> jobs = new ArrayList<>();
        Map<FrameStore, BitSet> wholeFrames = new LinkedHashMap<>();
        long bytes = ranges.stream().mapToLong(PageRange::byteSize).sum();
        for (PageRange range : ranges) {
            for (Piece piece : range.pieces(0)) {
                if (piece.byteSize() == pageSize || bytes > LONG_RUN_BYTES) {
                    wholeFrames
                            .computeIfAbsent(piece.store(), _ -> new BitSet())
                            .set(piece.frame());
                } else {
                    jobs.add(() -> piece.store()
                            .frame(piece.frame())
                            .asSlice(0, piece.byteSize())
                            .fill((byte) 0));
                }
            }
        }
        wholeFrames.forEach((store, frames) -> jobs.addAll(runs(store, frames, pageSize)));
        run(source, jobs, Math.min(Math.min(MOST_THREADS, jobs.size()), bytes / pageSize / PAGES_PER_THREAD));
    }

    /** Cuts long runs into as many parts as stay long, and short ones into frames, for the threads to share. */
    private static List<Runnable> runs(FrameStore store, BitSet frames, long pageSize) {
        List<Runnable> jobs = new ArrayList<>();
        for (int first = frames.nextSetBit(0); first >= 0; first = frames.nextSetBit(frames.nextClearBit(first))) {
            int length = frames.nextClearBit(first) - first;
            int longParts = (int) (length / (LONG_RUN_BYTES / pageSize + 1));
            int parts = longParts == 0 ? length : Math.min(MOST_THREADS, longParts);
            for (int part = 0; part < parts; part++) {
                int from = first + length * part / parts;
                int to = first + length * (part + 1) / parts;
                jobs.add(() -> store.zero(from, to - from));
            }
        }
        return jobs;
    }

    /** Waits only for jobs that a helper has begun, so it makes no difference if none ever runs. */
    private static void run(Chunks source, List<Runnable> jobs, long threads) {
        var next = new AtomicInteger();
        var done = new Semaphore(0);
        Runnable work = () -> {
            for (int i; (i = next.getAndIncrement()) < jobs.size(); ) {
                try {
                    jobs.get(i).run();
                } finally {
                    done.release();
                }
            }
        };
        for (int i = 1; i < threads; i++) {
            source.submit(work);
        }
        work.run();
        done.acquireUninterruptibly(jobs.size());
    }
}

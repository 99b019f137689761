package io.tiermem.core.allocator;

import io.tiermem.api.Tier;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The bytes of packed buffers, one after another in chunks of a page, which spill like any others.
 *
 * <p>Copies are only ever appended, and a chunk goes back with its last. A buffer gives up a copy in a chunk that has
 * become thin as soon as it has its bytes back, so the chunks that are in use stay at least half full.
 *
 * <p>Bytes pass through the Java heap, so that one frame is enough to move them. One thread adds at a time. The monitor
 * guards the books, and is never held during a call to {@link Chunks}.
 */
final class Copies {
    /** Packing is optional, so it waits only this long for a frame. */
    private static final long PATIENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** A chunk of copies. */
    private static final class Log {
        final PageRange range;
        long end;
        long liveBytes;

        Log(PageRange range) {
            this.range = range;
        }
    }

    /** The bytes of one buffer. */
    final class Copy {
        private final Log log;
        private final long offset;
        private final int byteSize;

        private Copy(Log log, int byteSize) {
            this.log = log;
            this.byteSize = byteSize;
            offset = log.end;
            log.end += byteSize;
            log.liveBytes += byteSize;
        }

        private PageRange range(Access access) {
            return new PageRange(log.range.region, offset, byteSize, access);
        }

        void restoreTo(PageRange target) {
            transfer(range(Access.READ), target, Long.MAX_VALUE);
        }

        boolean inThinChunk() {
            synchronized (Copies.this) {
                return !log.equals(current) && log.liveBytes < log.range.byteSize() / 2;
            }
        }

        /** Frees it, without waiting. */
        void free() {
            if (remove(this)) {
                source.free(log.range, false);
            }
        }
    }

    private final Chunks source;
    private final String name;
    private final Tier preferred;
    private final Set<Log> logs = new HashSet<>();
    /** The chunk that is being filled. */
    private @Nullable Log current;

    private boolean closed;

    Copies(Chunks source, String name, Tier preferred) {
        this.source = source;
        this.name = name;
        this.preferred = preferred;
    }

    /** Copies a range of less than a page. */
    Copy add(PageRange original) {
        int byteSize = (int) original.byteSize();
        Copy copy = append(byteSize);
        if (copy == null) {
            copy = startChunk(byteSize);
        }
        try {
            transfer(original, copy.range(Access.WRITE), PATIENCE_NANOS);
            return copy;
        } catch (RuntimeException | Error e) {
            copy.free();
            endCurrent(); // Its page may be the damaged one.
            throw e;
        }
    }

    private synchronized @Nullable Copy append(int byteSize) {
        return current == null || current.end + byteSize > current.range.byteSize()
                ? null
                : new Copy(current, byteSize);
    }

    private Copy startChunk(int byteSize) {
        var log = new Log(source.allocate(name, source.pageSize(), preferred));
        synchronized (this) {
            if (!closed) {
                logs.add(log);
                current = log;
                return new Copy(log, byteSize);
            }
        }
        source.free(log.range, true);
        throw Heap.closed(name);
    }

    private void transfer(PageRange from, PageRange to, long mostNanos) {
        var bytes = MemorySegment.ofArray(new byte[(int) from.byteSize()]);
        source.use(from, mostNanos, bytes::copyFrom);
        source.use(to, mostNanos, target -> target.copyFrom(bytes));
    }

    private synchronized void endCurrent() {
        current = null;
    }

    /** Takes a copy off the books, and returns whether its chunk should go back. */
    private synchronized boolean remove(Copy copy) {
        copy.log.liveBytes -= copy.byteSize;
        if (copy.log.liveBytes > 0) {
            return false;
        }
        current = copy.log.equals(current) ? null : current;
        return logs.remove(copy.log);
    }

    void close() {
        List<Log> all;
        synchronized (this) {
            closed = true;
            current = null;
            all = List.copyOf(logs);
            logs.clear();
        }
        all.forEach(log -> source.free(log.range, true));
    }
}

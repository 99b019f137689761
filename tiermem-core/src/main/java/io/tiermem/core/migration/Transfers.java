package io.tiermem.core.migration;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Place;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.coherence.Coherence;
import io.tiermem.core.coherence.Content.Home;
import io.tiermem.core.page.Page;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The bytes that each kind of move copies, and what that does to the page's home. */
final class Transfers {
    /**
     * One job.
     *
     * @param bytes what it copies from the one place to the other
     * @param work runs without the lock
     * @param succeeded runs under the lock if the work did not throw
     */
    record Job(@Nullable Place from, @Nullable Place to, long bytes, Runnable work, Runnable succeeded) {}

    /** The system had no memory for a frame within the budget. */
    static final class NoMemory extends RuntimeException {
        private static final long serialVersionUID = 1L;

        NoMemory(TierMemException cause) {
            super(cause.getMessage(), cause);
        }
    }

    private final Platform platform;
    private final Scratch scratch;

    Transfers(Platform platform, Scratch scratch) {
        this.platform = platform;
        this.scratch = scratch;
    }

    /** How to read a page from its home. */
    record Reader(Place from, long bytes, Consumer<MemorySegment> fill) {}

    /**
     * Fills a page's frame, from another copy or else from its home, and installs it. A reused frame is always
     * overwritten whole, so no old byte shows, except in a slice cache, which shows only what it has read.
     */
    Job load(Page page, @Nullable Page source, boolean demand) {
        if (!page.onHost()) {
            return source != null
                    ? DeviceTransfers.copy(page, source, demand)
                    : DeviceTransfers.fetch(page, home(page), demand);
        }
        FrameStore store = page.pool().frames();
        int frame = page.frame;
        Reader reader = source == null
                ? home(page)
                : new Reader(
                        source.pool().store,
                        platform.pageSize(),
                        _ -> page.area.onDevice(source.side).download(page.index, store, frame, demand));
        Runnable work = () -> {
            MemorySegment memory = memoryOf(store, frame);
            if (reader != null) {
                reader.fill.accept(memory);
            } else if (!page.area.discardable()) {
                memory.fill((byte) 0);
            }
            page.area.space.install(page.index, store, frame);
        };
        return reader == null
                ? new Job(null, store, 0, work, () -> {})
                : new Job(
                        reader.from,
                        store,
                        reader.bytes,
                        work,
                        () -> page.area.account.moved(reader.from.tier(), store.tier(), reader.bytes));
    }

    /** Returns null if the page needs only zeros. */
    private @Nullable Reader home(Page page) {
        if (page.blank || page.content.home == Home.ZEROS) {
            return null;
        } else if (page.area.space instanceof FileSpace file) {
            long bytes = Math.min(platform.pageSize(), file.byteSize() - page.index * platform.pageSize());
            return new Reader(file, bytes, frame -> file.read(page.index, frame));
        }
        return new Reader(scratch.drive(Scratch.slot(page)), platform.pageSize(), frame -> scratch.read(page, frame));
    }

    private static MemorySegment memoryOf(FrameStore store, int frame) {
        return needingMemory(() -> store.frame(frame));
    }

    static <T> T needingMemory(Supplier<T> call) {
        try {
            return call.get();
        } catch (TierMemException e) {
            throw e.reason() == Reason.NO_CAPACITY ? new NoMemory(e) : e;
        }
    }

    /** Takes a page out of its frame: to another tier, or home, written first if it is dirty. */
    Job depart(Page page) {
        if (!page.onHost()) {
            return DeviceTransfers.vacate(page);
        } else if (page.target != null) {
            return move(page, page.target.frames(), page.targetFrame);
        }
        Runnable vacate = () -> page.area.space.vacate(page.index);
        return page.dirty() ? write(page, vacate) : new Job(null, null, 0, vacate, () -> {});
    }

    /** Writes a dirty page home. It stays dirty unless all of the job succeeds. */
    Job write(Page page, Runnable then) {
        FrameStore store = page.pool().frames();
        int frame = page.frame;
        int destination = scratch.destination(page);
        Drive drive = scratch.drive(destination);
        long start = platform.nanoTime();
        Runnable work = () -> {
            scratch.write(page, destination, store.frame(frame));
            scratch.timed(destination, platform.nanoTime() - start);
            then.run();
        };
        return new Job(store, drive, platform.pageSize(), work, () -> {
            Coherence.writtenHome(page);
            page.area.account.moved(store.tier(), Tier.NVME, platform.pageSize());
        });
    }

    private Job move(Page page, FrameStore to, int toFrame) {
        FrameStore from = page.pool().frames();
        int fromFrame = page.frame;
        return new Job(
                from,
                to,
                platform.pageSize(),
                () -> relocate(page, from, fromFrame, to, toFrame),
                () -> count(page, from, to));
    }

    /** Moves a cold page to the spare frame, and a hot one to the frame that it leaves; or moves neither. */
    Job exchange(Page hot, Page cold, int spare) {
        FrameStore slow = hot.pool().frames();
        FrameStore fast = cold.pool().frames();
        int hotFrame = hot.frame;
        int coldFrame = cold.frame;
        Runnable work = () -> {
            relocate(cold, fast, coldFrame, slow, spare);
            try {
                relocate(hot, slow, hotFrame, fast, coldFrame);
            } catch (RuntimeException e) {
                fast.frame(coldFrame).copyFrom(slow.frame(spare));
                putBack(cold, fast, coldFrame);
                throw e;
            }
        };
        return new Job(slow, fast, platform.pageSize(), work, () -> {
            count(hot, slow, fast);
            count(cold, fast, slow);
        });
    }

    private void count(Page page, FrameStore from, FrameStore to) {
        page.area.account.moved(from.tier(), to.tier(), platform.pageSize());
    }

    private static void relocate(Page page, FrameStore from, int fromFrame, FrameStore to, int toFrame) {
        memoryOf(to, toFrame).copyFrom(from.frame(fromFrame));
        try {
            page.area.space.install(page.index, to, toFrame);
        } catch (RuntimeException e) {
            putBack(page, from, fromFrame);
            throw e;
        }
    }

    /** Undoes a failed install, which left the page vacant. If that fails too, the region must never be touched again. */
    private static void putBack(Page page, FrameStore store, int frame) {
        try {
            page.area.space.install(page.index, store, frame);
        } catch (RuntimeException e) {
            var failure = new TierMemException(
                    Reason.IO,
                    "A page of " + page.area.name + " could not be mapped again; close the region. " + e.getMessage(),
                    e);
            page.area.failure = failure;
            throw failure;
        }
    }
}

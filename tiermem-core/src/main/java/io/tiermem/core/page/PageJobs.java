package io.tiermem.core.page;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.DeviceSpace;
import io.tiermem.api.spi.Drive;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Place;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Store;
import io.tiermem.core.page.Content.Home;
import io.tiermem.core.page.Content.ScratchCopy;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The bytes that each kind of move copies, and what that does to the page's home. */
final class PageJobs {
    /**
     * One job.
     *
     * @param bytes what it copies from the one place to the other
     * @param work runs without the lock
     * @param ended runs under the lock, and hears whether the work succeeded
     */
    record Job(@Nullable Place from, @Nullable Place to, long bytes, Runnable work, Consumer<Boolean> ended) {
        /** Returns a job that only changes mappings, or zeroes a frame of the target. */
        static Job copyingNothing(@Nullable Place to, Runnable work) {
            return new Job(null, to, 0, work, _ -> {});
        }

        /** Returns a job that copies to the tier of a page. */
        static Job loading(Page page, Place from, long bytes, Runnable work) {
            Store to = page.ledger().store;
            return new Job(
                    from,
                    to,
                    bytes,
                    work,
                    ifSucceeded(() -> page.region.account.traffic.countTransfer(from.tier(), to.tier(), bytes)));
        }
    }

    static Consumer<Boolean> ifSucceeded(Runnable books) {
        return succeeded -> {
            if (succeeded) {
                books.run();
            }
        };
    }

    /** The cause of a failure in which the system had no memory for a frame within the budget. */
    static final class NoMemory extends RuntimeException {
        private static final long serialVersionUID = 1L;

        NoMemory(TierMemException cause) {
            super(cause.getMessage(), cause);
        }
    }

    private final Platform platform;
    private final Scratch scratch;

    PageJobs(Platform platform, Scratch scratch) {
        this.platform = platform;
        this.scratch = scratch;
    }

    /** How to read a page from its home, into a frame of the host or onto a device. */
    record Reader(Place from, long bytes, Consumer<MemorySegment> toHost, Consumer<DeviceSpace> toDevice) {}

    /**
     * Fills a page's frame from its home, and installs it. A reused frame is always overwritten whole, so no old byte
     * shows, except in a slice cache, which shows only what it has read.
     */
    Job fetch(Page page, boolean demand) {
        Reader reader = home(page, demand);
        if (!page.onHost()) {
            return DeviceJobs.fetch(page, reader, demand);
        }
        FrameStore store = page.ledger().frames();
        int frame = page.frame;
        Runnable work = () -> {
            MemorySegment memory = memoryOf(store, frame);
            if (reader != null) {
                reader.toHost.accept(memory);
            } else if (!page.region.discardable()) {
                memory.fill((byte) 0);
            }
            page.region.space.install(page.index, store, frame);
        };
        return reader == null ? Job.copyingNothing(store, work) : Job.loading(page, reader.from, reader.bytes, work);
    }

    /** Returns null if the page needs only zeros. */
    private @Nullable Reader home(Page page, boolean demand) {
        if (page.blank || page.content.home == Home.ZEROS) {
            return null;
        } else if (page.region.space instanceof FileSpace file) {
            long bytes = Math.min(platform.pageSize(), file.byteSize() - page.index * platform.pageSize());
            return new Reader(file, bytes, frame -> file.read(page.index, frame), space -> {
                if (bytes < platform.pageSize()) {
                    space.zero(page.index, demand);
                }
                space.read(page.offset(), file, page.offset(), bytes, demand);
            });
        }
        ScratchCopy copy = page.content.onScratch;
        return new Reader(
                scratch.drive(Scratch.slot(page, copy)),
                platform.pageSize(),
                frame -> scratch.read(page, copy, frame),
                space -> scratch.read(page, copy, space, demand));
    }

    static MemorySegment memoryOf(FrameStore store, int frame) {
        return needingMemory(() -> store.frame(frame));
    }

    static <T> T needingMemory(Supplier<T> call) {
        try {
            return call.get();
        } catch (TierMemException e) {
            throw e.reason() == Reason.NO_CAPACITY
                    ? new TierMemException(Reason.NO_CAPACITY, String.valueOf(e.getMessage()), new NoMemory(e))
                    : e;
        }
    }

    /** Takes a page out of its frame: to another tier, or home, written first if it is dirty. */
    Job depart(Page page) {
        if (!page.onHost()) {
            return DeviceJobs.vacate(page);
        } else if (page.target != null) {
            return move(page, page.target.frames(), page.targetFrame);
        }
        Runnable vacate = () -> page.region.space.vacate(page.index);
        return page.dirty() ? write(page, vacate) : Job.copyingNothing(null, vacate);
    }

    /** Writes a dirty page home. It stays dirty unless all of the job succeeds. */
    Job write(Page page, Runnable then) {
        FrameStore store = page.ledger().frames();
        int frame = page.frame;
        int destination = scratch.destination(page);
        Drive drive = scratch.drive(destination);
        long start = platform.nanoTime();
        var copy = new AtomicReference<>(page.content.onScratch);
        Runnable work = () -> {
            ScratchCopy prepared = scratch.prepareWrite(page, Objects.requireNonNull(copy.get()), destination);
            copy.set(prepared);
            copy.set(scratch.write(page, prepared, store.frame(frame)));
            scratch.timed(destination, platform.nanoTime() - start);
            then.run();
        };
        return new Job(store, drive, platform.pageSize(), work, succeeded -> {
            page.content.onScratch = Objects.requireNonNull(copy.get());
            if (succeeded) {
                Coherence.writtenHome(page);
                page.region.account.traffic.countTransfer(store.tier(), Tier.NVME, platform.pageSize());
            }
        });
    }

    private Job move(Page page, FrameStore to, int toFrame) {
        FrameStore from = page.ledger().frames();
        int fromFrame = page.frame;
        return new Job(
                from,
                to,
                platform.pageSize(),
                () -> relocate(page, from, fromFrame, to, toFrame),
                ifSucceeded(() -> count(page, from, to)));
    }

    /** Moves a cold page to the spare frame, and a hot one to the frame that it leaves; or moves neither. */
    Job exchange(Page hot, Page cold, int spare) {
        FrameStore slow = hot.ledger().frames();
        FrameStore fast = cold.ledger().frames();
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
        return new Job(slow, fast, platform.pageSize(), work, ifSucceeded(() -> {
            count(hot, slow, fast);
            count(cold, fast, slow);
        }));
    }

    private void count(Page page, FrameStore from, FrameStore to) {
        page.region.account.traffic.countTransfer(from.tier(), to.tier(), platform.pageSize());
    }

    private static void relocate(Page page, FrameStore from, int fromFrame, FrameStore to, int toFrame) {
        memoryOf(to, toFrame).copyFrom(from.frame(fromFrame));
        try {
            page.region.space.install(page.index, to, toFrame);
        } catch (RuntimeException e) {
            putBack(page, from, fromFrame);
            throw e;
        }
    }

    /**
     * Undoes a failed install, which left the page vacant. If that fails too, the region must never be touched again.
     */
    private static void putBack(Page page, FrameStore store, int frame) {
        try {
            page.region.space.install(page.index, store, frame);
        } catch (RuntimeException e) {
            var failure = new TierMemException(
                    Reason.IO,
                    "A page of " + page.region.name + " could not be mapped again; close the region. " + e.getMessage(),
                    e);
            page.region.failure = failure;
            throw failure;
        }
    }
}

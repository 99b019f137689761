package io.tiermem.core.slice;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.block.Load;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.DeviceCopies.Copy;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads slices into their pinned frames: those of leases first, and those of hints when slots are left. */
final class SliceLoads {
    /** One frame's read. Its hold keeps the frame and its pages until it ends. */
    static final class Read extends Load {
        final Frame frame;
        private final Hold hold;

        /** A lease raises it. The host's cache reads it under its own lock. */
        private volatile Urgency urgency;

        /** The slice's bytes in the host's cache, if a device's read takes them from there. */
        private @Nullable Loan loan;

        private Read(Frame frame, Hold hold, Urgency urgency) {
            this.frame = frame;
            this.hold = hold;
            this.urgency = urgency;
        }
    }

    /** Larger reads cost more in bytes than in calls, and gain nothing from a batch. */
    private static final long LARGEST_BATCHED = 64 << 10;

    private final Monitor monitor;
    private final SliceOwner owner;
    private final FrameSizes sizes;
    private final TransferQueue<Read> queue;
    private long hintedBytes;
    private long bytesRead;

    SliceLoads(Monitor monitor, SliceOwner owner, FrameSizes sizes) {
        this.monitor = monitor;
        this.owner = owner;
        this.sizes = sizes;
        queue = new TransferQueue<>(monitor, Platform.QUEUE_DEPTH);
    }

    /** Returns the load that gives a pinned frame its slice. A new one is added to a list, to be queued. */
    Load fill(Frame frame, Hold hold, Urgency urgency, List<Read> fresh) {
        if (frame.load == null) {
            var read = new Read(frame, hold, urgency);
            frame.load = read;
            hold.retain();
            fresh.add(read);
            hintedBytes += urgency == Urgency.BACKGROUND ? frame.slice.byteSize() : 0;
        } else if (urgency == Urgency.DEMAND) {
            hurry(frame);
        }
        return frame.load;
    }

    /** Moves a frame's read ahead of the hints, if a hint asked for it. */
    void hurry(Frame frame) {
        if (frame.load instanceof Read read && read.urgency == Urgency.BACKGROUND) {
            read.urgency = Urgency.DEMAND;
            hintedBytes -= frame.slice.byteSize();
            var _ = queue.promote(read);
        }
    }

    void queue(List<Read> reads) {
        reads.forEach(read -> queue.add(read.urgency, List.of(read)));
    }

    /** Queues each read once the host's cache has its slice, or has declined to. Call it without the lock. */
    void queueOver(Lender host, List<Read> reads, Urgency urgency, boolean once) {
        Map<SliceKey, Read> bySlice = new LinkedHashMap<>();
        reads.forEach(read -> bySlice.put(read.frame.slice, read));
        host.lend(
                bySlice.keySet(),
                urgency == Urgency.DEMAND && !once,
                slice -> Objects.requireNonNull(bySlice.get(slice)).urgency,
                once,
                loans -> monitor.run(() -> {
                    for (Loan loan : loans) {
                        Read read = Objects.requireNonNull(bySlice.get(loan.slice()));
                        read.loan = loan;
                        queue(List.of(read));
                    }
                }));
    }

    void step() {
        while (queue.canStart(Urgency.DEMAND)) {
            start(Urgency.DEMAND);
        }
        while (queue.canStart(Urgency.BACKGROUND) && queue.running() < Platform.QUEUE_DEPTH) {
            start(Urgency.BACKGROUND);
        }
    }

    /**
     * Starts the next read, together with those behind it that also copy from the host's cache, or that are small reads
     * from the same file for the same lease.
     */
    private void start(Urgency urgency) {
        List<Read> batch = new ArrayList<>(List.of(queue.take(urgency)));
        long bytes = batch.getFirst().frame.slice.byteSize();
        for (Read next; lent(batch.getFirst()) && (next = queue.peek(urgency)) != null && lent(next); ) {
            bytes += next.frame.slice.byteSize();
            if (bytes > sizes.batchBytes()) {
                break;
            }
            batch.add(queue.take(urgency));
        }
        while (batch.size() < readsAtOnce(batch.getFirst()) && goesWith(batch.getFirst(), queue.peek(urgency))) {
            batch.add(queue.take(urgency));
        }
        List<Copy> copies = batch.stream().map(this::copy).toList();
        queue.start(urgency, owner.transfer(copies, urgency, (moved, failure) -> {
            bytesRead += moved == null ? 0 : moved;
            batch.forEach(read -> end(read, failure));
        }));
    }

    private int readsAtOnce(Read read) {
        return owner.side() == Page.HOST && small(read) ? ((FileSpace) read.frame.slice.file().space).readsAtOnce() : 1;
    }

    private static boolean small(Read read) {
        return read.frame.slice.byteSize() <= LARGEST_BATCHED;
    }

    private static boolean goesWith(Read first, @Nullable Read next) {
        return next != null
                && small(next)
                && next.hold.equals(first.hold)
                && next.frame.slice.file().equals(first.frame.slice.file());
    }

    private static boolean lent(Read read) {
        return read.loan != null && read.loan.bytes() != null;
    }

    /** From a file, a large slice is read in whole sectors. */
    private Copy copy(Read read) {
        SliceKey slice = read.frame.slice;
        if (read.loan != null && read.loan.bytes() != null) {
            return new Copy(read.loan.bytes(), sizes.bytes(read.frame));
        }
        long size = sizes.readBytes(slice);
        return new Copy(new PageRange(slice.file(), slice.offset() - sizes.lead(slice), size, Access.READ), (PageRange)
                read.frame.memory.slice(0, size));
    }

    private void end(Read read, @Nullable TierMemException failure) {
        read.frame.load = failure == null ? Load.DONE : null;
        hintedBytes -= read.urgency == Urgency.BACKGROUND ? read.frame.slice.byteSize() : 0;
        read.hold.release();
        if (read.loan != null) {
            Monitor.afterUnlock(read.loan.giveBack());
        }
        read.end(failure == null, failure);
    }

    /** Returns the size of the reads for hints that have not ended. */
    long hintedBytes() {
        return hintedBytes;
    }

    long bytesRead() {
        return bytesRead;
    }
}

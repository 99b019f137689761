package io.tiermem.core.slice;

import io.tiermem.api.spi.FileSpace;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.block.Load;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Reads slices into their pinned frames: those of leases first, and those of hints when slots are left. */
final class SliceLoads {
    /** One frame's read. Its hold keeps the frame and its pages until it ends. */
    private static final class Read extends Load {
        final Frame frame;
        final Hold hold;

        Read(Frame frame, Hold hold) {
            this.frame = frame;
            this.hold = hold;
        }
    }

    private final Platform platform;
    private final SliceOwner owner;
    private final FrameSizes sizes;
    private final TransferQueue<Read> queue;
    private long hintedBytes;
    private long bytesRead;

    SliceLoads(Platform platform, Monitor monitor, SliceOwner owner, FrameSizes sizes) {
        this.platform = platform;
        this.owner = owner;
        this.sizes = sizes;
        queue = new TransferQueue<>(monitor, Platform.QUEUE_DEPTH);
    }

    /** Returns the load that gives a pinned frame its slice, queueing one if there is none. */
    Load fill(Frame frame, Hold hold, Urgency urgency) {
        if (frame.load == null) {
            var read = new Read(frame, hold);
            frame.load = read;
            hold.retain();
            queue.add(urgency, List.of(read));
            hintedBytes += urgency == Urgency.BACKGROUND ? frame.slice.byteSize() : 0;
        } else if (urgency == Urgency.DEMAND && frame.load instanceof Read read && queue.promote(read)) {
            hintedBytes -= frame.slice.byteSize();
        }
        return frame.load;
    }

    void step() {
        while (queue.canStart(Urgency.DEMAND)) {
            start(Urgency.DEMAND);
        }
        while (queue.canStart(Urgency.BACKGROUND) && queue.running() < Platform.QUEUE_DEPTH) {
            start(Urgency.BACKGROUND);
        }
    }

    private void start(Urgency urgency) {
        Read read = queue.take(urgency);
        SliceKey slice = read.frame.slice;
        var target = (PageRange) read.frame.memory.slice(0, sizes.readBytes(slice));
        long offset = slice.offset() - sizes.lead(slice);
        queue.start(
                urgency,
                new Transfer<>(
                        job -> platform.submit(
                                (FileSpace) slice.file().space,
                                target.hostStore(),
                                target.byteSize(),
                                urgency == Urgency.DEMAND,
                                job),
                        () -> CompletableFuture.completedFuture(owner.read(slice.file(), offset, target)),
                        (bytes, failure) -> {
                            read.frame.load = failure == null ? Load.DONE : null;
                            bytesRead += bytes == null ? 0 : bytes;
                            hintedBytes -= urgency == Urgency.BACKGROUND ? slice.byteSize() : 0;
                            read.hold.release();
                            read.end(failure == null, failure);
                        }));
    }

    /** Returns the size of the reads for hints that have not ended. */
    long hintedBytes() {
        return hintedBytes;
    }

    long bytesRead() {
        return bytesRead;
    }
}

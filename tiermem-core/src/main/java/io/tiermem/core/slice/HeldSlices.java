package io.tiermem.core.slice;

import io.tiermem.api.SliceLease;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.page.Slice;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;

/** A lease on slices, which waits for each slice when its bytes are asked for. */
final class HeldSlices implements SliceLease {
    /** One slice of the lease: where its bytes are, once the read has ended. */
    record Part(Key key, Slice bytes, Read read) {}

    private final SliceHost host;
    private final List<Part> parts;
    private final LongConsumer onStall;
    private final Runnable onClose;
    private final AtomicBoolean closed = new AtomicBoolean();

    HeldSlices(SliceHost host, List<Part> parts, LongConsumer onStall, Runnable onClose) {
        this.host = host;
        this.parts = parts;
        this.onStall = onStall;
        this.onClose = onClose;
    }

    private Part part(int index) {
        if (closed.get()) {
            throw new IllegalStateException("The lease is closed");
        }
        return parts.get(index);
    }

    @Override
    public boolean ready(int index) {
        return part(index).read.ended();
    }

    @Override
    public MemorySegment segment(int index) {
        Part part = part(index);
        if (!part.read.ended()) {
            await(part);
        }
        RuntimeException failure = part.read.failure();
        if (failure instanceof TierMemException e) {
            throw new TierMemException(e.reason(), String.valueOf(e.getMessage()), e); // With the caller's stack.
        } else if (failure != null) {
            throw new IllegalStateException(failure.getMessage(), failure);
        }
        return part.bytes.view(Arena.global());
    }

    private void await(Part part) {
        Platform platform = host.platform();
        long start = platform.nanoTime();
        Signal signal = platform.newSignal();
        part.read.fireAtEnd(signal);
        try {
            signal.await(host.timeoutNanos());
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it waited for a slice", e);
        } finally {
            onStall.accept(platform.nanoTime() - start);
        }
        if (!part.read.ended()) {
            throw new TierMemException(
                    Reason.TIMEOUT,
                    "The read of " + part.key.range() + " did not end in "
                            + TimeUnit.NANOSECONDS.toMillis(host.timeoutNanos())
                            + " ms; check the drive, or raise the timeout");
        }
    }

    @Override
    public long address(int index) {
        return segment(index).address();
    }

    @Override
    public void close() {
        if (!closed.getAndSet(true)) {
            onClose.run();
        }
    }
}

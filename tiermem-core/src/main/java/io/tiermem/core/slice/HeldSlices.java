package io.tiermem.core.slice;

import io.tiermem.api.SliceLease;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.block.Load;
import io.tiermem.core.page.Page;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongConsumer;

/** A lease on slices, which waits for each slice when its bytes are asked for. */
final class HeldSlices implements SliceLease {
    /** One slice of the lease: where its bytes are, once the read has ended. */
    record Part(SliceKey key, PageRange bytes, Load load) {}

    private final Platform platform;
    private final Monitor monitor;
    private final int side;
    private final long timeoutNanos;
    private final List<Part> parts;
    private final LongConsumer onStall;
    private final Runnable onClose;
    private final AtomicBoolean closed = new AtomicBoolean();

    HeldSlices(
            Platform platform,
            Monitor monitor,
            int side,
            long timeoutNanos,
            List<Part> parts,
            LongConsumer onStall,
            Runnable onClose) {
        this.platform = platform;
        this.monitor = monitor;
        this.side = side;
        this.timeoutNanos = timeoutNanos;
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
        return part(index).load.ended();
    }

    @Override
    public MemorySegment segment(int index) {
        if (side != Page.HOST) {
            throw new UnsupportedOperationException("The host cannot touch a device's memory; use the lease's address");
        }
        return arrived(index).view(Arena.global());
    }

    private PageRange arrived(int index) {
        Part part = part(index);
        if (!part.load.ended()) {
            await(part);
        }
        TierMemException failure = part.load.failure();
        if (failure != null) {
            // If the file or the cache was closed meanwhile, then that is the cause.
            part.key.file().requireUsable();
            if (!part.bytes.region.usable()) {
                throw new IllegalStateException("The slice cache is closed");
            }
            throw new TierMemException(failure.reason(), String.valueOf(failure.getMessage()), failure);
        }
        return part.bytes;
    }

    private void await(Part part) {
        long start = platform.nanoTime();
        Signal signal = platform.newSignal();
        monitor.run(() -> part.load.whenEnded(() -> Monitor.afterUnlock(signal::fire)));
        try {
            signal.await(timeoutNanos);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it waited for a slice", e);
        } finally {
            onStall.accept(platform.nanoTime() - start);
        }
        if (!part.load.ended()) {
            throw new TierMemException(
                    Reason.TIMEOUT,
                    "The read of " + part.key.range() + " did not end in "
                            + TimeUnit.NANOSECONDS.toMillis(timeoutNanos)
                            + " ms; check the drive, or raise the timeout");
        }
    }

    @Override
    public long address(int index) {
        return arrived(index).address(side);
    }

    @Override
    public void close() {
        if (!closed.getAndSet(true)) {
            onClose.run();
        }
    }
}

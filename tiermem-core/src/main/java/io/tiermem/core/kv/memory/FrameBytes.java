package io.tiermem.core.kv.memory;

import io.tiermem.api.Lease;
import io.tiermem.api.Side;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.page.Access;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import io.tiermem.core.transfer.Urgency;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.function.Function;

/** Reaches the bytes of frames, always under a lease on the host, since a GPU may hold newer ones. */
public final class FrameBytes {
    private final Platform platform;
    private final Side host;
    private final Memory memory;
    private final TransferQueue<Frame> fromGpus;

    public FrameBytes(Platform platform, Monitor monitor, Side host, Memory memory) {
        this.platform = platform;
        this.host = host;
        this.memory = memory;
        fromGpus = new TransferQueue<>(monitor, Integer.MAX_VALUE);
    }

    /** Runs an action on a thread of its own, where it may block. */
    public void soon(Runnable action) {
        var _ = platform.after(0, action);
    }

    /** Returns a transfer that works on some frames. It refers to them from now until it has ended. Needs the lock. */
    public <R> Transfer<R> transfer(
            List<Frame> frames,
            Access access,
            Executor threads,
            Function<List<MemorySegment>, CompletableFuture<R>> work,
            Transfer.Ending<R> ending) {
        frames.forEach(memory::retain);
        var leased = new CompletableFuture<Lease>();
        Executor onceLeased = job -> {
            var _ = host.leaseAsync(
                            frames.stream().map(frame -> frame.range(access)).toList())
                    .whenComplete((lease, refusal) -> {
                        Runnable start = () -> {
                            if (refusal == null ? leased.complete(lease) : leased.completeExceptionally(refusal)) {
                                job.run();
                            }
                        };
                        try {
                            threads.execute(start);
                        } catch (RuntimeException | Error e) {
                            // No thread took the job. It now only reports that failure, so it can run here.
                            if (leased.completeExceptionally(e)) {
                                Optional.ofNullable(lease).ifPresent(Lease::close);
                                job.run();
                            }
                        }
                    });
        };
        return new Transfer<>(
                onceLeased,
                () -> leased.thenCompose(_ ->
                                work.apply(frames.stream().map(Frame::bytes).toList()))
                        .whenComplete((_, _) -> {
                            var _ = leased.thenAccept(Lease::close);
                        }),
                (result, failure) -> {
                    ending.accept(result, failure);
                    frames.forEach(memory::release);
                });
    }

    /** Copies a block from the GPU that may have written it, and forgets it if that GPU is lost. Needs the lock. */
    public void bringHome(BlockKey key, Frame frame) {
        if (!platform.devices().isEmpty()) {
            Transfer.Ending<Boolean> ending = (_, failure) -> {
                if (failure != null && key.equals(frame.key())) {
                    memory.remove(key);
                }
            };
            fromGpus.start(
                    Urgency.BACKGROUND,
                    transfer(
                            List.of(frame),
                            Access.READ,
                            this::soon,
                            _ -> CompletableFuture.completedFuture(true),
                            ending));
        }
    }

    /**
     * Gives private frames their memory now, and clears what another tenant left in them. With GPUs it takes every
     * frame back from them, as one that is lost would fail the frame's next user. Call it without the lock.
     */
    public void clean(List<Frame> frames, long tenant) {
        boolean gpus = !platform.devices().isEmpty();
        List<Frame> due = frames.stream()
                .filter(frame -> gpus || !frame.lastOwner.equals(tenant))
                .toList();
        if (due.isEmpty()) {
            return;
        }
        try (Lease _ = host.lease(
                due.stream().map(frame -> frame.range(Access.OVERWRITE)).toList())) {
            for (Frame frame : due) {
                if (!frame.lastOwner.equals(tenant) && frame.lastOwner != Frame.Stain.NONE) {
                    frame.bytes().fill((byte) 0);
                }
                frame.lastOwner = tenant;
            }
        }
    }

    /**
     * Lets the caller's thread use the start of a frame. The arena is confined, since closing a shared one stops every
     * thread of the JVM. Call it without the lock.
     */
    public void show(Frame frame, Access access, long byteSize, Consumer<MemorySegment> use) {
        PageRange range = frame.range(access);
        try (Lease _ = host.lease(range);
                Arena arena = Arena.ofConfined()) {
            use.accept(range.view(arena).asSlice(0, byteSize));
        }
    }

    /** Copies a frame into a private one. Call it without the lock. */
    public void copy(Frame from, Frame to) {
        try (Lease _ = host.lease(List.of(from.range(Access.READ), to.range(Access.OVERWRITE)))) {
            to.bytes().copyFrom(from.bytes());
        }
        to.setWritten(true);
    }
}

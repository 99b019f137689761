package io.tiermem.shim;

import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A pool in shared memory. It is attached, detached or closed; a call that finds the file gone, cut or replaced detaches
 * and attaches again. Reads run on a few threads, and changes in order on one. The monitor guards only the state.
 *
 * <p>Callers never touch the mapping. If the file is cut during an access, the JVM turns the SIGBUS into an {@link
 * InternalError} that it throws a little later, and that must not land in an engine's code.
 */
final class SharedPool implements Pool {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");
    private static final int MAX_READERS = 4;
    private static final long RETRY = TimeUnit.MILLISECONDS.toNanos(200);

    private final PoolUri uri;
    private final long blockBytes;
    private final ThreadPoolExecutor readers =
            threads(Math.min(MAX_READERS, Runtime.getRuntime().availableProcessors()));
    private final ThreadPoolExecutor writer = threads(1);
    /** Not a constant, so it is never inlined, and the JVM throws a pending error by the time it returns. */
    private final MethodHandle safepoint = MethodHandles.empty(MethodType.methodType(void.class));

    private @Nullable PoolMemory attached;
    private @Nullable TierMemException refusal;
    private long refusedAt;
    private boolean closed;
    private volatile int longestChain;

    SharedPool(PoolUri uri, long blockBytes) {
        this.uri = uri;
        this.blockBytes = blockBytes;
        attached = attach();
        PoolLayout layout = attached.layout();
        long spare = uri.size() - layout.bytes();
        if (uri.size() > 0 && (spare < 0 || spare > 2 * blockBytes + (64 << 10))) {
            LOG.warn("The pool {} keeps its {}; size= applies only to a new pool", uri, Sizes.format(layout.bytes()));
        }
    }

    private static ThreadPoolExecutor threads(int count) {
        var factory = Thread.ofPlatform()
                .name("tiermem-pool")
                .daemon()
                .inheritInheritableThreadLocals(false)
                .factory();
        var threads = new ThreadPoolExecutor(count, count, 30, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), factory);
        threads.allowCoreThreadTimeOut(true);
        return threads;
    }

    private PoolMemory attach() {
        PoolMemory memory = uri.isDevice() ? PoolDevice.attach(uri, blockBytes) : PoolFile.attach(uri, blockBytes);
        longestChain = memory.layout().longestChain();
        return memory;
    }

    @Override
    public int longestChain() {
        return longestChain;
    }

    @Override
    public CompletableFuture<Integer> lookup(List<BlockKey> chain) {
        List<BlockKey> keys = List.copyOf(chain);
        return submit(readers, memory -> new PoolReader(memory).lookup(keys));
    }

    @Override
    public CompletableFuture<Boolean> read(BlockKey key, MemorySegment into) {
        return submit(readers, memory -> new PoolReader(memory).read(key, whole(into)));
    }

    @Override
    public CompletableFuture<Boolean> write(BlockKey key, MemorySegment from, @Nullable Duration lifetime) {
        return submit(writer, memory -> new PoolWriter(memory).write(key, whole(from), lifetime));
    }

    @Override
    public CompletableFuture<Void> delete(long tenant) {
        var done = new CompletableFuture<Void>();
        var _ = submit(writer, memory -> {
                    new PoolWriter(memory).delete(tenant);
                    return true;
                })
                .handle((_, failure) -> failure == null ? done.complete(null) : done.completeExceptionally(failure));
        return done;
    }

    private MemorySegment whole(MemorySegment block) {
        if (block.byteSize() != blockBytes) {
            throw uri.unusable(
                    Reason.BAD_INPUT, "a segment has " + block.byteSize() + " bytes", "pass blocks of " + blockBytes);
        }
        return block;
    }

    private <T> CompletableFuture<T> submit(ThreadPoolExecutor threads, Function<PoolMemory, T> job) {
        var result = new CompletableFuture<T>();
        try {
            threads.execute(() -> {
                try {
                    result.complete(run(job));
                } catch (TierMemException e) {
                    result.completeExceptionally(e);
                } catch (Throwable e) {
                    result.completeExceptionally(
                            new TierMemException(Reason.IO, "The pool " + uri + " failed: " + e, e));
                }
            });
        } catch (RejectedExecutionException _) {
            result.completeExceptionally(closedError());
        }
        return result;
    }

    private <T> T run(Function<PoolMemory, T> job) throws Throwable {
        for (int attempt = 0; attempt < 2; attempt++) {
            PoolMemory memory = enter();
            try {
                T result = runIfCurrent(memory, job);
                if (result != null) {
                    return result;
                }
                detach(memory);
            } finally {
                memory.leave();
            }
        }
        throw uri.unusable(Reason.IO, "it keeps being cut or replaced", "stop whatever does that");
    }

    private <T> @Nullable T runIfCurrent(PoolMemory memory, Function<PoolMemory, T> job) throws Throwable {
        try {
            try {
                return memory.isCurrent() ? job.apply(memory) : null;
            } finally {
                safepoint.invokeExact();
            }
        } catch (InternalError _) {
            return null;
        }
    }

    private synchronized PoolMemory enter() {
        if (closed) {
            throw closedError();
        }
        if (attached == null) {
            if (refusal != null && System.nanoTime() - refusedAt < RETRY) {
                throw new TierMemException(refusal.reason(), String.valueOf(refusal.getMessage()));
            }
            try {
                attached = attach();
            } catch (TierMemException e) {
                refusal = e;
                refusedAt = System.nanoTime();
                throw e;
            }
        }
        attached.enter();
        return attached;
    }

    private synchronized void detach(PoolMemory memory) {
        if (memory.equals(attached)) {
            attached = null;
            memory.leave();
        }
    }

    private TierMemException closedError() {
        return new TierMemException(Reason.UNAVAILABLE, "The pool " + uri + " is closed; open it again");
    }

    /** Calls that have begun end as usual, and those still queued fail. */
    @Override
    public synchronized void close() {
        closed = true;
        readers.shutdown();
        writer.shutdown();
        if (attached != null) {
            detach(attached);
        }
    }

    @Override
    public String toString() {
        return uri.toString();
    }
}

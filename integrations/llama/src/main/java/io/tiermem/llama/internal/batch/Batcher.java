package io.tiermem.llama.internal.batch;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.KvCache;
import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.internal.BlockStore;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.RequestQueue;
import io.tiermem.inference.internal.Snapshots;
import io.tiermem.inference.internal.WeightsDigest;
import io.tiermem.llama.internal.ffi.ModelFacts;
import io.tiermem.llama.internal.weights.RepackedWeights;
import io.tiermem.llama.internal.weights.Weights;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Answers a model's queue on a thread of its own. While no request runs, it holds no memory but the KV cache's. */
public final class Batcher implements AutoCloseable {
    /** Raise it when the bytes of a cached block or snapshot change. */
    private static final int STATE_VERSION = 1;

    /** The tokens of a step: llama.cpp's default, or fewer if its work buffers would crowd a small budget. */
    private static final int STEP_TOKENS = 512;

    private static final int SMALL_STEP_TOKENS = RequestQueue.MOST_RUNNING;

    private final ModelFacts model;
    private final Weights weights;
    private final TieredMemory memory;
    private final RequestQueue queue;
    private final Lock turn;
    private final Contexts contexts;
    private final ExecutorService thread = Executors.newSingleThreadExecutor(
            Thread.ofPlatform().daemon().name("tiermem-llama-batch").factory());

    /** Whether the thread is due to look at the queue again. */
    private final AtomicBoolean awake = new AtomicBoolean();

    private volatile @Nullable BlockStore store;
    private volatile StateStore states = StateStore.NONE;

    /** @param turn is held while the model's tensors point at this batcher's leases */
    public Batcher(ModelFacts model, Weights weights, TieredMemory memory, RequestQueue queue, Lock turn) {
        this.model = model;
        this.weights = weights;
        this.memory = memory;
        this.queue = queue;
        this.turn = turn;
        var usual = new Contexts(model, STEP_TOKENS);
        contexts =
                usual.bytes(usual.shape(1, 1)) <= shares().spare() / 3 ? usual : new Contexts(model, SMALL_STEP_TOKENS);
    }

    private MemoryShares shares() {
        return MemoryShares.of(memory, weights);
    }

    /** Adds a KV cache, before the first request. For a folder or a pool, new files are hashed in the background. */
    public void openCache(Consumer<KvCache.Builder> settings, List<Path> files, Boundaries boundaries) {
        boolean blocks = contexts.attentionOnly();
        long blockBytes = blocks ? contexts.blockBytes() : Snapshots.BLOCK_BYTES;
        long least = Math.ceilDiv(4 * blockBytes, PAGE_SIZE) * PAGE_SIZE;
        requireRoom(least);
        long most = shares().spare() - contexts.bytes(contexts.shape(1, 1)) - PAGE_SIZE;
        KvCache.Builder builder = memory.kvCache(blocks ? Contexts.BLOCK_TOKENS : Snapshots.BLOCK_TOKENS, blockBytes)
                .memory(Long.toString(Math.max(least, Math.min(shares().defaultCache(), most))));
        settings.accept(builder);
        String layout = "llama.cpp/" + STATE_VERSION + " " + model.library().release() + " f16 "
                + ByteOrder.nativeOrder() + (blocks ? " blocks of " + blockBytes : " snapshots");
        BlockStore opened = BlockStore.over(
                builder.build(),
                layout,
                () -> WeightsDigest.start(files, "gguf sha-256", () -> WeightsDigest.sha256(files)));
        store = opened;
        states = blocks ? new BlockStates(opened) : new SnapshotStates(opened, boundaries);
        requireRoom(cacheBytes());
    }

    /** See {@link BlockStore#awaitEarlierBlocks}. */
    public void awaitEarlierBlocks() {
        Optional.ofNullable(store).ifPresent(BlockStore::awaitEarlierBlocks);
    }

    public Optional<KvCache> cache() {
        return Optional.ofNullable(store).map(BlockStore::cache);
    }

    private long cacheBytes() {
        return cache().map(KvCache::memoryBytes).orElse(0L);
    }

    private void requireRoom(long cacheBytes) {
        long least = contexts.bytes(contexts.shape(1, 1));
        if (least > shares().ceiling(cacheBytes)) {
            long minimum = weights.minimumBudget() + cacheBytes + Math.ceilDiv(least, PAGE_SIZE) * PAGE_SIZE;
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "The budget is too small for this model's weights, its work buffers and " + Sizes.format(cacheBytes)
                            + " of KV cache; the minimum is " + (minimum >> 20) + " MiB");
        }
    }

    /** Returns the model's own context, or as much of it as the budget holds. */
    public int contextLength() {
        requireRoom(cacheBytes());
        long ceiling = shares().ceiling(cacheBytes());
        int fits = 1;
        for (int step = Integer.highestOneBit(model.trainedContext()); step > 0; step /= 2) {
            boolean within = (long) fits + step <= model.trainedContext();
            fits += within && contexts.bytes(contexts.shape(fits + step, 1)) <= ceiling ? step : 0;
        }
        return fits;
    }

    /** Sees that a request that has just been queued will run. */
    public void wake(Job job) {
        states.prefetch(job);
        if (!awake.getAndSet(true)) {
            thread.execute(this::drain);
        }
    }

    private void drain() {
        awake.set(false);
        while (queue.hasWaiting()) {
            turn.lock();
            try {
                runBatch();
            } catch (RuntimeException | Error e) {
                // No workspace could be made, so the request whose turn it is fails.
                Optional.ofNullable(queue.start(_ -> true)).ifPresent(job -> job.fail(e));
            } finally {
                turn.unlock();
            }
        }
    }

    private void runBatch() {
        MemoryShares shares = shares();
        long cache = cacheBytes();
        long ceiling = shares.ceiling(cache) - reservedByOthers();
        try (var workspace = new Workspace(model.library(), contexts, weights, memory, cache)) {
            var roster = new Roster(queue, contexts, workspace, states, ceiling, shares.shared(cache));
            new RunningBatch(roster, workspace, states, contexts.stepTokens(), model).run();
        }
    }

    /** Call it while there is no workspace. The shares have allowed for the reservation of repacked weights. */
    private long reservedByOthers() {
        return memory.stats().reserved(Tier.DRAM) - (weights instanceof RepackedWeights ? weights.minimumBudget() : 0);
    }

    /** Waits for the requests to end, which the queue's closing has cancelled, and closes the KV cache. */
    @Override
    public void close() {
        thread.close();
        Optional.ofNullable(store).ifPresent(BlockStore::close);
    }
}

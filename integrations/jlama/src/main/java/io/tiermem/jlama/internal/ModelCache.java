package io.tiermem.jlama.internal;

import static io.tiermem.jlama.internal.BlockLayout.TOKENS;

import io.tiermem.api.KvCache;
import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.internal.Audience;
import io.tiermem.inference.internal.BlockStore;
import io.tiermem.inference.internal.WeightsDigest;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * One model's KV cache. Jlama computes in a buffer of its own, so blocks are copied in and out, a few at a time.
 *
 * <p>A prompt is cached with a closing block: its last tokens, filled up with a token that no model has, and the state
 * that gives its logits. So a prompt that returns unchanged is found whole, and its first token needs only the head.
 */
final class ModelCache implements AutoCloseable {
    private static final int FILLER = -1;

    private final BlockStore store;
    private final BlockLayout layout;

    private ModelCache(BlockStore store, BlockLayout layout) {
        this.store = store;
        this.layout = layout;
    }

    /**
     * Builds a cache that leaves room for the model's largest step, or returns null if no block would fit. The digest is
     * started last, so that a wrong setting fails at once.
     */
    static @Nullable ModelCache open(
            TieredMemory memory,
            BlockLayout layout,
            long budget,
            long largestStep,
            Consumer<KvCache.Builder> settings,
            Supplier<WeightsDigest> digest) {
        long spare = budget - largestStep;
        long least = Math.ceilDiv(layout.blockBytes(), TieredMemory.PAGE_SIZE) * TieredMemory.PAGE_SIZE;
        if (spare < least) {
            LoggerFactory.getLogger("io.tiermem")
                    .warn(
                            "The model leaves no room for a KV cache, so nothing is cached; raise the budget above {}",
                            Sizes.format(largestStep + least));
            return null;
        }
        KvCache.Builder builder =
                memory.kvCache(TOKENS, layout.blockBytes()).memory(Long.toString(Math.clamp(budget / 2, least, spare)));
        settings.accept(builder);
        KvCache cache = builder.build();
        try {
            if (cache.capacity() * layout.blockBytes() > spare) {
                throw new TierMemException(
                        TierMemException.Reason.NO_CAPACITY,
                        "the KV cache's memory leaves no room for the model's largest step; give it at most "
                                + Sizes.format(spare) + ", or raise the budget");
            }
            return new ModelCache(BlockStore.over(cache, layout.name(), digest), layout);
        } catch (RuntimeException | Error e) {
            cache.close();
            throw e;
        }
    }

    KvCache cache() {
        return store.cache();
    }

    void awaitEarlierBlocks() {
        store.awaitEarlierBlocks();
    }

    void prefetch(Audience audience, int[] prompt) {
        store.prefetch(audience, closed(prompt));
    }

    /** Gives a sequence only the state after a prompt, and returns whether that is cached. */
    boolean restoreState(Audience audience, int[] prompt, Sequence sequence) {
        int closing = prompt.length / TOKENS;
        KvCache.BlockCopier copier = (_, block) -> sequence.state().copyFrom(layout.state(block));
        return store.read(audience, closed(prompt), closing, copier) > closing;
    }

    /** Fills an empty sequence with as many of some tokens as are cached. It gets the last one only with its state. */
    void restore(Audience audience, int[] tokens, Sequence sequence) {
        int closing = tokens.length / TOKENS;
        BlockLayout.Copier copier = layout.copier(sequence, tokens.length);
        int blocks = store.read(audience, closed(tokens), (index, block) -> {
            copier.read(index, block);
            if (index == closing) {
                sequence.state().copyFrom(layout.state(block));
            }
        });
        boolean whole = blocks > closing;
        sequence.restored(whole ? tokens.length : Math.min(blocks * TOKENS, tokens.length - 1), whole);
    }

    /** Caches a sequence's whole blocks, and perhaps a closing one. An interrupt does not stop it. */
    void save(Audience audience, int[] tokens, boolean withClosingBlock, Sequence sequence) {
        int closing = tokens.length / TOKENS;
        int[] key = withClosingBlock ? closed(tokens) : Arrays.copyOf(tokens, closing * TOKENS);
        if (key.length == 0) {
            return;
        }
        BlockLayout.Copier copier = layout.copier(sequence, tokens.length);
        boolean interrupted = Thread.interrupted();
        try {
            store.write(audience, key, (index, block) -> {
                copier.write(index, block);
                if (index == closing) {
                    layout.state(block).copyFrom(sequence.state());
                }
            });
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    /** Returns some tokens with the fillers of their closing block. */
    private static int[] closed(int[] tokens) {
        int[] key = Arrays.copyOf(tokens, (tokens.length / TOKENS + 1) * TOKENS);
        Arrays.fill(key, tokens.length, key.length, FILLER);
        return key;
    }

    void flushSoon() {
        store.flushSoon();
    }

    @Override
    public void close() {
        store.close();
    }
}

package io.tiermem.jlama.internal;

import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.TensorCache;
import com.github.tjake.jlama.tensor.TensorShape;
import com.github.tjake.jlama.tensor.operations.TensorOperationsProvider;
import java.util.Arrays;
import java.util.function.BiFunction;

/**
 * Pads batches of tokens to whole tiles. Jlama 0.8.4 multiplies a batch in tiles and leaves out the corner where both the
 * tokens and the rows end in a part of a tile, which spoils the last tokens of most prompts.
 *
 * <p>The padding follows the real tokens, so none of them attends to it. It leaves entries in the KV cache past the
 * current position, which later tokens overwrite. Unlike a second, smaller batch, it needs no second pass over the disk.
 */
final class WholeTiles {
    private static final int NATIVE_TILE = 5;

    /** The Vector API kernels take two or three tokens at a time. */
    private static final int VECTOR_API_TILE = 6;

    static final int MAX_PADDING = VECTOR_API_TILE - 1;

    /** A multiple of both tiles, and within the 256 at which Jlama splits a batch itself. */
    static final int MAX_BATCH = 240;

    private WholeTiles() {}

    /** Returns the size of the batch that holds some tokens. */
    static int padded(int count) {
        int tile = TensorOperationsProvider.get().name().startsWith("Native") ? NATIVE_TILE : VECTOR_API_TILE;
        return count == 1 ? 1 : Math.ceilDiv(count, tile) * tile;
    }

    /**
     * Runs tokens through {@code pass}, which takes a batch and its position. Like Jlama's {@code batchForward}, returns
     * the states of the last batch.
     */
    static AbstractTensor forward(int[] tokens, int position, BiFunction<int[], Integer, AbstractTensor> pass) {
        int start = 0;
        for (; tokens.length - start > MAX_BATCH; start += MAX_BATCH) {
            pass.apply(Arrays.copyOfRange(tokens, start, start + MAX_BATCH), position + start)
                    .close();
        }
        int count = tokens.length - start;
        int padded = padded(count);
        AbstractTensor states = pass.apply(Arrays.copyOfRange(tokens, start, start + padded), position + start);
        if (padded == count) {
            return states;
        }
        try (states) {
            int width = states.shape().last();
            AbstractTensor real = TensorCache.instance.get(states.dType(), TensorShape.of(count, width));
            real.copyFrom(states, 0, 0, count * width);
            return real;
        }
    }
}

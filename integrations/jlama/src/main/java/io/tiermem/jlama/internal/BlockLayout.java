package io.tiermem.jlama.internal;

import com.github.tjake.jlama.model.AbstractModel;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.KvBufferCache.KvBuffer;
import com.github.tjake.jlama.tensor.operations.TensorOperationsProvider;
import com.github.tjake.jlama.util.MachineSpec;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;

/**
 * How Jlama's keys and values lie in a block: for each layer the keys of all its tokens, and then their values. Last
 * comes a {@linkplain Sequence#state state}, which is zeros unless the block closes a prompt.
 */
final class BlockLayout {
    static final int TOKENS = 16;

    /** Raise it when the order of a block changes, or anything that Jlama or the {@link Engine} computes. */
    private static final int VERSION = 1;

    private final AbstractModel engine;
    private final int layers;
    private final long rowBytes;
    private final long stateBytes;

    private interface Copy {
        void run(MemorySegment inJlama, MemorySegment inBlock);
    }

    BlockLayout(AbstractModel engine) {
        this.engine = engine;
        layers = engine.getConfig().numberOfLayers;
        rowBytes = (long) engine.getConfig().kvLength * engine.getWorkingDType().size();
        stateBytes = (long) engine.getConfig().embeddingLength
                * engine.getWorkingDType().size();
    }

    long blockBytes() {
        return 2L * layers * TOKENS * rowBytes + stateBytes;
    }

    MemorySegment state(MemorySegment block) {
        return block.asSlice(blockBytes() - stateBytes, stateBytes);
    }

    /** Names the kernels too: they add in different orders, so one's blocks would change another's results. */
    String name() {
        return "jlama/" + VERSION + " [layer][key, value][token][channel], state " + engine.getWorkingDType() + " "
                + ByteOrder.nativeOrder() + " " + TensorOperationsProvider.get().name() + " " + MachineSpec.VECTOR_TYPE;
    }

    /** Copies tokens from the block that starts with token {@code from}. */
    void read(MemorySegment block, int from, int to, KvBuffer kv) {
        forEachRun(kv, from, to, block, (inJlama, inBlock) -> inJlama.copyFrom(inBlock));
    }

    /**
     * Copies tokens to the block that starts with token {@code from}. What Jlama holds from {@code to} on is left by
     * padding, so the rest of the block is zeros.
     */
    void write(KvBuffer kv, int from, int to, MemorySegment block) {
        (to - from < TOKENS ? block : state(block)).fill((byte) 0);
        forEachRun(kv, from, to, block, (inJlama, inBlock) -> inBlock.copyFrom(inJlama));
    }

    /** Visits the longest runs of a block's tokens that do not cross one of Jlama's pages. */
    private void forEachRun(KvBuffer kv, int from, int to, MemorySegment block, Copy copy) {
        for (int plane = 0; from < to && plane < 2 * layers; plane++) {
            AbstractTensor[] pages = plane % 2 == 0
                    ? kv.getKeyTensorsUptoPosition(plane / 2, to - 1)
                    : kv.getValTensorsUptoPosition(plane / 2, to - 1);
            int perPage = pages[0].shape().first();
            for (int token = from; token < to; ) {
                int inPage = token % perPage;
                int count = Math.min(to - token, perPage - inPage);
                copy.run(
                        pages[token / perPage].getMemorySegment().asSlice(inPage * rowBytes, count * rowBytes),
                        block.asSlice(((long) plane * TOKENS + token - from) * rowBytes, count * rowBytes));
                token += count;
            }
        }
    }
}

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

    /** Returns what copies the first tokens of a sequence to and from their blocks. */
    Copier copier(Sequence sequence, int tokens) {
        return new Copier(sequence.kv(tokens), tokens);
    }

    /** It finds Jlama's pages once, as that takes longer the more there are. */
    final class Copier {
        /** The pages of each layer's keys, and then of its values. */
        private final AbstractTensor[][] planes = new AbstractTensor[2 * layers][];

        private final int tokens;

        private Copier(KvBuffer kv, int tokens) {
            this.tokens = tokens;
            for (int layer = 0; layer < layers; layer++) {
                planes[2 * layer] = kv.getKeyTensorsUptoPosition(layer, tokens - 1);
                planes[2 * layer + 1] = kv.getValTensorsUptoPosition(layer, tokens - 1);
            }
        }

        void read(int index, MemorySegment block) {
            forEachRun(index, block, (inJlama, inBlock) -> inJlama.copyFrom(inBlock));
        }

        /** What Jlama holds after the tokens is left by padding, so the rest of the block is zeros. */
        void write(int index, MemorySegment block) {
            ((index + 1) * TOKENS > tokens ? block : state(block)).fill((byte) 0);
            forEachRun(index, block, (inJlama, inBlock) -> inBlock.copyFrom(inJlama));
        }

        /** Visits the longest runs of a block's tokens that do not cross one of Jlama's pages. */
        private void forEachRun(int index, MemorySegment block, Copy copy) {
            int perPage = planes[0][0].shape().first();
            int end = Math.min((index + 1) * TOKENS, tokens);
            for (int token = index * TOKENS, count; token < end; token += count) {
                count = Math.min(end - token, perPage - token % perPage);
                for (int plane = 0; plane < planes.length; plane++) {
                    MemorySegment page = planes[plane][token / perPage].getMemorySegment();
                    copy.run(
                            page.asSlice((token % perPage) * rowBytes, count * rowBytes),
                            block.asSlice(((long) plane * TOKENS + token % TOKENS) * rowBytes, count * rowBytes));
                }
            }
        }
    }
}

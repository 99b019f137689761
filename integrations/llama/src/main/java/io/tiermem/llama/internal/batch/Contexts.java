package io.tiermem.llama.internal.batch;

import io.tiermem.llama.internal.ffi.Batch;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;
import io.tiermem.llama.internal.ffi.LlamaContext;
import io.tiermem.llama.internal.ffi.ModelFacts;
import io.tiermem.llama.internal.ffi.ThreadPool;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Makes one model's contexts, and knows beforehand what memory each takes. llama.cpp cannot be asked for that, so it is
 * worked out from the buffers of one small context.
 */
final class Contexts {
    /** The tokens in a cached block of an attention-only model. */
    static final int BLOCK_TOKENS = 16;

    /** The sequence through which a block is saved or restored. An attention-only model's slots start after it. */
    static final int TRANSFER_SEQUENCE = 0;

    /** llama.cpp does not report its graphs' descriptions. */
    private static final long UNREPORTED_BYTES = 4 << 20;

    /** Nor does it report its kernels' copies of their inputs, about this part of work buffers and states. */
    private static final int UNREPORTED_WORK_DIVISOR = 4;

    private static final int PROBE_CELLS = 512;
    private static final int PROBE_SLOTS = 1;

    private final ModelFacts model;
    private final int leastCells;
    private final int stepTokens;
    private final int window;
    private final BufferSizes probe = new BufferSizes();
    private final long logitsBytes;
    private final boolean attentionOnly;
    private final long blockBytes;

    /** Stops a graph at its first node, so that a step fills cells without reading a weight. */
    private static final class DryRun implements GraphHook {
        @Override
        public boolean before(GgmlTensor node) {
            node.op(GgmlTensor.OP_NONE);
            return true;
        }

        @Override
        public boolean after(GgmlTensor node) {
            return false;
        }
    }

    /** @param stepTokens the most tokens in one step */
    Contexts(ModelFacts model, int stepTokens) {
        this.model = model;
        leastCells = Math.max(model.leastStableContext(), stepTokens);
        this.stepTokens = stepTokens;
        window = model.slidingWindow();
        try (var pool = new ThreadPool(model.library());
                var context = open(PROBE_CELLS, PROBE_SLOTS, pool, new DryRun(), probe::hear)) {
            logitsBytes = context.logitsBytes();
            attentionOnly = window == 0 && !model.hasRecurrentLayers() && probe.windowed + probe.recurrent == 0;
            blockBytes = attentionOnly ? measureBlock(context) : 0;
        }
    }

    private static long measureBlock(LlamaContext context) {
        var batch = new Batch();
        batch.add(TRANSFER_SEQUENCE, 0, new int[BLOCK_TOKENS], true);
        context.decode(batch);
        return context.stateSize(TRANSFER_SEQUENCE);
    }

    /** Returns whether all its state is keys and values for each token, so that it can be cut back to any prefix. */
    boolean attentionOnly() {
        return attentionOnly;
    }

    /** Returns the size of a block's saved state, for an attention-only model. */
    long blockBytes() {
        return blockBytes;
    }

    int stepTokens() {
        return stepTokens;
    }

    /** Returns the sequence number of the first slot. */
    int firstSequence() {
        return attentionOnly() ? TRANSFER_SEQUENCE + 1 : 0;
    }

    /** Returns the smallest shape that llama.cpp makes for some tokens and conversations. */
    Shape shape(long tokens, int slots) {
        long units = Math.ceilDiv(Math.max(tokens, leastCells), Shape.CELL_UNIT);
        return new Shape((int) Math.min(units, Integer.MAX_VALUE / Shape.CELL_UNIT) * Shape.CELL_UNIT, slots);
    }

    /** Returns the memory that a context takes while it runs. */
    long bytes(Shape shape) {
        long masks = (probe.attention > 0 ? shape.cells() : 0) + (probe.windowed > 0 ? windowCells(shape) : 0L);
        // A snapshot passes through a buffer that is as large as one conversation's state.
        long snapshot = attentionOnly() ? 0 : stateBytes(new Shape(shape.cells(), 1));
        return stateBytes(shape)
                + snapshot
                + probe.work
                + (probe.work + probe.recurrent * shape.slots()) / UNREPORTED_WORK_DIVISOR
                + masks * stepTokens * model.library().release().maskBytes()
                + 2 * logitsBytes * shape.slots()
                + UNREPORTED_BYTES;
    }

    private long stateBytes(Shape shape) {
        return Math.ceilDiv(probe.attention, PROBE_CELLS) * shape.cells()
                + probe.windowed / windowCells(new Shape(PROBE_CELLS, PROBE_SLOTS)) * windowCells(shape)
                + probe.recurrent / PROBE_SLOTS * shape.slots();
    }

    /** Sliding layers keep a window for each slot, and one step. If the window is unknown, assume that they keep all. */
    private int windowCells(Shape shape) {
        long cells = window == 0 ? shape.cells() : Math.min(shape.cells(), (long) window * shape.slots() + stepTokens);
        return (int) Math.ceilDiv(cells, Shape.CELL_UNIT) * Shape.CELL_UNIT;
    }

    LlamaContext open(Shape shape, ThreadPool pool, GraphHook hook) {
        return open(shape.cells(), firstSequence() + shape.slots(), pool, hook, _ -> {});
    }

    private LlamaContext open(int cells, int sequences, ThreadPool pool, GraphHook hook, Consumer<String> onLog) {
        Map<String, Integer> settings = new HashMap<>(Map.of(
                "n_ctx",
                cells,
                "n_seq_max",
                sequences,
                "n_batch",
                Math.max(stepTokens, sequences),
                "n_ubatch",
                Math.max(stepTokens, sequences),
                "kv_unified",
                1,
                "swa_full",
                0));
        if (model.library().contextParams().has("n_outputs_max")) {
            settings.put("n_outputs_max", sequences); // Otherwise it has room for logits after every token of a step.
        }
        return new LlamaContext(model, settings, pool, hook, onLog);
    }
}

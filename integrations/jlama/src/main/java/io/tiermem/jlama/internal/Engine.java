package io.tiermem.jlama.internal;

import com.github.tjake.jlama.math.VectorMath;
import com.github.tjake.jlama.model.CausalSelfAttention;
import com.github.tjake.jlama.model.MLPBlock;
import com.github.tjake.jlama.model.ModelSupport;
import com.github.tjake.jlama.model.RMSNorm;
import com.github.tjake.jlama.model.TransformerBlock;
import com.github.tjake.jlama.model.functions.EmbedInput;
import com.github.tjake.jlama.model.functions.FeedForward;
import com.github.tjake.jlama.model.llama.LlamaModel;
import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.safetensors.WeightLoader;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.KvBufferCache.KvBuffer;
import com.github.tjake.jlama.tensor.TensorShape;
import io.tiermem.api.TierMemException;
import java.lang.foreign.ValueLayout;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Jlama's model, made of Jlama's own blocks, with four things added through its hooks: a lease around each step, the
 * {@link SkippedRows} of each product, and {@link WholeTiles} and {@link WorkBuffers} for batches.
 *
 * <p>Attention and feed-forward have the same form: they allocate results and multiply their input into them (query,
 * key and value; gate and up), then quantize something, multiply that into one last result, and show it to the reducer.
 * So the first products are completed as their results are allocated, and the last one in the reducer.
 *
 * <p>Jlama's blocks keep scratch state, so one thread at a time reads the weights. That also means that a model holds
 * one step at most, and that it never closes under a running kernel.
 */
final class Engine extends LlamaModel {
    private final Family family;
    private final Leases leases;
    private final SkippedRows head;
    private final ReentrantLock turn = new ReentrantLock(true);

    // Guarded by turn.
    private final Queue<Consumer<AbstractTensor>> onAllocation = new ArrayDeque<>();
    private @Nullable AbstractTensor lastQuantized;
    private @Nullable WorkBuffers buffers;
    private BooleanSupplier wanted = () -> true;
    private long peakWorkBytes;
    private boolean closed;

    Engine(ModelFolder folder, WeightLoader weights, Leases leases) {
        super(folder.jlamaConfig(), weights, folder.tokenizer(), DType.F32, DType.I8, Optional.empty());
        this.family = folder.config().family();
        this.leases = leases;
        this.head = SkippedRows.of(sampleOutput.getOutputLogitsWeights());
    }

    @Override
    public ModelSupport.ModelType getModelType() {
        return ModelSupport.ModelType.valueOf(family.name());
    }

    @Override
    protected EmbedInput loadInputWeights() {
        EmbedInput table = super.loadInputWeights();
        return new EmbedInput() {
            @Override
            public AbstractTensor inputTokenToEmbedding(int token, int position) {
                return inTurn(() -> leases.withEmbedding(token, () -> table.inputTokenToEmbedding(token, position)));
            }

            // Jlama's default uses its pool, whose threads would wait for the turn while the pass waits for them.
            @Override
            public AbstractTensor batchInputsToEmbeddings(int[] tokens, int start) {
                int width = c.embeddingLength;
                AbstractTensor batch = null;
                for (int i = 0; i < tokens.length; i++) {
                    try (AbstractTensor row = inputTokenToEmbedding(tokens[i], start + i)) {
                        if (batch == null) {
                            batch = newBatch(row.dType(), TensorShape.of(tokens.length, width));
                        }
                        batch.copyFrom(row, 0, i * width, width);
                    }
                }
                if (batch == null) {
                    throw new IllegalArgumentException("no tokens");
                }
                return batch;
            }
        };
    }

    private AbstractTensor newBatch(DType type, TensorShape shape) {
        WorkBuffers own = type == DType.F32 || type == DType.BF16 ? buffersFor(shape) : null;
        return own == null ? c.tensorCache.get(type, shape) : own.forPass(type, shape);
    }

    @Override
    protected TransformerBlock[] loadTransformerBlockWeights() {
        var blocks = new TransformerBlock[c.numberOfLayers];
        for (int layer = 0; layer < blocks.length; layer++) {
            String prefix = WeightLayout.layerPrefix(layer);
            blocks[layer] = new TransformerBlock(
                    this,
                    layer,
                    new RMSNorm(this, weights.load(prefix + "input_layernorm.weight")),
                    attention(layer, prefix + "self_attn."),
                    new RMSNorm(this, weights.load(prefix + "post_attention_layernorm.weight")),
                    feedForward(layer, prefix + "mlp."));
        }
        return blocks;
    }

    private CausalSelfAttention attention(int layer, String prefix) {
        AbstractTensor query = weights.load(prefix + "q_proj.weight");
        AbstractTensor key = weights.load(prefix + "k_proj.weight");
        AbstractTensor value = weights.load(prefix + "v_proj.weight");
        AbstractTensor output = weights.load(prefix + "o_proj.weight");
        List<SkippedRows> first = List.of(SkippedRows.of(query), SkippedRows.of(key), SkippedRows.of(value));
        SkippedRows last = SkippedRows.of(output);
        return new CausalSelfAttention(
                this,
                layer,
                bias(prefix + "q_proj.bias"),
                bias(prefix + "k_proj.bias"),
                bias(prefix + "v_proj.bias"),
                query,
                key,
                value,
                bias(prefix + "o_proj.bias"),
                output) {
            @Override
            public AbstractTensor forward(
                    AbstractTensor input, int position, KvBuffer kv, Optional<Consumer<List<AbstractTensor>>> reducer) {
                completeFirst(first, input);
                return super.forward(input, position, kv, completeLast(last, reducer));
            }
        };
    }

    private FeedForward feedForward(int layer, String prefix) {
        AbstractTensor gate = weights.load(prefix + "gate_proj.weight");
        AbstractTensor up = weights.load(prefix + "up_proj.weight");
        AbstractTensor down = weights.load(prefix + "down_proj.weight");
        List<SkippedRows> first = List.of(SkippedRows.of(gate), SkippedRows.of(up));
        SkippedRows last = SkippedRows.of(down);
        var block = new MLPBlock(this, c.activationFunction, gate, down, up);
        return (input, reducer) -> {
            leases.enter(WeightLayout.feedForwardStep(layer));
            completeFirst(first, input);
            return block.forward(input, completeLast(last, reducer));
        };
    }

    private Optional<AbstractTensor> bias(String name) {
        return weights.isWeightPresent(name) ? Optional.of(weights.load(name)) : Optional.empty();
    }

    @Override
    public AbstractTensor batchForward(
            int[] tokens, int position, KvBuffer kv, Optional<Consumer<List<AbstractTensor>>> reducer) {
        return WholeTiles.forward(tokens, position, (batch, at) -> super.batchForward(batch, at, kv, reducer));
    }

    @Override
    public AbstractTensor forward(
            AbstractTensor embedding, int position, KvBuffer kv, Optional<Consumer<List<AbstractTensor>>> reducer) {
        return inTurn(() -> {
            WorkBuffers own = buffersFor(embedding.shape());
            AbstractTensor carried = own == null ? null : own.forPass(DType.F32, embedding.shape());
            AbstractTensor state = embedding;
            for (int layer = 0; layer < transformerBlocks.length; layer++) {
                try (AbstractTensor input = state) {
                    if (!wanted.getAsBoolean()) {
                        throw new TierMemException(TierMemException.Reason.CANCELLED, "the request was cancelled");
                    }
                    leases.enter(WeightLayout.attentionStep(layer));
                    state = transformerBlocks[layer].forward(input, position, kv, reducer);
                }
                if (own != null && carried != null) {
                    carried.getMemorySegment().copyFrom(state.getMemorySegment());
                    state = carried;
                    own.nextLayer();
                }
            }
            return state;
        });
    }

    @Override
    public int sample(AbstractTensor output, float temperature, float uniform, AbstractTensor logits) {
        return inTurn(() -> {
            leases.enter(WeightLayout.headStep(c.numberOfLayers));
            if (head.count() > 0) {
                try (AbstractTensor normalized =
                        sampleOutput.getOutputLayerNorm().forward(output)) {
                    head.multiply(normalized, logits);
                }
            }
            return super.sample(output, temperature, uniform, logits);
        });
    }

    /** Returns probabilities, as Jlama's own method does despite its name. */
    @Override
    public float[] getLogits(AbstractTensor output) {
        try (AbstractTensor logits = makeDenseTensor(1, c.vocabularySize)) {
            sample(output, 0, 0, logits);
            VectorMath.softMax(logits, 0, c.vocabularySize);
            return logits.getMemorySegment().toArray(ValueLayout.JAVA_FLOAT);
        }
    }

    /**
     * Runs one pass over some tokens in one turn. A batch's tensors, its result among them, are freed when that ends.
     *
     * @param stillWanted is asked before each layer, and makes the pass throw {@code CANCELLED} if it says no
     */
    void pass(int tokens, BooleanSupplier stillWanted, Runnable pass) {
        var _ = inTurn(() -> {
            try (WorkBuffers own = tokens > 1 ? new WorkBuffers() : null) {
                buffers = own;
                wanted = stillWanted;
                pass.run();
                peakWorkBytes = Math.max(peakWorkBytes, own == null ? 0 : own.byteSize());
                return true;
            } finally {
                buffers = null;
                wanted = () -> true;
            }
        });
    }

    /** Returns the most that the work buffers of a pass have taken. */
    long peakWorkBytes() {
        return inTurn(() -> peakWorkBytes);
    }

    /** Runs some work while no other thread reads the weights. Threads get their turns in order of arrival. */
    <T> T inTurn(Supplier<T> work) {
        turn.lock();
        try {
            if (closed) {
                throw new IllegalStateException("the model is closed");
            }
            return work.get();
        } finally {
            onAllocation.clear();
            leases.leave();
            turn.unlock();
        }
    }

    private void completeFirst(List<SkippedRows> matrices, AbstractTensor input) {
        for (SkippedRows rows : matrices) {
            onAllocation.add(result -> rows.multiply(input, result));
        }
    }

    private Optional<Consumer<List<AbstractTensor>>> completeLast(
            SkippedRows rows, Optional<Consumer<List<AbstractTensor>>> reducer) {
        return Optional.of(results -> {
            rows.multiply(Objects.requireNonNull(lastQuantized), results.getFirst());
            reducer.ifPresent(next -> next.accept(results));
        });
    }

    @Override
    protected AbstractTensor maybeQuantize(AbstractTensor tensor) {
        WorkBuffers own = workingQType == DType.F32 && tensor.dType() == DType.F32 ? buffersFor(tensor.shape()) : null;
        AbstractTensor quantized = own == null ? super.maybeQuantize(tensor) : own.forLayer(tensor.shape());
        if (own != null) {
            quantized.getMemorySegment().copyFrom(tensor.getMemorySegment());
        }
        lastQuantized = quantized;
        return quantized;
    }

    @Override
    public AbstractTensor makeTensor(int... shape) {
        WorkBuffers own = buffersFor(TensorShape.of(shape));
        return allocated(own == null ? super.makeTensor(shape) : own.forLayer(TensorShape.of(shape)));
    }

    @Override
    public AbstractTensor makeDenseTensor(int... shape) {
        return allocated(makeDenseTensor(TensorShape.of(shape)));
    }

    @Override
    public AbstractTensor makeDenseTensor(TensorShape shape) {
        WorkBuffers own = buffersFor(shape);
        return own == null ? super.makeDenseTensor(shape) : own.forLayer(shape);
    }

    /** Returns the running pass's buffers if a tensor is one of its batch. Single rows are few, and left to Jlama. */
    private @Nullable WorkBuffers buffersFor(TensorShape shape) {
        return inOwnTurn() && shape.first() > 1 ? buffers : null;
    }

    private boolean inOwnTurn() {
        // Jlama's constructor allocates before the fields are set.
        return turn != null && turn.isHeldByCurrentThread();
    }

    private AbstractTensor allocated(AbstractTensor tensor) {
        if (inOwnTurn() && !onAllocation.isEmpty()) {
            onAllocation.remove().accept(tensor);
        }
        return tensor;
    }

    @Override
    public void close() {
        turn.lock();
        try {
            closed = true;
            super.close();
        } finally {
            turn.unlock();
        }
    }
}

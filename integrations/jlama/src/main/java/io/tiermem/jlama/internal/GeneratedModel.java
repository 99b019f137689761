package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.tjake.jlama.safetensors.DType;
import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Remedies;
import io.tiermem.jlama.internal.RandomWeights.Spec;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * Writes a model folder with seeded random weights, for demos, tests and benchmarks. It runs like a trained model of its
 * shape, speaks nonsense syllables and, when greedy, never ends its answer. The defaults are those of the demo.
 */
public final class GeneratedModel {
    private Family family = Family.LLAMA;
    private DType type = DType.BF16;
    private int layers = 8;
    private int hidden = 512;
    private int intermediate = 1536;
    private int heads = 8;
    private int kvHeads = 4;
    private int vocabulary = 4096;
    private int contextLength = 4096;
    private boolean tied;
    private long shardBytes = 2_000_000_000L;
    private long seed = 1;

    /** Starts from the demo's shape. */
    public GeneratedModel() {}

    /** Writes the demo, 56 MiB in 8 layers, unless the folder holds a finished model already. Returns the folder. */
    public static Path demo(Path folder) {
        return Files.exists(folder.resolve("config.json")) ? folder : new GeneratedModel().write(folder);
    }

    public GeneratedModel family(Family family) {
        this.family = family;
        return this;
    }

    /** Stores F32 rather than BF16. */
    public GeneratedModel f32(boolean f32) {
        this.type = f32 ? DType.F32 : DType.BF16;
        return this;
    }

    public GeneratedModel layers(int layers) {
        this.layers = layers;
        return this;
    }

    /** Sets the widths of the residual stream and of the feed-forward block. */
    public GeneratedModel widths(int hidden, int intermediate) {
        this.hidden = hidden;
        this.intermediate = intermediate;
        return this;
    }

    public GeneratedModel heads(int heads, int kvHeads) {
        this.heads = heads;
        this.kvHeads = kvHeads;
        return this;
    }

    /** Sets the number of tokens, at least 320. */
    public GeneratedModel vocabulary(int vocabulary) {
        if (vocabulary < 320) {
            throw new IllegalArgumentException("a vocabulary of " + vocabulary + " has no room for words");
        }
        this.vocabulary = vocabulary;
        return this;
    }

    public GeneratedModel contextLength(int contextLength) {
        this.contextLength = contextLength;
        return this;
    }

    /** Makes the embedding table serve as the output head too. */
    public GeneratedModel tied(boolean tied) {
        this.tied = tied;
        return this;
    }

    /** Sets the size at which a new shard starts. */
    public GeneratedModel shardBytes(long shardBytes) {
        this.shardBytes = shardBytes;
        return this;
    }

    public GeneratedModel seed(long seed) {
        this.seed = seed;
        return this;
    }

    /** Returns the size of the weights, without writing them. */
    public long byteSize() {
        return tensors().stream().mapToLong(tensor -> tensor.byteSize(type)).sum();
    }

    /** Writes the model and returns its folder. {@code config.json} comes last, and so marks a finished model. */
    public Path write(Path folder) {
        try {
            Files.createDirectories(folder);
            new RandomWeights(type, seed).write(folder, tensors(), shardBytes);
            WholeFile.writeJson(folder.resolve("tokenizer.json"), SyllableTokenizer.tokenizer(vocabulary));
            WholeFile.writeJson(folder.resolve("tokenizer_config.json"), SyllableTokenizer.settings());
            WholeFile.writeJson(folder.resolve("config.json"), config());
            return folder;
        } catch (IOException e) {
            throw new TierMemException(
                    TierMemException.Reason.IO,
                    "cannot write a model to " + folder + " (" + e + "); "
                            + Remedies.of(e, "free some space or choose another folder"),
                    e);
        }
    }

    /** Sharp but faint attention and a strong feed-forward block make each token depend on those before, and differ. */
    private List<Spec> tensors() {
        int kvWidth = hidden / heads * kvHeads;
        List<Spec> tensors = new ArrayList<>();
        tensors.add(Spec.table(WeightLayout.EMBEDDING, vocabulary, hidden));
        for (int layer = 0; layer < layers; layer++) {
            String prefix = WeightLayout.layerPrefix(layer);
            tensors.add(Spec.norm(prefix + "input_layernorm.weight", hidden));
            tensors.add(Spec.matrix(prefix + "self_attn.q_proj.weight", hidden, hidden, 2));
            tensors.add(Spec.matrix(prefix + "self_attn.k_proj.weight", kvWidth, hidden, 2));
            tensors.add(Spec.matrix(prefix + "self_attn.v_proj.weight", kvWidth, hidden, 1));
            tensors.add(Spec.matrix(prefix + "self_attn.o_proj.weight", hidden, hidden, 0.125));
            if (family == Family.QWEN2) {
                tensors.add(Spec.bias(prefix + "self_attn.q_proj.bias", hidden));
                tensors.add(Spec.bias(prefix + "self_attn.k_proj.bias", kvWidth));
                tensors.add(Spec.bias(prefix + "self_attn.v_proj.bias", kvWidth));
            }
            tensors.add(Spec.norm(prefix + "post_attention_layernorm.weight", hidden));
            tensors.add(Spec.matrix(prefix + "mlp.gate_proj.weight", intermediate, hidden, 1));
            tensors.add(Spec.matrix(prefix + "mlp.up_proj.weight", intermediate, hidden, 1));
            tensors.add(Spec.matrix(prefix + "mlp.down_proj.weight", hidden, intermediate, 2));
        }
        tensors.add(Spec.norm(WeightLayout.FINAL_NORM, hidden));
        if (!tied) {
            tensors.add(Spec.table(WeightLayout.HEAD, vocabulary, hidden));
        }
        return tensors;
    }

    private ObjectNode config() {
        return JsonFile.MAPPER
                .createObjectNode()
                .put("model_type", family.modelType())
                .put("num_hidden_layers", layers)
                .put("hidden_size", hidden)
                .put("intermediate_size", intermediate)
                .put("num_attention_heads", heads)
                .put("num_key_value_heads", kvHeads)
                .put("vocab_size", vocabulary)
                .put("max_position_embeddings", contextLength)
                .put("hidden_act", "silu")
                .put("rms_norm_eps", 1e-5)
                .put("rope_theta", 10_000.0)
                .put("bos_token_id", SyllableTokenizer.BEGIN)
                .put("eos_token_id", SyllableTokenizer.END)
                .put("tie_word_embeddings", tied)
                .put("torch_dtype", type == DType.F32 ? "float32" : "bfloat16");
    }
}

package io.tiermem.llama;

import static io.tiermem.llama.internal.generated.BlockType.F32;
import static io.tiermem.llama.internal.generated.BlockType.MXFP4;
import static io.tiermem.llama.internal.generated.BlockType.Q4_K;
import static io.tiermem.llama.internal.generated.BlockType.Q6_K;
import static io.tiermem.llama.internal.generated.BlockType.Q8_0;

import io.tiermem.llama.internal.generated.GeneratedGguf;
import io.tiermem.llama.internal.generated.GgufWriter;
import java.io.IOException;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Small models, one for each way in which files lay their weights out, and for each kind of state. */
enum ModelKind {
    PLAIN,
    /** As Q4_K_M files are, with large slices of one type and small ones of another. */
    MIXED_TYPES,
    /** DeepSeek's layout, which also has a dense first layer and a shared expert. */
    FUSED_GATE_AND_UP,
    SHARED_EXPERTS,
    /** gpt-oss's layout, with slices that are no multiple of a sector. */
    BIASES_AND_ODD_SIZES,
    SPLIT,
    DENSE,
    DENSE_WITH_TIED_HEAD,
    /** Its dense weights are several times its largest step. */
    EXPERTS_AND_STREAMED_ATTENTION,
    /** Gemma 3, in which five layers of six see only the last {@link #WINDOW} tokens. */
    SLIDING,
    /** Mamba 2, which has a state of fixed size and no attention. */
    RECURRENT,
    /** Granite 4, with experts and with one layer of attention between two of Mamba 2. */
    HYBRID;

    static final int WINDOW = 32;
    static final int WIDTH = 256;
    static final int EXPERTS = 24;
    static final GeneratedGguf SHAPE = new GeneratedGguf(3, WIDTH, 4, 2, 64, 1024, EXPERTS, 3, 1024);
    private static final int MAMBA_HEADS = 8;

    Path write(Path folder) throws IOException {
        return this == SPLIT
                ? describe().writeSplit(folder, 3).get(1)
                : describe().write(folder.resolve("model.gguf"));
    }

    GgufWriter describe() {
        return switch (this) {
            case PLAIN, SPLIT -> SHAPE.describe();
            case MIXED_TYPES ->
                SHAPE.describe()
                        .random("blk.0.ffn_down_exps.weight", Q6_K, 1024, WIDTH, EXPERTS)
                        .random("blk.1.ffn_up_exps.weight", Q8_0, WIDTH, 1024, EXPERTS)
                        .random("blk.2.ffn_gate_exps.weight", F32, WIDTH, 1024, EXPERTS);
            case FUSED_GATE_AND_UP -> deepSeek();
            case SHARED_EXPERTS -> qwen2();
            case BIASES_AND_ODD_SIZES -> gptOss();
            case DENSE -> new GeneratedGguf(8, 512, 4, 2, 64, 4096, 0, 0, 1024).describe();
            case DENSE_WITH_TIED_HEAD -> DENSE.describe().remove("output.weight");
            case EXPERTS_AND_STREAMED_ATTENTION -> new GeneratedGguf(8, 1024, 32, 4, 64, 256, 8, 2, 1024).describe();
            case SLIDING -> gemma3();
            case RECURRENT -> mamba2();
            case HYBRID -> graniteHybrid();
        };
    }

    private static GgufWriter eachLayer(GgufWriter gguf, Consumer<String> change) {
        gguf.remove(".*attn_[qk]_norm.*");
        IntStream.range(0, SHAPE.layers()).forEach(layer -> change.accept("blk." + layer + "."));
        return gguf;
    }

    private static void addFeedForward(GgufWriter gguf, String layer, String suffix) {
        gguf.random(layer + "ffn_gate" + suffix, Q4_K, WIDTH, 1024)
                .random(layer + "ffn_up" + suffix, Q4_K, WIDTH, 1024)
                .random(layer + "ffn_down" + suffix, Q4_K, 1024, WIDTH);
    }

    /** Returns an embedding model, whose metadata does not say that it is one. */
    static GgufWriter bert() {
        GgufWriter gguf = SHAPE.describe("nomic-bert")
                .remove("blk.*|output.*|.*expert.*")
                .put("nomic-bert.attention.head_count_kv", 4)
                .put("nomic-bert.attention.layer_norm_epsilon", 1e-6f)
                .put("tokenizer.ggml.token_type_count", 2)
                .random("token_types.weight", F32, WIDTH, 2);
        Consumer<String> addNorm =
                name -> gguf.ones(name + "_norm.weight", WIDTH).ones(name + "_norm.bias", WIDTH);
        addNorm.accept("token_embd");
        return eachLayer(gguf, layer -> {
            gguf.random(layer + "attn_qkv.weight", Q4_K, WIDTH, 3 * WIDTH)
                    .random(layer + "attn_output.weight", Q4_K, WIDTH, WIDTH);
            addNorm.accept(layer + "attn_output");
            addNorm.accept(layer + "layer_output");
            addFeedForward(gguf, layer, ".weight");
        });
    }

    private static GgufWriter qwen2() {
        GgufWriter gguf = SHAPE.describe("qwen2moe");
        return eachLayer(gguf, layer -> {
            gguf.random(layer + "ffn_gate_inp_shexp.weight", F32, WIDTH);
            addFeedForward(gguf, layer, "_shexp.weight");
        });
    }

    private static GgufWriter deepSeek() {
        GgufWriter gguf = SHAPE.describe("deepseek2")
                .put("deepseek2.attention.head_count_kv", 4)
                .put("deepseek2.attention.q_lora_rank", 0)
                .put("deepseek2.attention.kv_lora_rank", 256)
                .put("deepseek2.rope.dimension_count", 32)
                .put("deepseek2.expert_shared_count", 1)
                .put("deepseek2.leading_dense_block_count", 1)
                .remove(".*attn_[kv].weight|.*ffn_(gate|up)_exps.*");
        eachLayer(gguf, layer -> {
            gguf.ones(layer + "attn_kv_a_norm.weight", 256)
                    .random(layer + "attn_kv_a_mqa.weight", Q4_K, WIDTH, 256 + 32)
                    .random(layer + "attn_kv_b.weight", Q4_K, 256, 4 * (32 + 64))
                    .random(layer + "ffn_gate_up_exps.weight", Q4_K, WIDTH, 2048, EXPERTS);
            addFeedForward(gguf, layer, "_shexp.weight");
        });
        addFeedForward(gguf.remove("blk.0.ffn_.*(exp|inp).*"), "blk.0.", ".weight");
        return gguf;
    }

    private static GgufWriter gptOss() {
        int hidden = 2080;
        GgufWriter gguf = SHAPE.describe("gpt-oss")
                .put("gpt-oss.expert_feed_forward_length", hidden)
                .put("gpt-oss.attention.sliding_window", 16)
                .remove(".*ffn_norm.*");
        return eachLayer(
                gguf,
                layer -> gguf.ones(layer + "post_attention_norm.weight", WIDTH)
                        .random(layer + "attn_sinks.weight", F32, 4)
                        .random(layer + "attn_output.bias", F32, WIDTH)
                        .random(layer + "ffn_gate_inp.bias", F32, EXPERTS)
                        .random(layer + "ffn_gate_exps.weight", MXFP4, WIDTH, hidden, EXPERTS)
                        .random(layer + "ffn_up_exps.weight", MXFP4, WIDTH, hidden, EXPERTS)
                        .random(layer + "ffn_down_exps.weight", MXFP4, hidden, WIDTH, EXPERTS)
                        .random(layer + "ffn_gate_exps.bias", F32, hidden, EXPERTS)
                        .random(layer + "ffn_up_exps.bias", F32, hidden, EXPERTS)
                        .random(layer + "ffn_down_exps.bias", F32, WIDTH, EXPERTS));
    }

    private static GgufWriter gemma3() {
        int layers = 6;
        GgufWriter gguf = new GeneratedGguf(layers, WIDTH, 4, 2, 64, 6144, 0, 0, 1024)
                .describe("gemma3")
                .put("gemma3.attention.sliding_window", WINDOW)
                // Gemma multiplies an embedding by the root of its width, so a larger one would drown the context.
                .random("token_embd.weight", Q8_0, WIDTH, 1024);
        for (int layer = 0; layer < layers; layer++) {
            // Its norm would blow an average over all tokens up to a vector that hardly changes, so queries are sharp.
            gguf.constant("blk." + layer + ".attn_q_norm.weight", 2, 64)
                    .constant("blk." + layer + ".post_attention_norm.weight", 0.5f, WIDTH)
                    .ones("blk." + layer + ".post_ffw_norm.weight", WIDTH);
        }
        return gguf;
    }

    private static GgufWriter mamba2() {
        int layers = 8;
        // Release b9222 takes the number of Mamba's heads from that of attention.
        GgufWriter gguf = new GeneratedGguf(layers, WIDTH, MAMBA_HEADS, 0, 0, 0, 0, 0, 1024)
                .describe("mamba2")
                .remove("blk.*|.*(key|value)_length");
        return addMamba(gguf, "mamba2", IntStream.range(0, layers).toArray());
    }

    private static GgufWriter graniteHybrid() {
        GgufWriter gguf = SHAPE.describe("granitehybrid")
                .put("granitehybrid.attention.head_count_kv", new int[] {0, SHAPE.kvHeads(), 0})
                .remove(".*attn_[qk]_norm.*|blk.[02].attn_.*");
        return addMamba(gguf, "granitehybrid", 0, 2);
    }

    /** The state decays so slowly that it remembers hundreds of tokens. */
    private static GgufWriter addMamba(GgufWriter gguf, String architecture, int... layers) {
        int inner = 2 * WIDTH;
        int state = 16;
        int convolved = inner + 2 * state;
        gguf.put(architecture + ".ssm.conv_kernel", 4)
                .put(architecture + ".ssm.inner_size", inner)
                .put(architecture + ".ssm.state_size", state)
                .put(architecture + ".ssm.time_step_rank", MAMBA_HEADS)
                .put(architecture + ".ssm.group_count", 1);
        for (int number : layers) {
            String layer = "blk." + number + ".";
            gguf.ones(layer + "attn_norm.weight", WIDTH)
                    .random(layer + "ssm_in.weight", F32, WIDTH, inner + convolved + MAMBA_HEADS)
                    .random(layer + "ssm_conv1d.weight", F32, 4, convolved)
                    .constant(layer + "ssm_conv1d.bias", 0, convolved)
                    .constant(layer + "ssm_dt.bias", -2, MAMBA_HEADS)
                    .constant(layer + "ssm_a", -0.02f, 1, MAMBA_HEADS)
                    .constant(layer + "ssm_d", 1, 1, MAMBA_HEADS)
                    .ones(layer + "ssm_norm.weight", inner)
                    .random(layer + "ssm_out.weight", F32, inner, WIDTH);
        }
        return gguf;
    }
}

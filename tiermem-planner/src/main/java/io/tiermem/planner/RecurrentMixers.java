package io.tiermem.planner;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.List;

/** The matrices and the fixed state of the layers that keep no KV, from a {@code config.json}. */
final class RecurrentMixers {
    private RecurrentMixers() {}

    static void add(ModelConfig config, Block block) {
        switch (config.text("recurrent")) {
            case "mamba" -> mamba(config, block);
            case "mamba2" -> mamba2(config, block);
            case "gatedDelta" -> gatedDelta(config, block);
            case "kimiDelta" -> kimiDelta(config, block);
            case "lightning" -> lightning(config, block);
            case "convolution" -> convolution(config, block);
            default -> throw config.unknown("layer type", config.text("recurrent"));
        }
    }

    private static void mamba(ModelConfig config, Block block) {
        double hidden = config.hidden();
        // Falcon Mamba's "expand" is not the one that its weights have, so a stated width comes first.
        double inner = config.is("mixerOnly") ? config.count(expanded(config), "intermediate_size") : expanded(config);
        double state = stateSize(config);
        double rank = config.count(Math.ceil(hidden / 16), "mamba_dt_rank", "time_step_rank");
        block.linear("mamba.in_proj", hidden, 2 * inner);
        block.convolution("mamba.conv1d", inner, config.count(4, "mamba_d_conv", "conv_kernel"));
        block.linear("mamba.x_proj", inner, rank + 2 * state);
        block.linear("mamba.dt_proj", rank, inner);
        block.add("mamba.A_log", Block.Role.KERNEL, state, inner);
        block.linear("mamba.out_proj", inner, hidden);
        block.recurrentState(inner * state);
    }

    private static void mamba2(ModelConfig config, Block block) {
        double heads = config.required("mamba_num_heads", "mamba_n_heads", "num_heads");
        double inner = config.has("mamba_head_dim")
                ? heads * config.required("mamba_head_dim")
                : config.count(expanded(config), "mamba_d_ssm");
        double state = stateSize(config);
        double channels = inner + 2 * config.count(1, "mamba_n_groups", "n_groups") * state;
        block.linear("mamba.in_proj", config.hidden(), inner + channels + heads);
        block.convolution("mamba.conv1d", channels, config.count(4, "mamba_d_conv", "conv_kernel"));
        block.linear("mamba.out_proj", inner, config.hidden());
        block.recurrentState(inner * state);
    }

    private static double expanded(ModelConfig config) {
        return config.hidden() * config.count(2, "mamba_expand", "expand");
    }

    private static double stateSize(ModelConfig config) {
        return config.required("mamba_d_state", "ssm_state_size", "state_size");
    }

    private static void gatedDelta(ModelConfig config, Block block) {
        double hidden = config.hidden();
        double keySize = config.required("linear_key_head_dim");
        double keys = config.required("linear_num_key_heads") * keySize;
        double valueHeads = config.required("linear_num_value_heads");
        double values = valueHeads * config.required("linear_value_head_dim");
        block.linear("linear_attn.in_proj_qkv", hidden, 2 * keys + values);
        block.linear("linear_attn.in_proj_z", hidden, values);
        block.linear("linear_attn.in_proj_a", hidden, valueHeads);
        block.linear("linear_attn.in_proj_b", hidden, valueHeads);
        block.convolution("linear_attn.conv1d", 2 * keys + values, config.count(4, "linear_conv_kernel_dim"));
        block.linear("linear_attn.out_proj", values, hidden);
        block.recurrentState(keySize * values);
    }

    private static void kimiDelta(ModelConfig config, Block block) {
        JsonNode nested = config.field("linear_attn_config");
        var own = nested.isObject() ? new ModelConfig(config.path(), List.of(nested), 0) : config;
        double hidden = config.hidden();
        double heads = own.required("linear_num_heads", "num_heads");
        double headSize = own.required("linear_head_dim", "head_dim");
        double width = heads * headSize;
        for (String projection : List.of("q_proj", "k_proj", "v_proj")) {
            block.linear("self_attn." + projection, hidden, width);
        }
        block.convolution(
                "self_attn.conv1d", 3 * width, own.count(4, "linear_conv_kernel_dim", "short_conv_kernel_size"));
        for (String gate : List.of("f", "g")) {
            block.linear("self_attn." + gate + "_a_proj", hidden, headSize);
            block.linear("self_attn." + gate + "_b_proj", headSize, width);
        }
        block.linear("self_attn.b_proj", hidden, heads);
        block.linear("self_attn.o_proj", width, hidden);
        block.recurrentState(width * headSize);
    }

    private static void lightning(ModelConfig config, Block block) {
        double width = Attention.heads(config) * Attention.headSize(config);
        block.linear("self_attn.qkv_proj", config.hidden(), 3 * width);
        block.linear("self_attn.output_gate", config.hidden(), width);
        block.linear("self_attn.out_proj", width, config.hidden());
        block.recurrentState(width * Attention.headSize(config));
    }

    private static void convolution(ModelConfig config, Block block) {
        double hidden = config.hidden();
        block.linear("conv.in_proj", hidden, 3 * hidden);
        block.convolution("conv.conv", hidden, config.count(3, "conv_L_cache"));
        block.linear("conv.out_proj", hidden, hidden);
    }
}

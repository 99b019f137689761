package io.tiermem.planner;

import io.tiermem.planner.Block.Role;

/** The matrices of a layer's dense feed-forward, or of its router and experts, from a {@code config.json}. */
final class FeedForward {
    private FeedForward() {}

    static void add(ModelConfig config, LayerType type, Block block) {
        boolean alone = config.is("mixerOnly");
        boolean sparse = alone ? type == LayerType.EXPERTS_ONLY : hasExperts(config);
        if (sparse) {
            experts(config, block);
        }
        if (alone ? type == LayerType.DENSE_ONLY : (!sparse || config.is("denseBeside"))) {
            network(config, block, "mlp", Role.LINEAR, config.hidden(), denseWidth(config));
        }
    }

    private static boolean hasExperts(ModelConfig config) {
        int layer = config.layer();
        if (config.experts() == 0) {
            return false;
        } else if (config.has("mlp_layer_types")) {
            String type = config.entry("mlp_layer_types").asText();
            if (!type.matches("dense|sparse")) {
                throw config.unknown("layer type", type);
            }
            return type.equals("sparse");
        } else if (config.has("moe_layers")) {
            return ModelConfig.lists(config.field("moe_layers"), layer);
        } else if (config.field("moe_layer_freq").isArray()) {
            return config.count(0, "moe_layer_freq") > 0;
        }
        int last = config.field("moe_layer_end_index").asInt(-1);
        double step = config.count(1, "interleave_moe_layer_step", "decoder_sparse_step", "moe_layer_interval");
        double period = config.count(1, "expert_layer_period", "moe_layer_freq");
        return layer >= config.count(0, "first_k_dense_replace", "num_dense_layers", "moe_layer_start_index")
                && (last < 0 || layer <= last)
                && (layer + 1) % step == 0
                && layer % period == config.count(0, "expert_layer_offset")
                && !ModelConfig.lists(config.field("mlp_only_layers"), layer);
    }

    private static void experts(ModelConfig config, Block block) {
        if (config.experts() == 0) {
            throw config.invalid("has layers of experts, and needs their number in \"n_routed_experts\"");
        }
        double hidden = config.hidden();
        double width = config.has("moe_intermediate_size")
                ? config.required("moe_intermediate_size")
                : config.required("intermediate_size");
        double latent = config.count(0, "moe_latent_size");
        block.add("mlp.gate", Role.ROUTER, hidden, config.experts());
        block.linear("mlp.fc1_latent_proj", hidden, latent);
        block.linear("mlp.fc2_latent_proj", latent, hidden);
        network(config, block, "mlp.experts", Role.EXPERT, latent > 0 ? latent : hidden, width);

        double shared = config.count(0, "n_shared_experts", "num_shared_experts", "moe_num_shared_experts");
        double sharedWidth = config.count(
                shared * width,
                "shared_expert_intermediate_size",
                "moe_shared_expert_intermediate_size",
                "shared_intermediate_size");
        network(config, block, "mlp.shared_experts", Role.LINEAR, hidden, sharedWidth);
        if (config.count(0, "shared_expert_intermediate_size") > 0) {
            block.add("mlp.shared_expert_gate", Role.ROUTER, hidden, 1);
        }
    }

    private static double denseWidth(ModelConfig config) {
        if (config.has("denseWidth")) {
            return config.required(config.text("denseWidth"));
        }
        String[] keys = {"block_ff_dim", "intermediate_size", "ffn_dim", "n_inner", "ffn_hidden_size"};
        double width = config.is("ungated") || !config.has("model_type")
                ? config.count(4 * config.hidden(), keys)
                : config.has(keys) ? config.required(keys) : config.required("intermediate_size");
        if (config.is("block_auto_adjust_ff_dim")) {
            double multiple = config.count(256, "block_multiple_of");
            double scaled = Math.floor(Math.floor(2 * width / 3)
                    * config.field("block_ffn_dim_multiplier").asDouble(1));
            return multiple * Math.ceil(scaled / multiple);
        }
        return config.is("use_double_wide_mlp") && Attention.reusesKv(config) ? 2 * width : width;
    }

    private static void network(ModelConfig config, Block block, String name, Role role, double outer, double inner) {
        if (!config.is("ungated")) {
            block.add(name + ".gate_proj", role, outer, inner);
        }
        block.add(name + ".up_proj", role, outer, inner);
        block.add(name + ".down_proj", role, inner, outer);
    }
}

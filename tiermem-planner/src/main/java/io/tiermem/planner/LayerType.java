package io.tiermem.planner;

import com.fasterxml.jackson.databind.JsonNode;

/** How a layer mixes its tokens. Each family has its own way to say so in {@code config.json}. */
enum LayerType {
    FULL,
    SLIDING,
    /** Attention within fixed chunks of the context, which needs no more KV than a window of their size. */
    CHUNKED,
    RECURRENT,
    /** Full attention and a recurrent mixer, side by side. */
    HYBRID,
    /** No mixer: a dense feed-forward alone. */
    DENSE_ONLY,
    /** No mixer: experts alone. */
    EXPERTS_ONLY;

    static LayerType of(ModelConfig config) {
        int layer = config.layer();
        if (config.has("hybrid_override_pattern")) {
            String pattern = config.text("hybrid_override_pattern");
            if (pattern.length() != config.layers()) {
                throw config.invalid("needs one letter for each layer in \"hybrid_override_pattern\"");
            }
            return named(config, pattern.substring(layer, layer + 1));
        } else if (config.has("layer_types", "layers_block_type", "attn_type_list")) {
            return named(
                    config,
                    config.entry("layer_types", "layers_block_type", "attn_type_list")
                            .asText());
        } else if (config.has("recurrent")) {
            return ofHybridModel(config);
        } else if (config.count(0, "attention_chunk_size") > 0) {
            // Llama 4 chunks the layers that have rotary positions, which its oddly named list marks with 1.
            boolean rotary = config.field("no_rope_layers").isEmpty()
                    ? (layer + 1) % config.count(4, "no_rope_layer_interval") != 0
                    : config.count(0, "no_rope_layers") == 1;
            return rotary ? CHUNKED : FULL;
        }
        return slides(config) ? SLIDING : FULL;
    }

    private static LayerType named(ModelConfig config, String name) {
        boolean recurrent = config.has("recurrent");
        boolean mixerOnly = config.is("mixerOnly");
        return switch (name) {
            case "full_attention", "attention", "*", "1" -> FULL;
            case "sliding_attention" -> SLIDING;
            case "chunked_attention" -> CHUNKED;
            case String _ when config.is("indexer") && name.matches("(indexed|deepseek_sparse)_attention") -> FULL;
            case String _ when recurrent && name.matches("linear_attention|mamba|conv|M|0") -> RECURRENT;
            case String _ when recurrent && name.equals("hybrid") -> HYBRID;
            case String _ when mixerOnly && name.matches("mlp|-") -> DENSE_ONLY;
            case String _ when mixerOnly && name.matches("moe|E") -> EXPERTS_ONLY;
            default -> throw config.unknown("layer type", name);
        };
    }

    private static LayerType ofHybridModel(ModelConfig config) {
        int layer = config.layer();
        JsonNode countedFromOne = config.field("linear_attn_config").path("full_attn_layers");
        boolean attends;
        if (countedFromOne.isArray()) {
            attends = ModelConfig.lists(countedFromOne, layer + 1);
        } else if (config.has("everyLayer") && !config.text("everyLayer").equals("mamba")) {
            return named(config, config.text("everyLayer"));
        } else if (config.has("attn_layer_indices", "full_attn_idxs", "everyLayer")) {
            attends = ModelConfig.lists(config.field("attn_layer_indices", "full_attn_idxs"), layer);
        } else if (config.has("attn_layer_period")) {
            attends = layer % config.required("attn_layer_period") == config.count(0, "attn_layer_offset");
        } else if (config.has("full_attention_interval")) {
            attends = (layer + 1) % config.required("full_attention_interval") == 0;
        } else {
            throw config.invalid("needs \"layer_types\", to say which of its layers attend");
        }
        return attends ? FULL : RECURRENT;
    }

    private static boolean slides(ModelConfig config) {
        int layer = config.layer();
        String[] period = {"sliding_window_pattern", "_sliding_window_pattern", "global_attn_every_n_layers"};
        String letters = config.text(period);
        if (!config.field("use_sliding_window").asBoolean(true) || config.count(0, "sliding_window") == 0) {
            return false;
        } else if (letters.matches("[LG]+")) {
            return letters.charAt(layer % letters.length()) == 'L';
        } else if (config.has(period)) {
            return (layer + 1) % config.required(period) != 0;
        }
        return layer >= config.count(0, "max_window_layers");
    }
}

package io.tiermem.planner;

/** The matrices and the KV of an attention layer, from a {@code config.json}. */
final class Attention {
    private Attention() {}

    static void add(ModelConfig config, LayerType type, Block block) {
        long window = switch (type) {
            case SLIDING -> (long) config.required("sliding_window");
            case CHUNKED -> (long) config.required("attention_chunk_size");
            default -> Kv.WHOLE_CONTEXT;
        };
        if (config.count(0, "kv_lora_rank") > 0 && config.field("use_mla").asBoolean(true)) {
            latent(config, window, block);
        } else {
            grouped(config, window, block);
        }
    }

    static double heads(ModelConfig config) {
        return config.required("num_attention_heads", "n_head");
    }

    static double headSize(ModelConfig config) {
        return config.count(
                Math.floor(config.hidden() / heads(config)), "head_dim", "attention_head_dim", "kv_channels");
    }

    /** Returns whether the layer attends to the KV of an earlier one, and keeps none. */
    static boolean reusesKv(ModelConfig config) {
        return config.has("kv_sharing_modes")
                ? config.entry("kv_sharing_modes").asText().equals("reuse")
                : config.layer() >= config.layers() - config.count(0, "num_kv_shared_layers");
    }

    private static void grouped(ModelConfig config, long window, Block block) {
        double hidden = config.hidden();
        double headSize = headSize(config);
        double kvHeads = config.is("multi_query") && !config.is("new_decoder_architecture")
                ? 1
                : config.count(heads(config), "num_key_value_heads", "num_kv_heads", "multi_query_group_num");
        // Gemma 4 gives its full layers other heads, and may derive their values from their keys.
        boolean keysAreValues = window == Kv.WHOLE_CONTEXT && config.is("attention_k_eq_v");
        if (window == Kv.WHOLE_CONTEXT && !config.has("per_layer_config")) {
            headSize = config.count(headSize, "global_head_dim");
            kvHeads = keysAreValues ? config.count(kvHeads, "num_global_key_value_heads") : kvHeads;
        }
        double width = heads(config) * headSize;
        block.linear("self_attn.q_proj", hidden, config.is("attn_output_gate") ? 2 * width : width);
        block.linear("self_attn.o_proj", width, hidden);
        // A layer that attends to an image keeps nothing for each token of the text either.
        boolean reuses = reusesKv(config) || ModelConfig.lists(config.field("cross_attention_layers"), config.layer());
        if (!reuses || config.is("keepsUnusedKv")) {
            block.linear("self_attn.k_proj", hidden, kvHeads * headSize);
            block.linear("self_attn.v_proj", hidden, keysAreValues ? 0 : kvHeads * headSize);
        }
        block.kv.add(Kv.Layer.of(window, reuses ? 0 : 2 * kvHeads * headSize, width));
    }

    /** Latent attention keeps one compressed vector for all heads, and the rotary part of the key. */
    private static void latent(ModelConfig config, long window, Block block) {
        double hidden = config.hidden();
        double heads = heads(config);
        double latent = config.required("kv_lora_rank");
        double rotary = config.required("qk_rope_head_dim");
        double plain = config.required("qk_nope_head_dim");
        double value = config.count(Math.floor(hidden / heads), "v_head_dim");
        double rank = config.count(0, "q_lora_rank");
        if (rank > 0) {
            block.linear("self_attn.q_a_proj", hidden, rank);
            block.linear("self_attn.q_b_proj", rank, heads * (plain + rotary));
        } else {
            block.linear("self_attn.q_proj", hidden, heads * (plain + rotary));
        }
        block.linear("self_attn.kv_a_proj_with_mqa", hidden, latent + rotary);
        block.linear("self_attn.kv_b_proj", latent, heads * (plain + value));
        block.linear("self_attn.o_proj", heads * value, hidden);
        if (!config.is("indexer")) {
            block.kv.add(Kv.Layer.of(window, latent + rotary, heads * value));
            return;
        }
        // Sparse attention keeps every token, but attends only to those that its indexer picks.
        block.kv.add(Kv.Layer.of(window, latent + rotary, 0));
        block.kv.add(Kv.Layer.of((long) config.required("index_topk"), 0, heads * value));
        if (hasOwnIndexer(config)) {
            double indexHeads = config.required("index_n_heads");
            double indexSize = config.required("index_head_dim");
            block.linear("self_attn.indexer.wq_b", rank, indexHeads * indexSize);
            block.linear("self_attn.indexer.wk", hidden, indexSize);
            block.linear("self_attn.indexer.weights_proj", hidden, indexHeads);
            // It scores keys and has no values, which is half of attention's arithmetic.
            block.kv.add(Kv.Layer.of(window, indexSize, indexHeads * indexSize / 2));
        }
    }

    private static boolean hasOwnIndexer(ModelConfig config) {
        if (config.has("indexer_types")) {
            return !config.entry("indexer_types").asText().equals("shared");
        } else if (config.has("index_topk_pattern")) {
            return !config.text("index_topk_pattern").startsWith("S", config.layer());
        }
        double counted =
                config.layer() + 1.0 - config.field("index_skip_topk_offset").asInt(2);
        return Math.max(counted, 0) % config.count(1, "index_topk_freq") == 0;
    }
}

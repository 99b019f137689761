package io.tiermem.planner;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Counts the weights of a decoder from its Hugging Face {@code config.json}. Norms and biases are left out. */
record ModelConfig(Path path, JsonNode root) {
    private static final long MOST_BYTES = 16 << 20;
    private static final int KV_ELEMENT_BYTES = 2;

    /** The families whose feed-forward has two matrices, not three. */
    private static final String UNGATED = "gpt2|gptj|gpt_neox|gpt_bigcode|opt|bloom|falcon|phi|starcoder2";

    static ModelConfig read(Path path) {
        try {
            if (!Files.isRegularFile(path) || Files.size(path) > MOST_BYTES) {
                throw new IOException("not a small file");
            }
            var json = JsonMapper.builder()
                    .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
                    .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS);
            return new ModelConfig(path, json.build().readValue(path.toFile(), JsonNode.class));
        } catch (IOException e) {
            String why = e instanceof JsonProcessingException bad && bad.getLocation() != null
                    ? "line " + bad.getLocation().getLineNr() + ": " + bad.getOriginalMessage()
                    : e.getMessage();
            throw Errors.badInput(
                    path + " is not readable JSON (" + why + "); correct it, or give --weights and --layers");
        }
    }

    /** Returns the model with so many bits for each weight, or with its own if that is 0. */
    Model model(double bitsPerWeight) {
        double hidden = required("hidden_size", "n_embd", "d_model");
        int layers = (int) required("num_hidden_layers", "n_layer", "num_layers");
        double heads = required("num_attention_heads", "n_head");
        double table = required("vocab_size") * hidden;
        double headSize = count(hidden / heads, "head_dim");
        double matrices = field("model_type").asText().matches(UNGATED) ? 2 : 3;
        double inner = count(4 * hidden, "intermediate_size", "ffn_dim", "n_inner");
        double experts = count(1, "num_local_experts", "n_routed_experts", "num_experts");
        double routedShare = experts > 1 ? required("num_experts_per_tok", "experts_per_token") / experts : 1;
        if (layers > Model.MOST_LAYERS || routedShare > 1) {
            throw invalid("has more than " + Model.MOST_LAYERS + " layers, or uses more experts than it has");
        }
        double expertInner = count(inner, "moe_intermediate_size");
        double sharedInner = count(count(0, "n_shared_experts") * expertInner, "shared_expert_intermediate_size");
        double attention = attention(hidden, heads, headSize);
        double bytesEach = (bitsPerWeight > 0 ? bitsPerWeight : bits()) / 8;
        List<Model.Step> steps = new ArrayList<>();
        double active = table;
        double all = tied() ? table : 2 * table;
        for (int layer = 0; layer < layers; layer++) {
            boolean sparse = experts > 1 && layer >= count(0, "first_k_dense_replace");
            double shared = attention + hidden * (sparse ? matrices * sharedInner + experts : matrices * inner);
            double routed = sparse ? experts * matrices * hidden * expertInner : 0;
            steps.add(new Model.Step((long) (shared * bytesEach), (long) (routed * bytesEach)));
            active += shared + routed * routedShare;
            all += shared + routed;
        }
        steps.add(new Model.Step((long) (table * bytesEach), 0));
        var attending = new Kv.Layer(
                Kv.WHOLE_CONTEXT,
                (long) (layers * kvWidth(heads, headSize) * KV_ELEMENT_BYTES),
                layers * heads * count(headSize, "v_head_dim"));
        return new Model(
                (long) (all * bytesEach),
                steps,
                (long) all,
                active,
                new Kv(List.of(attending), 0),
                experts > 1 ? (int) experts : 0,
                experts > 1 ? (int) Math.round(routedShare * experts) : 0);
    }

    private double attention(double hidden, double heads, double headSize) {
        double latent = count(0, "kv_lora_rank");
        if (latent == 0) {
            return hidden * (2 * heads * headSize + kvWidth(heads, headSize));
        }
        double plain = required("qk_nope_head_dim");
        double value = required("v_head_dim");
        double queries = heads * (plain + required("qk_rope_head_dim"));
        double rank = count(0, "q_lora_rank");
        return (rank > 0 ? rank * (hidden + queries) : hidden * queries)
                + hidden * kvWidth(heads, headSize)
                + latent * heads * (plain + value)
                + heads * value * hidden;
    }

    /** Returns the numbers that a layer keeps for each token. */
    private double kvWidth(double heads, double headSize) {
        double latent = count(0, "kv_lora_rank");
        return latent > 0
                ? latent + required("qk_rope_head_dim")
                : 2 * headSize * count(field("multi_query").asBoolean() ? 1 : heads, "num_key_value_heads");
    }

    private boolean tied() {
        return field("tie_word_embeddings").asBoolean(true);
    }

    private double bits() {
        JsonNode quantized = field("quantization_config");
        String method = quantized.path("quant_method").asText();
        if (quantized.path("bits").asDouble() > 0) {
            return quantized.path("bits").asDouble();
        } else if (method.contains("fp8") || quantized.path("load_in_8bit").asBoolean()) {
            return 8;
        } else if (method.contains("fp4") || quantized.path("load_in_4bit").asBoolean()) {
            return 4;
        } else if (quantized.isObject()) {
            throw Errors.badInput(path + " is quantized in a way that the planner does not know; give --bits");
        }
        return field("torch_dtype", "dtype").asText().equals("float32") ? 32 : 16;
    }

    /** Returns the first of some keys that is set. A model with several modalities nests those of its text. */
    private JsonNode field(String... keys) {
        for (JsonNode parent : List.of(root.path("text_config"), root)) {
            for (String key : keys) {
                if (parent.hasNonNull(key)) {
                    return parent.path(key);
                }
            }
        }
        return root.path("");
    }

    private double count(double fallback, String... keys) {
        JsonNode value = field(keys);
        if (value.isMissingNode()) {
            return fallback;
        } else if (!value.canConvertToExactIntegral() || !value.canConvertToInt() || value.intValue() < 0) {
            throw invalid("needs a whole number for \"" + keys[0] + "\"");
        }
        return value.intValue() == 0 ? fallback : value.intValue();
    }

    private double required(String... keys) {
        double value = count(0, keys);
        if (value == 0) {
            throw invalid("needs a positive whole number for \"" + keys[0] + "\"");
        }
        return value;
    }

    private RuntimeException invalid(String problem) {
        return Errors.badInput(path + " " + problem + "; correct it, or give --weights and --layers");
    }
}

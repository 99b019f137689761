package io.tiermem.planner;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import io.tiermem.api.Sizes;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The settings of a model: those of a Hugging Face {@code config.json}, over what {@code families.json} says of its
 * family, or those of a GGUF header. Families name one thing differently, so a look-up takes several keys.
 *
 * @param scopes where a key is looked for, in order
 * @param layer the layer whose entry is taken where a setting is a list with one for each layer
 */
record ModelConfig(Path path, List<JsonNode> scopes, int layer) {
    private static final long MOST_BYTES = 10 << 20;

    /** A value takes far more of the heap than of the file, so their number has a limit too. */
    private static final long MOST_VALUES = MOST_BYTES / 10;

    static final JsonMapper JSON = JsonMapper.builder(JsonFactory.builder()
                    .streamReadConstraints(StreamReadConstraints.builder()
                            .maxTokenCount(MOST_VALUES)
                            .build())
                    .build())
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .build();

    /** Where ModelOpt, and the older GPTQ and AWQ tools, save their settings instead of in {@code config.json}. */
    private static final List<String> QUANTIZATION_FILES =
            List.of("hf_quant_config.json", "quantize_config.json", "quant_config.json");

    /** Reads a {@code config.json}, and refuses a family that is not known. */
    static ModelConfig read(Path path) {
        JsonNode root = parse(path);
        // A model with several modalities nests the settings of its text.
        var scopes = new ArrayList<>(
                List.of(root.path("text_config"), root.path("llm_config"), root.path("language_config"), root));
        boolean nested = scopes.stream().filter(JsonNode::isObject).count() > 1;
        if (path.endsWith("config.json")) {
            QUANTIZATION_FILES.stream()
                    .map(path::resolveSibling)
                    .filter(Files::exists)
                    .findFirst()
                    .map(ModelConfig::parse)
                    .map(file -> file.has("quantization") ? file.path("quantization") : file)
                    .ifPresent(settings -> scopes.add(JSON.createObjectNode().set("quantization_config", settings)));
        }
        scopes.add(Families.of(new ModelConfig(path, List.copyOf(scopes), 0), nested));
        return new ModelConfig(path, List.copyOf(scopes), 0);
    }

    private static JsonNode parse(Path path) {
        try {
            if (!Files.isRegularFile(path)) {
                throw new IOException("not a regular file");
            } else if (Files.size(path) > MOST_BYTES) {
                throw pastLimit(path, Sizes.format(MOST_BYTES));
            }
            return JSON.readValue(path.toFile(), JsonNode.class);
        } catch (StreamConstraintsException _) {
            throw pastLimit(path, MOST_VALUES + " JSON names, values and brackets, or has one too long or too deep");
        } catch (IOException e) {
            String why = e instanceof JsonProcessingException bad && bad.getLocation() != null
                    ? "line " + bad.getLocation().getLineNr() + ": " + bad.getOriginalMessage()
                    : e.getMessage();
            throw Errors.badInput(path + " is not readable JSON (" + why + "); "
                    + Remedies.of(e, "correct it, or give --weights and --layers"));
        }
    }

    private static RuntimeException pastLimit(Path path, String limit) {
        return Errors.badInput(path + " is past the limit of " + limit
                + "; check that it is the model's own file, or give --weights and --layers");
    }

    /** Returns the settings as one layer sees them. */
    ModelConfig ofLayer(int number) {
        Stream<JsonNode> own = field("per_layer_config")
                .propertyStream()
                .filter(entry -> entry.getKey().matches("0*" + number))
                .map(Map.Entry::getValue);
        return new ModelConfig(path, Stream.concat(own, scopes.stream()).toList(), number);
    }

    /** Returns the first of some keys that is set. A null in the file switches the family's default off. */
    JsonNode field(String... keys) {
        boolean switchedOff = false;
        for (int i = 0; i < scopes.size() && !(switchedOff && i == scopes.size() - 1); i++) {
            for (String key : keys) {
                if (scopes.get(i).hasNonNull(key)) {
                    return scopes.get(i).path(key);
                }
                switchedOff |= scopes.get(i).has(key);
            }
        }
        return MissingNode.getInstance();
    }

    /** Returns a setting, or this layer's entry if it is a list. A list of one number holds for every layer. */
    JsonNode entry(String... keys) {
        JsonNode value = field(keys);
        if (value.size() == 1 && value.path(0).isNumber()) {
            return value.path(0);
        } else if (value.isArray() && layer >= value.size()) {
            throw invalid("lists fewer entries than it has layers in " + nameOf(keys));
        }
        return value.isArray() ? value.path(layer) : value;
    }

    boolean has(String... keys) {
        return !field(keys).isMissingNode();
    }

    boolean is(String... keys) {
        return field(keys).asBoolean();
    }

    String text(String... keys) {
        return field(keys).asText();
    }

    /** Returns whether a list of numbers holds this one. */
    static boolean lists(JsonNode numbers, int number) {
        return numbers.valueStream().anyMatch(each -> each.asInt(-1) == number);
    }

    /** Returns a whole number, or the fallback if it is missing or 0. */
    double count(double fallback, String... keys) {
        JsonNode value = entry(keys);
        if (value.isMissingNode() || value.asText().equals("auto")) {
            return fallback;
        } else if (!value.canConvertToExactIntegral() || !value.canConvertToInt() || value.intValue() < 0) {
            throw invalid("needs a whole number for " + nameOf(keys));
        }
        return value.intValue() == 0 ? fallback : value.intValue();
    }

    double required(String... keys) {
        double value = count(0, keys);
        if (value == 0) {
            throw invalid("needs a positive whole number for " + nameOf(keys));
        }
        return value;
    }

    double hidden() {
        return required("hidden_size", "n_embd", "n_embed", "d_model", "embedding_length");
    }

    int layers() {
        JsonNode listed = field("layers_block_type");
        String[] keys = {"num_hidden_layers", "n_layer", "num_layers", "block_count"};
        int layers = listed.isEmpty() || has(keys) ? (int) required(keys) : listed.size();
        if (layers > Model.MOST_LAYERS) {
            throw invalid("has more than " + Model.MOST_LAYERS + " layers");
        }
        return layers;
    }

    /** Returns the routed experts of a layer that has any, or 0 for a dense model. */
    int experts() {
        double experts =
                count(0, "num_local_experts", "n_routed_experts", "num_experts", "moe_num_experts", "expert_count");
        return experts > 1 && field("enable_moe_block").asBoolean(true) ? (int) experts : 0;
    }

    /** Returns the routed experts of a layer that one token uses, or 0 for a dense model. */
    int expertsChosen() {
        if (experts() == 0) {
            return 0;
        }
        double chosen = required(
                "num_experts_per_tok",
                "experts_per_token",
                "num_experts_per_token",
                "top_k_experts",
                "moe_topk",
                "moe_k",
                "expert_used_count");
        if (chosen > experts()) {
            throw invalid("uses more experts than it has");
        }
        return (int) chosen;
    }

    RuntimeException invalid(String problem) {
        return Errors.badInput(path + " " + problem + "; correct it, or give --weights and --layers");
    }

    /** Refuses something that the planner could only guess at. */
    RuntimeException unknown(String what, String name) {
        return Errors.badInput(path + " has the " + what + " " + quote(name) + ", which the planner does not know;"
                + " give its size with --weights and --layers, and its KV with --kv-per-token");
    }

    /** Quotes text from a file, on one line. */
    static String quote(String text) {
        return JSON.getNodeFactory()
                .textNode(text.substring(0, Math.min(text.length(), 120)))
                .toString();
    }

    /** Names the key that the file uses, or else the usual one. */
    private String nameOf(String... keys) {
        return quote(Stream.of(keys).filter(this::has).findFirst().orElse(keys[0]));
    }
}

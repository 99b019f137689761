package io.tiermem.planner;

import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/** Finds what {@code families.json} says of a model's family. */
final class Families {
    private static final JsonNode ALL = load();

    private Families() {}

    private static JsonNode load() {
        try (InputStream in = Families.class.getResourceAsStream("families.json")) {
            return ModelConfig.JSON
                    .reader()
                    .with(JsonReadFeature.ALLOW_JAVA_COMMENTS)
                    .readTree(in);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /**
     * Returns the settings that a configuration leaves to its family, and refuses a family that is not known.
     *
     * @param nested whether the text model is a part of a model with several modalities
     */
    static JsonNode of(ModelConfig config, boolean nested) {
        String name = config.has("model_type")
                ? config.text("model_type")
                : config.field("architectures").path(0).asText();
        if (name.isEmpty()) {
            return plain(config);
        }
        String wanted = comparable(name);
        ObjectNode family = ALL.propertyStream()
                .filter(families -> Stream.of(families.getKey().split(" "))
                        .map(Families::comparable)
                        .anyMatch(wanted::equals))
                .map(Map.Entry::getValue)
                .findFirst()
                .orElseThrow(() -> config.unknown("model family", name))
                .deepCopy();
        return nested && family.path("whenNested") instanceof ObjectNode more ? family.setAll(more) : family;
    }

    /** Gives a type such as {@code qwen3_moe} and a class such as {@code Qwen3MoeForCausalLM} the same spelling. */
    private static String comparable(String name) {
        return name.replaceAll("(_text|ForCausalLM|LMHeadModel)$|_", "").toLowerCase(Locale.ROOT);
    }

    /** A configuration that names no family is a plain transformer, unless a key shows that it is not. */
    private static JsonNode plain(ModelConfig config) {
        config.scopes().stream()
                .flatMap(JsonNode::propertyStream)
                .map(Map.Entry::getKey)
                .filter(key -> key.matches("(mamba|ssm|linear|hybrid|conv|attn_layer)_.*"))
                .findFirst()
                .ifPresent(key -> {
                    throw config.invalid(
                            "has " + ModelConfig.quote(key) + ", but no \"model_type\" to say what its layers are");
                });
        return ModelConfig.JSON.createObjectNode().put("tie_word_embeddings", true);
    }
}

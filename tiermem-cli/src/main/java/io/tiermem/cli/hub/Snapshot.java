package io.tiermem.cli.hub;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import io.tiermem.api.Sizes;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;

/** The files of one commit of a model, and which of them an engine needs. */
record Snapshot(Path folder) {
    static final String CONFIG = "config.json";
    static final String TOKENIZER = "tokenizer.json";
    static final String TOKENIZER_CONFIG = "tokenizer_config.json";
    static final String TEMPLATE = "chat_template.jinja";
    static final String OLD_TEMPLATE = "chat_template.json";
    static final String OLD_TOKENS = "special_tokens_map.json";
    static final String WEIGHTS = "model.safetensors";
    static final String INDEX = "model.safetensors.index.json";

    /** The files that only some models have, and that change the answers of those. */
    static final List<String> OPTIONAL =
            List.of(TOKENIZER_CONFIG, "generation_config.json", TEMPLATE, OLD_TEMPLATE, OLD_TOKENS);

    private static final long MAX_INDEX_BYTES = 100 << 20;
    private static final long MAX_SETTINGS_BYTES = 10 << 20;

    /** A relative path that cannot leave its folder, and that needs no escaping in a URL. */
    private static final Pattern SHARD = Pattern.compile("(\\w[\\w.+-]*/){0,8}\\w[\\w.+-]*");

    String commit() {
        return String.valueOf(folder.getFileName());
    }

    /** Returns whether an engine would read an optional file. The older forms count only without the newer ones. */
    boolean wouldRead(String name) {
        return switch (name) {
            case OLD_TEMPLATE -> !has(TEMPLATE) && !hasTemplateInSettings();
            case OLD_TOKENS -> !json(TOKENIZER_CONFIG).has("added_tokens_decoder");
            default -> true;
        };
    }

    boolean hasTemplateInSettings() {
        return json(TOKENIZER_CONFIG).hasNonNull("chat_template");
    }

    boolean declaresHalfPrecision() {
        JsonNode config = json(CONFIG);
        return config.path("dtype").asText(config.path("torch_dtype").asText()).equals("float16");
    }

    boolean has(String name) {
        return Files.isRegularFile(folder.resolve(name));
    }

    boolean hasWeights() {
        return has(WEIGHTS) || (has(INDEX) && shards().stream().allMatch(this::has));
    }

    boolean canRun() {
        return has(CONFIG) && has(TOKENIZER) && hasWeights();
    }

    /** Returns the names of the files that the index lists. */
    List<String> shards() {
        Path index = folder.resolve(INDEX);
        List<String> shards;
        try {
            if (Files.size(index) > MAX_INDEX_BYTES) {
                throw badIndex("is over the limit of " + Sizes.format(MAX_INDEX_BYTES));
            }
            JsonNode map = new ObjectMapper().readTree(index.toFile()).path("weight_map");
            shards = map.valueStream().map(JsonNode::asText).distinct().sorted().toList();
        } catch (IOException _) {
            throw badIndex("is not readable JSON");
        }
        if (shards.isEmpty()) {
            throw badIndex("lists no shards");
        }
        for (String shard : shards) {
            if (!SHARD.matcher(shard).matches()) {
                throw badIndex("names the shard '" + shard + "', which is not a plain path inside the model");
            }
        }
        return shards;
    }

    /** Returns nothing of a damaged or huge file. The reader that opens it next says what is wrong. */
    private JsonNode json(String name) {
        Path file = folder.resolve(name);
        try {
            return Files.size(file) > MAX_SETTINGS_BYTES
                    ? MissingNode.getInstance()
                    : new ObjectMapper().readTree(file.toFile());
        } catch (IOException _) {
            return MissingNode.getInstance();
        }
    }

    private TierMemException badIndex(String problem) {
        return new TierMemException(
                Reason.BAD_INPUT,
                folder.resolve(INDEX) + " " + problem + "; delete it to fetch it again, or use another model");
    }
}

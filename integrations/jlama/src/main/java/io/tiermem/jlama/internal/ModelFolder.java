package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.tjake.jlama.math.ActivationFunction;
import com.github.tjake.jlama.safetensors.Config;
import io.tiermem.api.TierMemException;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;

/** Everything in a model's folder but its weights. */
record ModelFolder(ModelConfig config, BpeTokenizer tokenizer, Set<Integer> endTokens, String configJson) {
    static ModelFolder read(Path folder) {
        if (ModuleLayer.boot().findModule("jdk.incubator.vector").isEmpty()) {
            throw new TierMemException(
                    TierMemException.Reason.UNAVAILABLE,
                    "Jlama needs the Vector API; start Java with --add-modules jdk.incubator.vector");
        }
        checkIsFolder(folder);
        JsonFile json = JsonFile.read(folder.resolve("config.json"));
        ModelConfig config = ModelConfig.parse(json);
        Set<Integer> endTokens = new HashSet<>();
        addEndTokens(json, endTokens);
        addEndTokens(JsonFile.readOptional(folder.resolve("generation_config.json")), endTokens);
        BpeTokenizer tokenizer = BpeTokenizer.read(folder);
        tokenizer.endToken().ifPresent(endTokens::add);
        return new ModelFolder(
                config, tokenizer, Set.copyOf(endTokens), json.root().toString());
    }

    /** Builds Jlama's form of the configuration. It has no working directory, so the KV cache makes no files. */
    Config jlamaConfig() {
        // Jlama rotates KV head h as if it were 2h positions later: harmless, but its table must reach that far.
        int positions = config.contextLength() + 2 * config.kvHeads() + WholeTiles.MAX_PADDING;
        var jlama = new Config(
                positions,
                config.hidden(),
                config.intermediate(),
                config.heads(),
                config.kvHeads(),
                config.layers(),
                config.normEpsilon(),
                config.vocabulary(),
                config.beginToken(),
                List.copyOf(endTokens),
                ActivationFunction.Type.SILU,
                config.rope().theta(),
                config.rope().linearFactor(),
                config.headSize(),
                null,
                null);
        config.rope().rescale(jlama.ropeFreqs.orElseThrow(), config.headSize());
        return jlama;
    }

    private static void checkIsFolder(Path folder) {
        if (!Files.exists(folder)) {
            throw BadInput.of(folder + " does not exist; give the folder that holds the model's config.json");
        }
        File[] children = folder.toFile().listFiles();
        File[] files = children == null ? new File[] {folder.toFile()} : children;
        if (anyEndsWith(files, ".gguf") && !anyEndsWith(files, ".safetensors")) {
            throw BadInput.of(folder + " is a GGUF model, which Jlama cannot run; use its safetensors version");
        }
        if (!Files.isDirectory(folder)) {
            throw BadInput.of(folder + " is a file; give the folder that holds the model's config.json");
        }
    }

    private static boolean anyEndsWith(File[] files, String suffix) {
        return Arrays.stream(files)
                .anyMatch(file -> file.getName().toLowerCase(Locale.ROOT).endsWith(suffix));
    }

    private static void addEndTokens(JsonFile json, Set<Integer> tokens) {
        if (json.root().hasNonNull("eos_token_id")) {
            JsonNode ids = json.root().path("eos_token_id");
            for (JsonNode id : ids.isArray() ? ids : List.of(ids)) {
                if (!id.canConvertToExactIntegral()) {
                    throw json.invalid("needs a number or a list of numbers for \"eos_token_id\"");
                }
                tokens.add(id.intValue());
            }
        }
    }
}

package io.tiermem.jlama.internal;

import java.nio.file.Files;
import java.nio.file.Path;

/** Tells whether a model can run before its weights are there. */
public final class Preflight {
    private Preflight() {}

    /**
     * Checks a folder's {@code config.json} as loading would, and its tokenizer if it has one yet.
     *
     * @throws io.tiermem.api.TierMemException if the model cannot run
     */
    public static void check(Path folder) {
        if (Files.exists(folder.resolve("tokenizer.json"))) {
            ModelFolder.read(folder);
        } else {
            ModelConfig.parse(JsonFile.read(folder.resolve("config.json")));
        }
    }

    /** Checks the type of a tensor, by its name in safetensors, if it is one that every layer needs. */
    public static void checkType(String tensor, String type) {
        if (tensor.matches("model\\.layers\\..*(_proj|_layernorm)\\.weight") && !type.matches("F32|BF16|Q4")) {
            throw WeightLayout.unsupportedType(tensor, type);
        }
    }
}

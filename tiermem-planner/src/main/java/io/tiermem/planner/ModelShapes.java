package io.tiermem.planner;

import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.spi.Remedies;
import io.tiermem.models.ModelFiles;
import io.tiermem.planner.WeightShapes.Outline;
import io.tiermem.sim.EmulatedMachine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;

/** Reads a {@link Model} from the headers of its weights, or from its {@code config.json} where there are none. */
public final class ModelShapes {
    private static final String CONFIG = "config.json";

    private ModelShapes() {}

    /** Reads a folder, a file of weights or a configuration. {@code bitsPerWeight} is 0 for the model's own. */
    public static Model read(Path path, double bitsPerWeight) {
        boolean folder = Files.isDirectory(path);
        Path config = folder ? path.resolve(CONFIG) : path;
        String name = name(config);
        if (name.endsWith(".json")
                && !name.endsWith(".index.json")
                && Files.exists(config)
                && !(folder && hasWeights(path))) {
            return ConfigShapes.model(ModelConfig.read(config), bitsPerWeight);
        }
        try (TieredMemory memory =
                        TierMem.builder().backend(EmulatedMachine.create()).build();
                ModelFiles files = ModelFiles.open(memory, path)) {
            return fromWeights(path, files, bitsPerWeight);
        }
    }

    private static Model fromWeights(Path path, ModelFiles files, double bitsPerWeight) {
        Optional<Outline> header = GgufShapes.outline(path, files);
        Path beside = Files.isRegularFile(path.resolve(CONFIG))
                ? path.resolve(CONFIG)
                : files.files().getFirst().resolveSibling(CONFIG);
        if (header.isPresent() || !Files.exists(beside)) {
            return new WeightShapes(path, files, header.orElse(Outline.UNKNOWN)).model(bitsPerWeight);
        } else if (!Files.isDirectory(path) && name(path).matches(".*-\\d+-of-\\d+\\.safetensors")) {
            throw Errors.badInput(path + " is one shard of a model; give its folder");
        }
        ModelConfig config = ModelConfig.read(beside);
        Model described = ConfigShapes.model(config, bitsPerWeight > 0 ? bitsPerWeight : 16);
        Model weighed = new WeightShapes(path, files, Outline.of(described)).model(bitsPerWeight);
        if (!Quantization.isSet(config)) {
            return weighed;
        }
        // Each method packs weights into elements in its own way, so the configuration counts them better.
        return bitsPerWeight > 0
                ? described
                : new Model(
                        weighed.bytes(),
                        weighed.steps(),
                        described.parameters(),
                        described.activeParameters(),
                        weighed.kv(),
                        weighed.expertsPerLayer(),
                        weighed.expertsChosen());
    }

    private static boolean hasWeights(Path folder) {
        try (var files = Files.list(folder)) {
            return files.anyMatch(file -> name(file).matches(".*\\.(safetensors|gguf)"));
        } catch (IOException e) {
            throw Errors.badInput("cannot list " + folder + " (" + e + "); " + Remedies.of(e, "check its permissions"));
        }
    }

    private static String name(Path file) {
        return String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT);
    }
}

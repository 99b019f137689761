package io.tiermem.planner;

import io.tiermem.TierMem;
import io.tiermem.api.Range;
import io.tiermem.api.TieredMemory;
import io.tiermem.models.ModelFiles;
import io.tiermem.models.Tensor;
import io.tiermem.sim.EmulatedMachine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/** Reads a {@link Model} from the headers of its weights, or from its {@code config.json} where there are none. */
public final class ModelShapes {
    private static final String CONFIG = "config.json";

    private ModelShapes() {}

    /** Reads a folder, a file of weights or a configuration. {@code bitsPerWeight} is 0 for the model's own. */
    public static Model read(Path path, double bitsPerWeight) {
        Path config = Files.isDirectory(path) ? path.resolve(CONFIG) : path;
        String name = String.valueOf(config.getFileName()).toLowerCase(Locale.ROOT);
        if (!name.endsWith(".json") || name.endsWith(".index.json") || !Files.exists(config)) {
            return fromWeights(path, bitsPerWeight, new Model(0, List.of(), 0, 0, Kv.NONE, 0, 0));
        }
        Model described = ModelConfig.read(config).model(bitsPerWeight);
        return Files.isDirectory(path) && hasWeights(path) ? fromWeights(path, bitsPerWeight, described) : described;
    }

    private static boolean hasWeights(Path folder) {
        try (var files = Files.list(folder)) {
            return files.anyMatch(file -> file.toString().matches(".*\\.(safetensors|gguf)"));
        } catch (IOException e) {
            throw Errors.badInput("cannot list " + folder + " (" + e + "); check its permissions");
        }
    }

    private static Model fromWeights(Path path, double bitsPerWeight, Model described) {
        try (TieredMemory memory =
                        TierMem.builder().backend(EmulatedMachine.create()).build();
                ModelFiles files = ModelFiles.open(memory, path)) {
            var tensors = new IdentityHashMap<Range, Tensor>();
            files.tensors().forEach(tensor -> tensors.put(tensor.range(), tensor));
            List<Model.Step> steps = new ArrayList<>();
            double active = 0;
            long total = files.byteSize();
            for (List<Range> layer : files.layers()) {
                long[] bytes = new long[2];
                for (Range range : layer) {
                    Tensor tensor = Objects.requireNonNull(tensors.get(range));
                    boolean routed =
                            described.routedShare() < 1 && tensor.name().matches(".*(\\.experts\\.|_exps).*");
                    double count = tensor.shape().stream().mapToDouble(n -> n).reduce(1, (a, b) -> a * b);
                    long size = bitsPerWeight > 0 ? (long) (count * bitsPerWeight / 8) : range.byteSize();
                    bytes[routed ? 1 : 0] += size;
                    total += size - range.byteSize();
                    active += routed ? count * described.routedShare() : count;
                }
                steps.add(new Model.Step(bytes[0], bytes[1]));
            }
            if (active == 0) {
                throw Errors.badInput(path + " has no layers of weights; give --weights and --layers instead");
            }
            // Quantized files pack several weights in an element, so the configuration counts them better.
            return new Model(
                    total,
                    steps,
                    Math.max((long) active, described.parameters()),
                    Math.max(active, described.activeParameters()),
                    described.kv(),
                    described.expertsPerLayer(),
                    described.expertsChosen());
        }
    }
}

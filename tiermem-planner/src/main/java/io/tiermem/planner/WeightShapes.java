package io.tiermem.planner;

import io.tiermem.api.Range;
import io.tiermem.models.ModelFiles;
import io.tiermem.models.Tensor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/** Counts a model's bytes and parameters from the headers of its weights. */
final class WeightShapes {
    /** What the sizes of tensors do not tell. Layers past {@code layers} draft tokens, and a plain pass skips them. */
    record Outline(int layers, Kv kv, int expertsPerLayer, int expertsChosen) {
        static final Outline UNKNOWN = new Outline(Integer.MAX_VALUE, Kv.NONE, 0, 0);

        static Outline of(Model described) {
            return new Outline(
                    described.steps().size() - 1,
                    described.kv(),
                    described.expertsPerLayer(),
                    described.expertsChosen());
        }
    }

    private static final Pattern ROUTED = Pattern.compile(
            "\\.(experts|switch_mlp)\\.|_exps\\.|_moe\\.(input|output)_linear\\.|ffn_(gate|up|down)\\.\\d+\\.");
    private static final Pattern NOT_TEXT =
            Pattern.compile("vision|visual|audio|multi_modal|mm_projector|(^|\\.)mtp[._]|^(v|a|mm)\\.");

    /** The tensors that only say how to decode another one. */
    private static final Pattern SCALES =
            Pattern.compile("[._](scales|biases|qzeros|g_idx|qb|scale_inv|zero_point|SCB)$|(weight|input)_scale(_2)?$");

    private final Path path;
    private final ModelFiles files;
    private final Outline outline;

    WeightShapes(Path path, ModelFiles files, Outline outline) {
        this.path = path;
        this.files = files;
        this.outline = outline;
    }

    /** Returns the model with so many bits for each weight, or with its own if that is 0. */
    Model model(double bitsPerWeight) {
        var tensors = new IdentityHashMap<Range, Tensor>();
        files.tensors().stream().filter(this::isText).forEach(tensor -> tensors.put(tensor.range(), tensor));
        var steps = new ArrayList<Model.Step>();
        double active = 0;
        for (List<Range> layer : files.layers()) {
            long shared = 0;
            long routed = 0;
            for (Range range : layer) {
                Tensor tensor = tensors.get(range);
                if (tensor != null && isRouted(tensor)) {
                    routed += bytes(tensor, bitsPerWeight);
                    active += (double) parameters(tensor) * outline.expertsChosen / outline.expertsPerLayer;
                } else if (tensor != null) {
                    shared += bytes(tensor, bitsPerWeight);
                    active += (double) parameters(tensor);
                }
            }
            if (shared + routed > 0) {
                steps.add(new Model.Step(shared, routed));
            }
        }
        if (active == 0) {
            throw Errors.badInput(path + " has no layers of weights; give --weights and --layers instead");
        }
        return new Model(
                        files.tensors().stream()
                                .mapToLong(tensor -> bytes(tensor, bitsPerWeight))
                                .sum(),
                        steps,
                        tensors.values().stream().mapToLong(this::parameters).sum(),
                        active,
                        outline.kv,
                        outline.expertsPerLayer,
                        outline.expertsChosen)
                .denseIfNoExperts();
    }

    private boolean isText(Tensor tensor) {
        return outline.equals(Outline.UNKNOWN)
                || (tensor.layer().orElse(0) < outline.layers
                        && !NOT_TEXT.matcher(tensor.name()).find());
    }

    private boolean isRouted(Tensor tensor) {
        boolean routed = ROUTED.matcher(tensor.name()).find() && !tensor.name().contains("shared");
        if (routed && outline.equals(Outline.UNKNOWN)) {
            throw needsConfig("has experts, but does not say how many a token uses");
        }
        return routed && outline.expertsPerLayer > 0;
    }

    private long bytes(Tensor tensor, double bitsPerWeight) {
        return bitsPerWeight > 0
                ? (long) ((double) parameters(tensor) * bitsPerWeight / 8)
                : tensor.range().byteSize();
    }

    private long parameters(Tensor tensor) {
        String name = tensor.name();
        long elements = tensor.shape().stream().reduce(1L, (a, b) -> a * b);
        if (SCALES.matcher(name).find()) {
            return 0;
        } else if (name.endsWith(".qweight")) {
            // GPTQ and AWQ pack the zero points as they pack the weights, and keep a scale for each.
            Optional<Long> scales = lastDimension(name.replace(".qweight", ".scales"));
            Optional<Long> zeros = lastDimension(name.replace(".qweight", ".qzeros"));
            if (scales.isPresent() && zeros.isPresent()) {
                return Math.round((double) elements * scales.get() / zeros.get());
            }
        }
        if (outline.equals(Outline.UNKNOWN)
                && name.matches(".*(weight|weight_packed|_blocks)")
                && tensor.dtype().matches("U8|U32|I32")) {
            throw needsConfig("packs several weights into each element of " + ModelConfig.quote(name));
        }
        return elements;
    }

    private Optional<Long> lastDimension(String name) {
        return files.findTensor(name)
                .filter(tensor -> !tensor.shape().isEmpty() && tensor.range().byteSize() > 0)
                .map(tensor -> tensor.shape().getLast());
    }

    private RuntimeException needsConfig(String problem) {
        return Errors.badInput(
                path + " " + problem + "; give a folder with its config.json too, or --weights and --layers");
    }
}

package io.tiermem.planner;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.planner.Block.Matrix;
import io.tiermem.planner.Block.Role;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** The bytes that each matrix takes, from a {@code config.json}'s {@code quantization_config} or MLX's {@code quantization}. */
final class Quantization {
    /**
     * A way to store a matrix.
     *
     * @param group the weights that share a scale, or 0 if a whole row does
     * @param groupBytes those of a group's scale and zero point
     * @param inputBytes those of an index that is kept for each input
     */
    private record Format(double bits, double group, double groupBytes, double inputBytes) {
        static Format plain(double bits) {
            return new Format(bits, 0, 0, 0);
        }

        double bytes(Matrix matrix) {
            double groups = group > 0 ? matrix.size() / group : matrix.outputs();
            return matrix.size() * bits / 8 + groups * groupBytes + matrix.inputs() * inputBytes;
        }
    }

    private record Rule(Predicate<Matrix> covers, Format format) {}

    private static final Format MXFP4 = new Format(4, 32, 1, 0);
    private static final Format NVFP4 = new Format(4, 16, 1, 0);

    private final ModelConfig config;
    private final Format unquantized;

    /** The first rule that covers a matrix decides. */
    private final List<Rule> rules = new ArrayList<>();

    Quantization(ModelConfig config) {
        this.config = config;
        this.unquantized = Format.plain(config.text("torch_dtype", "dtype").equals("float32") ? 32 : 16);
        JsonNode settings = config.field("quantization_config", "compression_config");
        if (config.field("quantization").has("bits")) {
            mlx(config.field("quantization"));
        } else if (isSet(config)) {
            leaveOut(settings);
            method(settings);
        }
    }

    static boolean isSet(ModelConfig config) {
        return config.field("quantization_config", "compression_config", "quantization")
                .isObject();
    }

    double bytes(Matrix matrix) {
        return rules.stream()
                .filter(rule -> matrix.role() != Role.KERNEL && rule.covers.test(matrix))
                .map(Rule::format)
                .findFirst()
                .orElse(unquantized)
                .bytes(matrix);
    }

    /** Most methods leave embeddings, the head and routers as they are. */
    private static boolean inLayers(Matrix matrix) {
        return matrix.role() == Role.LINEAR || matrix.role() == Role.EXPERT;
    }

    private static boolean inLayersOrHead(Matrix matrix) {
        return inLayers(matrix) || matrix.role() == Role.HEAD;
    }

    private void leaveOut(JsonNode settings) {
        List<String> listed = Stream.of(
                        "modules_to_not_convert",
                        "ignore",
                        "ignored_layers",
                        "exclude_modules",
                        "llm_int8_skip_modules")
                .flatMap(key -> settings.path(key).valueStream())
                .map(JsonNode::asText)
                .toList();
        rules.add(new Rule(named(listed), unquantized));
    }

    private void method(JsonNode settings) {
        String method = settings.path("quant_method")
                .asText(settings.has("quant_algo") ? "modelopt" : "")
                .toLowerCase(Locale.ROOT);
        Predicate<Matrix> covered =
                settings.path("lm_head").asBoolean() ? Quantization::inLayersOrHead : Quantization::inLayers;
        switch (method) {
            case "gptq" -> integerRules(settings, covered, Integer.BYTES);
            case "awq", "auto-round" -> integerRules(settings, covered, 0);
            case "fp8" -> rules.add(new Rule(covered, new Format(8, area(settings.path("weight_block_size")), 4, 0)));
            case "fbgemm_fp8", "eetq" -> rules.add(new Rule(covered, new Format(8, 0, 4, 0)));
            case "mxfp4" ->
                rules.add(new Rule(config.experts() > 0 ? matrix -> matrix.role() == Role.EXPERT : covered, MXFP4));
            case "compressed-tensors" -> compressedTensors(settings);
            case "modelopt", "modelopt_fp4" -> rules.add(new Rule(covered, modelOptimizer(settings)));
            case "exl2", "exl3" -> {
                rules.add(new Rule(
                        matrix -> matrix.role() == Role.HEAD,
                        Format.plain(settings.path("head_bits").asDouble(6))));
                rules.add(new Rule(covered, Format.plain(bits(settings, "bits"))));
            }
            case String _
            when settings.path("load_in_8bit").asBoolean() -> rules.add(new Rule(covered, new Format(8, 0, 4, 0)));
            case String _
            when settings.path("load_in_4bit").asBoolean() -> {
                boolean smallScales = settings.path("bnb_4bit_use_double_quant").asBoolean();
                rules.add(new Rule(covered, new Format(4, 64, smallScales ? 1 : 4, 0)));
            }
            case String _
            when method.isEmpty() && (settings.has("bits") || settings.has("w_bit")) ->
                integerRules(settings, covered, 0);
            default -> throw unknown(method);
        }
    }

    /** GPTQ and AutoRound may give some modules other settings, or name the only ones that they pack. */
    private void integerRules(JsonNode settings, Predicate<Matrix> covered, int inputBytes) {
        double bits = bits(settings, settings.has("w_bit") ? "w_bit" : "bits");
        double group = settings.path(settings.has("q_group_size") ? "q_group_size" : "group_size")
                .asDouble(128);
        Function<JsonNode, Format> format = own -> integers(
                own.has("bits") ? bits(own, "bits") : bits,
                own.path("group_size").asDouble(group),
                inputBytes);

        // GPTQ's keys are regular expressions, and "-:" marks those of the modules that it skips.
        for (Map.Entry<String, JsonNode> modules : settings.path("dynamic").properties()) {
            rules.add(new Rule(
                    covered.and(named(List.of("re:" + modules.getKey().replaceFirst("^[+-]:", "")))),
                    modules.getKey().startsWith("-:") ? unquantized : format.apply(modules.getValue())));
        }
        var exceptions = new LinkedHashMap<Format, List<String>>();
        for (Map.Entry<String, JsonNode> module : settings.path("extra_config").properties()) {
            exceptions
                    .computeIfAbsent(format.apply(module.getValue()), _ -> new ArrayList<>())
                    .add(module.getKey().contains(".*") ? "re:" + module.getKey() : module.getKey());
        }
        exceptions.forEach((own, modules) -> rules.add(new Rule(named(modules), own)));

        List<String> only = settings.path("modules_in_block_to_quantize")
                .valueStream()
                .flatMap(entry -> entry.isArray() ? entry.valueStream() : Stream.of(entry))
                .map(JsonNode::asText)
                .toList();
        rules.add(new Rule(only.isEmpty() ? covered : covered.and(named(only)), integers(bits, group, inputBytes)));
    }

    /** Each group has a scale of 16 bits, and a zero point as wide as a weight. */
    private static Format integers(double bits, double group, int inputBytes) {
        return bits >= 16 ? Format.plain(bits) : new Format(bits, group, 2 + bits / 8, inputBytes);
    }

    private Format modelOptimizer(JsonNode settings) {
        String algorithm = settings.path("quant_algo").asText();
        return switch (algorithm) {
            case "NVFP4" -> NVFP4;
            case "FP8" -> Format.plain(8);
            default -> throw unknown("modelopt " + algorithm);
        };
    }

    private void compressedTensors(JsonNode settings) {
        String sparsity = settings.path("sparsity_config").path("format").asText("dense");
        if (!sparsity.equals("dense")) {
            throw unknown(sparsity);
        } else if (settings.path("config_groups").isEmpty() && !settings.hasNonNull("kv_cache_scheme")) {
            throw unknown("compressed-tensors without config_groups");
        }
        var byClass = new ArrayList<Rule>();
        for (JsonNode group : settings.path("config_groups")) {
            List<String> targets =
                    group.path("targets").valueStream().map(JsonNode::asText).toList();
            Format format = group.hasNonNull("weights") ? compressed(group.path("weights")) : unquantized;
            rules.add(new Rule(named(targets), format));
            if (targets.isEmpty() || targets.contains("Linear")) {
                byClass.add(new Rule(
                        settings.has("ignore") ? Quantization::inLayersOrHead : Quantization::inLayers, format));
            }
        }
        rules.addAll(byClass);
    }

    private Format compressed(JsonNode weights) {
        double bits = bits(weights, "num_bits");
        double group = weights.path("group_size").asDouble();
        double scaleBytes = group > 0 && weights.path("type").asText().equals("float") ? 1 : 2;
        double zeroBytes = weights.path("symmetric").asBoolean(true) ? 0 : bits / 8;
        return new Format(bits, group > 0 ? group : area(weights.path("block_structure")), scaleBytes + zeroBytes, 0);
    }

    /** MLX quantizes embeddings and the head too, and lists the modules that differ beside the general settings. */
    private void mlx(JsonNode settings) {
        var exceptions = new LinkedHashMap<Format, List<String>>();
        for (Map.Entry<String, JsonNode> module : settings.properties()) {
            JsonNode own = module.getValue();
            if (own.has("bits") || (own.isBoolean() && !own.asBoolean())) {
                exceptions
                        .computeIfAbsent(own.has("bits") ? mlxFormat(own) : unquantized, _ -> new ArrayList<>())
                        .add(module.getKey());
            }
        }
        exceptions.forEach((format, modules) -> rules.add(new Rule(named(modules), format)));
        rules.add(new Rule(_ -> true, mlxFormat(settings)));
    }

    private Format mlxFormat(JsonNode settings) {
        String mode = settings.path("mode").asText("affine");
        if (!mode.matches("affine|mxfp4|mxfp8|nvfp4")) {
            throw unknown(mode);
        }
        return new Format(
                bits(settings, "bits"), settings.path("group_size").asDouble(64), mode.equals("affine") ? 4 : 1, 0);
    }

    private Predicate<Matrix> named(List<String> names) {
        var modules = new ModuleNames(config, names);
        return matrix -> modules.contains(matrix.name());
    }

    private double bits(JsonNode settings, String key) {
        double bits = settings.path(key).asDouble();
        if (!(bits >= 1 && bits <= 32)) {
            throw config.invalid("needs from 1 to 32 for its quantization's \"" + key + "\"");
        }
        return bits;
    }

    private static double area(JsonNode block) {
        return block.path(0).asDouble() * block.path(1).asDouble();
    }

    private RuntimeException unknown(String name) {
        return Errors.badInput(
                config.path() + " has the quantization " + ModelConfig.quote(name)
                        + ", which the planner does not know; give --bits, the folder with the weights, or --weights and --layers");
    }
}

package io.tiermem.planner;

import io.tiermem.models.ModelFiles;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** Reads from a GGUF header what its tensors' sizes do not tell: the KV, the recurrent state and the experts in use. */
final class GgufShapes {
    private static final Set<String> ARCHITECTURES = Set.of("""
            llama llama4 deci falcon falcon-h1 baichuan grok gpt2 gptj gptneox mpt starcoder starcoder2 refact bloom
            stablelm qwen qwen2 qwen2moe qwen2vl qwen3 qwen3moe qwen3next qwen3vl qwen3vlmoe qwen35 qwen35moe phi2 phi3
            phimoe plamo codeshell orion internlm2 minicpm minicpm3 gemma gemma2 gemma3 gemma3n gemma4 mamba mamba2 jamba
            xverse command-r cohere2 dbrx olmo olmo2 olmoe openelm arctic deepseek deepseek2 chatglm glm4 glm4moe glm-dsa
            bitnet jais jais2 nemotron nemotron_h nemotron_h_moe exaone exaone4 exaone-moe granite granitemoe
            granitehybrid chameleon bailingmoe bailingmoe2 dots1 arcee afmoe ernie4_5 ernie4_5-moe hunyuan-moe
            hunyuan-dense smollm3 gpt-oss lfm2 lfm2moe seed_oss apertus minimax-m2 mistral3 mistral4 mimo2 step35
            kimi-linear""".split("\\s+"));

    /** Where the header does not say which layers have a window, all but the last of each so many have. */
    private static final Map<String, Integer> WINDOW_PERIODS = Map.of(
            "gemma2",
            2,
            "gpt-oss",
            2,
            "gemma3",
            6,
            "gemma3n",
            5,
            "llama4",
            4,
            "cohere2",
            4,
            "olmo2",
            4,
            "exaone4",
            4,
            "exaone-moe",
            4,
            "afmoe",
            4);

    private static final int LLAMA_4_CHUNK = 8192;

    private GgufShapes() {}

    /** Returns nothing if the header describes no layers, as that of a safetensors file never does. */
    static Optional<WeightShapes.Outline> outline(Path path, ModelFiles files) {
        String architecture = String.valueOf(files.metadata().get("general.architecture"));
        var settings = ModelConfig.JSON.createObjectNode();
        files.metadata().forEach((key, value) -> {
            if (key.startsWith(architecture + ".")) {
                settings.set(key.substring(architecture.length() + 1), ModelConfig.JSON.valueToTree(value));
            }
        });
        var config = new ModelConfig(path, List.of(settings), 0);
        if (!config.has("block_count")) {
            return Optional.empty();
        } else if (!ARCHITECTURES.contains(architecture)) {
            throw config.unknown("model family", architecture);
        }
        Set<Integer> recurrent = files.tensors().stream()
                .filter(tensor -> tensor.name().matches("blk\\.\\d+\\.(ssm_|shortconv).*"))
                .map(tensor -> tensor.layer().orElse(-1))
                .collect(Collectors.toSet());
        int layers = config.layers() - (int) config.count(0, "nextn_predict_layers");
        var kept = new Block("");
        for (int number = 0; number < layers; number++) {
            ModelConfig layer = config.ofLayer(number);
            boolean recurs =
                    recurrent.contains(number) || (number + 1) % layer.count(1, "full_attention_interval") != 0;
            if (recurs) {
                state(layer, kept);
            }
            if (!recurs || architecture.equals("falcon-h1")) {
                attention(layer, architecture, number >= layers - layer.count(0, "attention.shared_kv_layers"), kept);
            }
        }
        return Optional.of(new WeightShapes.Outline(
                layers, new Kv(kept.kv, kept.stateBytes), config.experts(), config.expertsChosen()));
    }

    private static void attention(ModelConfig layer, String architecture, boolean reusesKv, Block kept) {
        double heads = layer.count(0, "attention.head_count");
        double kvHeads = layer.has("attention.head_count_kv") ? layer.count(0, "attention.head_count_kv") : heads;
        if (heads == 0 || kvHeads == 0) {
            return;
        }
        long window = window(layer, architecture);
        double key = layer.count(Math.floor(layer.hidden() / heads), "attention.key_length");
        double value = layer.count(key, "attention.value_length");
        if (window != Kv.WHOLE_CONTEXT) {
            key = layer.count(key, "attention.key_length_swa");
            value = layer.count(value, "attention.value_length_swa");
        }
        double latent = layer.count(0, "attention.kv_lora_rank");
        double elements = latent > 0
                ? latent + layer.required("rope.dimension_count") + layer.count(0, "attention.indexer.key_length")
                : kvHeads * (key + value);
        kept.kv.add(
                Kv.Layer.of(window, reusesKv ? 0 : elements, heads * layer.count(value, "attention.value_length_mla")));
    }

    private static long window(ModelConfig layer, String architecture) {
        long window = architecture.equals("llama4") && !layer.has("attention.sliding_window")
                ? LLAMA_4_CHUNK
                : (long) layer.count(0, "attention.sliding_window");
        String pattern = "attention.sliding_window_pattern";
        boolean slides;
        if (layer.field(pattern).isArray()) {
            slides = layer.entry(pattern).asBoolean();
        } else {
            double period = layer.count(WINDOW_PERIODS.getOrDefault(architecture, 0), pattern);
            slides = period == 0 || (layer.layer() + 1) % period != 0;
        }
        return slides && window > 0 ? window : Kv.WHOLE_CONTEXT;
    }

    private static void state(ModelConfig layer, Block kept) {
        if (layer.has("shortconv.l_cache")) {
            kept.convolution("", layer.hidden(), layer.required("shortconv.l_cache"));
        } else if (layer.has("kda.head_dim")) {
            double headSize = layer.required("kda.head_dim");
            double width = layer.required("attention.head_count") * headSize;
            kept.convolution("", 3 * width, layer.count(4, "ssm.conv_kernel"));
            kept.recurrentState(width * headSize);
        } else {
            double inner = layer.required("ssm.inner_size");
            double state = layer.required("ssm.state_size");
            kept.convolution(
                    "", inner + 2 * layer.count(0, "ssm.group_count") * state, layer.count(4, "ssm.conv_kernel"));
            kept.recurrentState(inner * state);
        }
    }
}

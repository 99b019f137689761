package io.tiermem.planner;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Models are read from the headers of GGUF and safetensors files. */
class WeightShapesTest {
    private static final String CONFIG = """
            {"model_type": "mixtral", "hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "vocab_size": 8,
             "num_attention_heads": 1, "num_local_experts": 4, "num_experts_per_tok": 1}""";

    @TempDir
    Path folder;

    private final ByteBuffer out = ByteBuffer.allocate(1 << 16).order(ByteOrder.LITTLE_ENDIAN);

    private ByteBuffer string(String text) {
        return out.putLong(text.length()).put(text.getBytes(UTF_8));
    }

    /** Writes tensors of 64 elements of 16 bits. The family is put before each key but those of a split. */
    private Path gguf(String file, String family, Map<String, Object> settings, String... tensors) throws IOException {
        out.clear()
                .put("GGUF".getBytes(UTF_8))
                .putInt(3)
                .putLong(tensors.length)
                .putLong(settings.size() + 1L);
        string("general.architecture").putInt(8);
        string(family);
        settings.forEach((key, value) -> {
            string(key.startsWith("split.") ? key : family + "." + key);
            if (value instanceof List<?> list) {
                out.putInt(9).putInt(4).putLong(list.size());
                list.forEach(each -> out.putInt((Integer) each));
            } else {
                out.putInt(4).putInt((Integer) value);
            }
        });
        for (int i = 0; i < tensors.length; i++) {
            string(tensors[i]).putInt(2).putLong(16).putLong(4).putInt(1).putLong(128L * i);
        }
        return Files.write(folder.resolve(file), out.array());
    }

    /** Writes tensors that are given as "NAME DTYPE ROWS COLUMNS". */
    private Path safetensors(String... tensors) throws IOException {
        var header = ModelConfig.JSON.createObjectNode();
        int end = 0;
        for (String tensor : tensors) {
            String[] parts = tensor.split(" ", -1);
            int rows = Integer.parseInt(parts[2]);
            int columns = Integer.parseInt(parts[3]);
            var entry = header.putObject(parts[0]).put("dtype", parts[1]);
            entry.putArray("shape").add(rows).add(columns);
            int start = end;
            end += rows * columns * Integer.parseInt(parts[1].substring(1)) / 8;
            entry.putArray("data_offsets").add(start).add(end);
        }
        string(header.toString());
        return Files.write(folder.resolve("model.safetensors"), Arrays.copyOf(out.array(), out.position() + end));
    }

    @Test
    void aSplitMixtureWithADraftLayer() throws IOException {
        var settings = Map.<String, Object>of(
                "split.count", 2,
                "block_count", 2,
                "nextn_predict_layers", 1,
                "embedding_length", 16,
                "attention.head_count", 4,
                "attention.head_count_kv", 2,
                "expert_count", 4,
                "expert_used_count", 1);
        gguf("m-00001-of-00002.gguf", "glm4moe", settings, "token_embd.weight", "blk.0.ffn_up_shexp.weight");
        Path second = gguf(
                "m-00002-of-00002.gguf",
                "glm4moe",
                Map.of("split.count", 2, "split.no", 1),
                "blk.0.ffn_up_exps.weight",
                "blk.1.ffn_up_exps.weight",
                "output.weight");
        Model model = ModelShapes.read(second, 0);

        assertThat(model.bytes()).isEqualTo(5 * 128);
        assertThat(model.parameters()).isEqualTo(4 * 64);
        assertThat(model.activeParameters()).isEqualTo(64.0 + 16 + 64);
        assertThat(model.bytesPerExpert()).isEqualTo(32);
        assertThat(model.kvBytesPerToken()).isEqualTo(2 * 2 * 4 * 2);
    }

    private Kv kv(String family, Map<String, Object> settings, String tensor) throws IOException {
        var all = new HashMap<>(settings);
        all.putAll(Map.of("block_count", 4, "embedding_length", 16, "attention.head_count", 2));
        return ModelShapes.read(gguf("m.gguf", family, all, tensor), 0).kv();
    }

    @Test
    void windowsLatentAttentionAndRecurrentLayers() throws IOException {
        Kv windowed = kv("gpt-oss", Map.of("attention.sliding_window", 10), "blk.0.attn_q.weight");
        Kv latent = kv("deepseek2", Map.of("attention.kv_lora_rank", 5, "rope.dimension_count", 2), "blk.0.a.weight");
        Kv hybrid = kv(
                "nemotron_h",
                Map.of("attention.head_count_kv", List.of(0, 0, 1, 0), "ssm.inner_size", 32, "ssm.state_size", 4),
                "blk.0.ssm_in.weight");

        assertThat(windowed.bytes(100)).isEqualTo(2 * 64.0 * (10 + 100));
        assertThat(latent.bytesPerToken()).isEqualTo(4 * 7 * 2);
        assertThat(hybrid.bytesPerToken()).isEqualTo(32);
        assertThat(hybrid.stateBytes()).isEqualTo(32 * 4 * 4 + 32 * 3 * 2);
        assertThatThrownBy(() -> kv("rwkv7", Map.of(), "blk.0.a.weight"))
                .hasMessageContainingAll("\"rwkv7\"", "--weights and --layers");
    }

    @Test
    void packedWeightsAreCountedOneByOne() throws IOException {
        Path file = safetensors("h.0.q.qweight I32 8 16", "h.0.q.scales F16 1 16", "h.0.q.qzeros I32 1 2");
        Model model = ModelShapes.read(file, 0);

        assertThat(model.parameters()).isEqualTo(64 * 16);
        assertThat(model.bytes()).isEqualTo(512 + 32 + 8);
    }

    @Test
    void expertsNeedTheirConfigurationAndAVisionTowerIsNotCounted() throws IOException {
        Path file = safetensors("visual.blocks.0.w F16 8 8", "model.layers.0.mlp.experts.up_proj F16 4 64");
        assertThatThrownBy(() -> ModelShapes.read(file, 0)).hasMessageContainingAll("experts", "config.json");

        Files.writeString(folder.resolve("config.json"), CONFIG);
        Model model = ModelShapes.read(file, 0);

        assertThat(model.steps()).containsExactly(new Model.Step(0, 512));
        assertThat(model.parameters()).isEqualTo(256);
        assertThat(model.activeParameters()).isEqualTo(64);
    }

    @Test
    void theHeadersGiveTheBytesOfAQuantizationThatIsNotKnown() throws IOException {
        safetensors("model.layers.0.mlp.experts.up_proj.codes U8 4 16");
        Path config = Files.writeString(
                folder.resolve("config.json"),
                CONFIG.replace("}", ", \"quantization_config\": {\"quant_method\": \"aqlm\"}}"));
        Model model = ModelShapes.read(folder, 0);

        assertThat(model.bytes()).isEqualTo(64);
        assertThat(model.parameters()).isEqualTo(ModelShapes.read(config, 2).parameters());
    }
}

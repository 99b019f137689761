package io.tiermem.planner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.tiermem.api.TierMemException;
import io.tiermem.jlama.internal.GeneratedModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The shapes of well-known models give their published sizes. */
class ModelShapesTest {
    private static final String LLAMA_70B = """
            {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64,
             "num_key_value_heads": 8, "vocab_size": 128256, "tie_word_embeddings": false}""";

    @TempDir
    Path folder;

    private Model read(String config, double bits) throws IOException {
        return ModelShapes.read(Files.writeString(folder.resolve("config.json"), config), bits);
    }

    @Test
    void aDenseModel() throws IOException {
        Model model = read(LLAMA_70B, 0);

        assertThat(model.bytes() / 2e9).isCloseTo(70.6, withinPercentage(0.2));
        assertThat(model.kvBytesPerToken()).isEqualTo(320 << 10);
        assertThat(model.steps()).hasSize(81);
        assertThat(read(LLAMA_70B, 4).bytes()).isEqualTo(model.bytes() / 4);
        assertThat(read("\uFEFF{\"text_config\": " + LLAMA_70B + "}\r\n", 0)).isEqualTo(model);
    }

    @Test
    void aQuantizedMixtureOfExpertsWithLatentAttention() throws IOException {
        Model deepSeekV3 = read("""
                {"hidden_size": 7168, "intermediate_size": 18432, "moe_intermediate_size": 2048, "vocab_size": 129280,
                 "num_hidden_layers": 61, "first_k_dense_replace": 3, "num_attention_heads": 128,
                 "n_routed_experts": 256, "n_shared_experts": 1, "num_experts_per_tok": 8, "kv_lora_rank": 512,
                 "q_lora_rank": 1536, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
                 "tie_word_embeddings": false, "quantization_config": {"quant_method": "fp8"}}""", 0);

        assertThat(deepSeekV3.bytes() / 1e9).isCloseTo(671, withinPercentage(0.2));
        assertThat(deepSeekV3.activeParameters() / 1e9).isCloseTo(37, withinPercentage(2));
        assertThat(deepSeekV3.kvBytesPerToken()).isEqualTo(61 * (512 + 64) * 2);
    }

    @Test
    void aFoldersWeightsAgreeWithItsConfiguration() throws IOException {
        Path model = new GeneratedModel().layers(2).write(folder.resolve("model"));
        Model weighed = ModelShapes.read(model, 0);
        Model described = ModelShapes.read(model.resolve("config.json"), 0);

        assertThat(weighed.bytes()).isGreaterThan(described.bytes()).isCloseTo(described.bytes(), withinPercentage(1));
        assertThat(weighed.steps()).hasSameSizeAs(described.steps());
        assertThat(weighed.kvBytesPerToken()).isPositive().isEqualTo(described.kvBytesPerToken());
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "false}       | false                             | not readable JSON (line 2",
                "false}       | false} {}                         | not readable JSON",
                "8192         | \"wide\"                          | hidden_size",
                "80,          | -80,                              | num_hidden_layers",
                "vocab_size   | words                             | vocab_size",
                "false        | 0, \"quantization_config\": {}    | give --bits"
            })
    void aBadConfigurationIsNamed(String good, String bad, String message) {
        assertThatThrownBy(() -> read(LLAMA_70B.replace(good, bad), 0))
                .isInstanceOf(TierMemException.class)
                .hasMessageContaining("config.json")
                .hasMessageContaining(message);
    }
}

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
import org.junit.jupiter.params.provider.CsvFileSource;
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

        assertThat(deepSeekV3.parameters() / 1e9).isCloseTo(671, withinPercentage(0.1));
        assertThat(deepSeekV3.bytes() / 1e9).isCloseTo(673.5, withinPercentage(0.2));
        assertThat(deepSeekV3.activeParameters() / 1e9).isCloseTo(37, withinPercentage(2));
        assertThat(deepSeekV3.kvBytesPerToken()).isEqualTo(61 * (512 + 64) * 2);
    }

    @ParameterizedTest(name = "{0}")
    @CsvFileSource(resources = "/families.csv", delimiter = '|', quoteCharacter = '\'')
    void eachFamily(String name, double billions, Double active, long kv, long kvPastWindow, String config)
            throws IOException {
        Model model = read(config, 0);

        assertThat(model.parameters() / 1e9).as(name).isCloseTo(billions, withinPercentage(0.3));
        assertThat(model.expertsPerLayer() > 0).isEqualTo(active != null);
        if (active != null) {
            assertThat(model.activeParameters() / 1e9).isCloseTo(active, withinPercentage(1.5));
        }
        assertThat(model.kvBytesPerToken()).isEqualTo(kv);
        assertThat(model.kv().bytesPerTokenPastWindow()).isEqualTo(kvPastWindow);
    }

    @Test
    void aWindowStopsGrowingAndARecurrentStateNeverGrows() throws IOException {
        Kv kv = read("""
                {"model_type": "granitemoehybrid", "hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2,
                 "vocab_size": 99, "shared_intermediate_size": 64, "mamba_n_heads": 4, "mamba_d_state": 8,
                 "sliding_window": 10, "layer_types": ["mamba", "sliding_attention", "attention"]}""", 0).kv();
        long state = 128 * 8 * 4 + (128 + 2 * 8) * 3 * 2;

        assertThat(kv.bytes(4)).isEqualTo(state + 256.0 * (4 + 4));
        assertThat(kv.bytes(1000)).isEqualTo(state + 256.0 * (10 + 1000));
        assertThat(kv.windowBytes()).isEqualTo(256 * 10);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            "model_type": "rwkv7"                                      | model family "rwkv7"
            "model_type": "llama", "text_config": {"model_type": "x"}  | model family "x"
            "architectures": ["RwkvForCausalLM"]                       | model family "RwkvForCausalLM"
            "layer_types": ["hyena"]                                   | layer type "hyena"
            "model_type": "llama", "layer_types": ["linear_attention"] | layer type "linear_attention"
            "layer_types": ["full_attention"]                          | fewer entries
            "mamba_d_state": 16                                        | no "model_type"
            "quantization_config": {"quant_method": "aqlm"}            | quantization "aqlm"
            """)
    void whatIsNotKnownIsRefusedByName(String setting, String message) {
        assertThatThrownBy(() -> read(LLAMA_70B.replace("}", ", " + setting + "}"), 0))
                .isInstanceOf(TierMemException.class)
                .hasMessageContainingAll(message, "--weights and --layers");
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

    @Test
    void aHugeConfigurationIsRefusedWithItsLimit() {
        assertThatThrownBy(() -> read(LLAMA_70B + " ".repeat(15_000_000), 0))
                .hasMessageContainingAll("config.json", "past the limit of 10 MiB");
        assertThatThrownBy(() -> read("{\"a\": [" + "0,".repeat(1 << 20) + "0]}", 0))
                .hasMessageContainingAll("config.json", "past the limit of 1048576");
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

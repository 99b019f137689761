package io.tiermem.planner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A quantized model takes the bytes of its packed weights, their scales, and what stays at 16 bits. */
class QuantizationTest {
    /** It has 6.979 billion parameters in its layers, 1.342 of them in attention, and 1.051 in its two tables. */
    private static final String LLAMA_8B = """
            {"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
             "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256, "SETTINGS": 0}""";

    @TempDir
    Path folder;

    private Model read(String config) throws IOException {
        return ModelShapes.read(Files.writeString(folder.resolve("config.json"), config), 0);
    }

    private Model llama(String key, String settings) throws IOException {
        return read(LLAMA_8B.replace("SETTINGS\": 0", key + "\": {" + settings + "}"));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            5.732 | "quant_method": "gptq", "bits": 4, "group_size": 128
            5.599 | "quant_method": "gptq", "bits": 4, "group_size": -1
            7.718 | "quant_method": "gptq", "bits": 4, "group_size": 128, "dynamic": {"-:.*attn.*": {}}
            6.679 | "quant_method": "gptq", "bits": 4, "dynamic": {"+:.*down_proj": {"bits": 8}}
            7.718 | "quant_method": "gptq", "bits": 4, "modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"], ["mlp.down_proj"]]
            7.714 | "quant_method": "auto-round", "bits": 4, "extra_config": {".*self_attn.*": {"bits": 16}}
            6.249 | "quant_method": "auto-round", "bits": 4, "extra_config": {"model.layers.3.mlp": {"bits": 16}, "model.layers.4.mlp": {"bits": 16}}
            6.136 | "quant_method": "AWQ", "w_bit": 4, "q_group_size": 32
            5.727 | "quant_method": "awq", "bits": 4, "group_size": 128
            7.714 | "quant_method": "awq", "bits": 4, "modules_to_not_convert": ["self_attn", "gate"]
            7.714 | "quant_method": "awq", "bits": 4, "modules_to_not_convert": ["model.layers.*.self_attn"]
            9.082 | "quant_method": "fp8", "weight_block_size": [128, 128]
            6.027 | "quant_method": "modelopt", "quant_algo": "NVFP4"
            5.700 | "quant_method": "bitsandbytes", "load_in_4bit": true, "bnb_4bit_use_double_quant": true
            5.700 | "quant_method": "compressed-tensors", "ignore": ["re:.*lm_head"], "config_groups": {"a": {"targets": ["Linear"], "weights": {"num_bits": 4, "group_size": 128}}}
            """)
    void eachMethod(double gigabytes, String settings) throws IOException {
        Model model = llama("quantization_config", settings);

        assertThat(model.bytes() / 1e9).isCloseTo(gigabytes, withinPercentage(0.05));
        assertThat(model.parameters()).isEqualTo(8_029_995_008L);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            6.027 | hf_quant_config.json | {"quantization": {"quant_algo": "NVFP4", "exclude_modules": ["lm_head"]}}
            5.727 | quantize_config.json | {"bits": 4, "group_size": 128}
            5.727 | quant_config.json    | {"w_bit": 4, "q_group_size": 128}
            """)
    void settingsInAFileOfTheirOwn(double gigabytes, String file, String settings) throws IOException {
        Files.writeString(folder.resolve(file), settings);

        assertThat(read(LLAMA_8B).bytes() / 1e9).isCloseTo(gigabytes, withinPercentage(0.05));
        assertThat(llama("quantization_config", "\"quant_method\": \"fp8\"").bytes() / 1e9)
                .isGreaterThan(9);
    }

    @Test
    void mlxQuantizesTheTablesTooAndListsExceptions() throws IOException {
        Model model = llama("quantization", "\"bits\": 4, \"group_size\": 64");
        Model mixed = llama("quantization", "\"bits\": 4, \"lm_head\": {\"bits\": 8}, \"model.embed_tokens\": false");

        assertThat(model.bytes()).isEqualTo(model.parameters() * 9 / 16);
        assertThat(mixed.bytes() - model.bytes()).isEqualTo(4096L * 128256 / 16 * (8 + 23));
    }

    @Test
    void mxfp4PacksOnlyTheExperts() throws IOException {
        Model model = read("""
                {"model_type": "gpt_oss", "hidden_size": 2880, "intermediate_size": 2880, "num_hidden_layers": 24,
                 "num_attention_heads": 64, "num_key_value_heads": 8, "vocab_size": 201088, "num_local_experts": 32,
                 "num_experts_per_tok": 4, "quantization_config": {"quant_method": "mxfp4"}}""");

        assertThat(model.bytesPerExpert()).isEqualTo(3 * 2880 * 2880 * 17 / 32);
        assertThat(model.bytes() / 1e9).isCloseTo(13.75, withinPercentage(0.2));
    }
}

package io.tiermem.jlama.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.safetensors.SafeTensorSupport;
import com.github.tjake.jlama.safetensors.TensorInfo;
import com.github.tjake.jlama.safetensors.WeightLoader;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.jlama.JlamaModel;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A model that cannot run gets one line that says why. */
class BadModelTest {
    @TempDir
    Path folder;

    @BeforeEach
    void writeModel() {
        Fixtures.small().f32(false).write(folder);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            config.json    | "model_type": "gpt2"                          | model type 'gpt2'
            config.json    | "model_type": null                            | model_type
            config.json    | "hidden_size": "wide"                         | hidden_size
            config.json    | "num_attention_heads": 0                      | num_attention_heads
            config.json    | "num_key_value_heads": 4                      | not a multiple
            config.json    | "head_dim": 8                                 | multiples of 16
            config.json    | "hidden_act": "relu"                          | activation 'relu'
            config.json    | "rms_norm_eps": -1                            | rms_norm_eps
            config.json    | "eos_token_id": "</s>"                        | eos_token_id
            config.json    | "rope_scaling": {"type": "yarn"}              | 'yarn' RoPE
            config.json    | "quantization_config": {"quant_method":"awq"} | awq quantization
            config.json    | "num_hidden_layers": 2000000000               | layers.2.input_layernorm.weight is missing
            config.json    | "num_hidden_layers": 1                        | more than 1 layers
            config.json    | "vocab_size": 2000                            | [1000, 192], not [2000, 192]
            config.json    | "model_type": "qwen2"                         | q_proj.bias is missing
            tokenizer.json | "model": {"type": "Unigram"}                  | Unigram tokenizer
            tokenizer.json | "model": {}                                   | no vocabulary
            tokenizer.json | "added_tokens": [{"content": "x"}]            | malformed token
            tokenizer.json | "pre_tokenizer": {"type": "Whitespace"}       | pre-tokenizer Whitespace
            """)
    void aBadSetting(String file, String member, String message) throws IOException {
        Fixtures.merge(folder.resolve(file), member);
        assertRefused(folder, message);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ''                                  | no JSON object
            []                                  | no JSON object
            {"a": 1,                            | not valid JSON at line 1
            <!DOCTYPE html>                     | web page
            version https://git-lfs.github.com/ | Git LFS pointer
            """)
    void aFileThatIsNotJson(String content, String message) throws IOException {
        for (String file : new String[] {"tokenizer.json", "config.json"}) {
            Files.writeString(folder.resolve(file), content);
            assertRefused(folder, file, message);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"config.json", "tokenizer.json"})
    void aMissingFile(String file) throws IOException {
        Files.delete(folder.resolve(file));
        assertRefused(folder, file + " is missing");
    }

    @ParameterizedTest
    @CsvSource({
        "config.json, 10 MiB",
        "generation_config.json, 10 MiB",
        "tokenizer_config.json, 10 MiB",
        "special_tokens_map.json, 10 MiB",
        "chat_template.jinja, 10 MiB",
        "tokenizer.json, 64 MiB"
    })
    void aHugeFile(String file, String limit) throws IOException {
        try (var out = new RandomAccessFile(folder.resolve(file).toFile(), "rw")) {
            out.setLength(3L << 30);
        }
        assertRefused(folder, file, "past the limit of " + limit);
    }

    @Test
    void aFileOfTooManyValues() throws IOException {
        Files.writeString(folder.resolve("config.json"), "{\"a\": [" + "0,".repeat(1 << 20) + "0]}");
        assertRefused(folder, "config.json", "past the limit of 1048576");
    }

    @Test
    void somethingOtherThanAModelFolder() throws IOException {
        assertRefused(folder.resolve("absent"), "does not exist");
        assertRefused(folder.resolve("config.json"), "is a file");
        Path gguf = Files.move(folder.resolve("model.safetensors"), folder.resolve("model.gguf"));
        assertRefused(gguf, "GGUF");
        assertRefused(folder, "GGUF");
    }

    @Test
    void halfPrecision() throws IOException {
        Fixtures.editHeader(folder, header -> header.replace("BF16", "F16"));
        assertRefused(folder, "is F16", "BF16 or F32");
    }

    @Test
    @SuppressWarnings("try") // Jlama's close() declares any exception.
    void aMatrixOverTwoGiB() throws Exception {
        Fixtures.merge(folder.resolve("config.json"), "\"vocab_size\": 6000000");
        try (WeightLoader weights = SafeTensorSupport.loadWeights(folder.toFile())) {
            var tensors = new HashMap<>(weights.tensorInfoMap());
            tensors.put(WeightLayout.EMBEDDING, new TensorInfo(DType.BF16, new long[] {6_000_000, 192}, new long[2]));
            assertThatThrownBy(() -> new WeightLayout(ModelFolder.read(folder).config(), tensors))
                    .hasMessageContaining("at most 2 GiB");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-8", "UTF-16LE", "UTF-16BE"})
    void aByteOrderMarkIsFine(String charset) throws IOException {
        ModelConfig before = ModelFolder.read(folder).config();
        Path file = folder.resolve("config.json");
        Files.writeString(file, "\uFEFF" + Files.readString(file).replace("\n", "\r\n"), Charset.forName(charset));
        assertThat(ModelFolder.read(folder).config()).isEqualTo(before);
    }

    private static void assertRefused(Path path, String... message) {
        try (var memory = Fixtures.memory()) {
            assertThatThrownBy(() -> JlamaModel.load(memory, path))
                    .isInstanceOf(TierMemException.class)
                    .hasMessageContainingAll(message)
                    .hasMessageNotContaining("\n");
            assertThat(memory.stats().used(Tier.NVME)).as("files left mapped").isZero();
        }
    }
}

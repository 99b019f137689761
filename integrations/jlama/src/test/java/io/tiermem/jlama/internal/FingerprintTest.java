package io.tiermem.jlama.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.TieredMemory;
import io.tiermem.models.ModelFiles;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A model's fingerprint is part of every stored key. The expected one comes from commit 0c7ff09. */
class FingerprintTest {
    private static final String CONFIG = """
            {
              "model_type": "llama", "num_hidden_layers": 2, "hidden_size": 192, "intermediate_size": 416,
              "num_attention_heads": 6, "num_key_value_heads": 2, "vocab_size": 1000, "max_position_embeddings": 64,
              "hidden_act": "silu", "rms_norm_eps": 1e-05, "rope_theta": 10000.0, "bos_token_id": 1, "eos_token_id": [2]
            }
            """;

    /** The tensors are in neither the order of their names nor that of their bytes, and one has two leaves. */
    private static final String HEADER = """
            {"model.norm.weight": {"dtype": "F32", "shape": [2], "data_offsets": [8, 16]},
             "model.embed_tokens.weight": {"dtype": "BF16", "shape": [1500, 1000], "data_offsets": [16, 3000016]},
             "model.layers.0.input_layernorm.weight": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}
            """;

    @Test
    void aModelKeepsItsFingerprint(@TempDir Path model) throws Exception {
        Fixtures.small().write(model); // Only its tokenizer stays.
        Files.writeString(model.resolve("config.json"), CONFIG);
        byte[] header = "%-512s".formatted(HEADER).getBytes(UTF_8);
        ByteBuffer file = ByteBuffer.allocate(Long.BYTES + header.length + 3_000_016)
                .order(ByteOrder.LITTLE_ENDIAN)
                .putLong(header.length)
                .put(header);
        for (int index = 0; file.hasRemaining(); index++) {
            file.put((byte) (index % 251));
        }
        Files.write(model.resolve("model.safetensors"), file.array());

        try (TieredMemory memory = Fixtures.memory(TieredMemory.PAGE_SIZE);
                ModelFiles files = ModelFiles.open(memory, model)) {
            assertThat(Fingerprint.of(memory, files, ModelFolder.read(model).configJson()))
                    .isEqualTo("e46a1325cd2fb0a87136b9d967ca12a639bc9df35c77dea8a385df3addac4f2b");
        }
    }
}

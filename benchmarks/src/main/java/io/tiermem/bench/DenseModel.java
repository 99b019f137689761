package io.tiermem.bench;

import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.nio.file.Path;

/** A generated model with Qwen3-8B's layers, as many as make it 1.4 times the memory. */
final class DenseModel {
    static final double OVER_MEMORY = 1.4;
    private static final long LAYER_BYTES = 108_500_000;

    private DenseModel() {}

    static Path write(Path folder, long memory) throws IOException {
        int layers = (int) Math.max(1, (OVER_MEMORY * memory - 2 * LAYER_BYTES) / LAYER_BYTES + 0.5);
        Bench.say("Writing the dense model");
        return new GeneratedGguf(layers, 4096, 32, 8, 128, 12_288, 0, 0, 32_000)
                .describe()
                .write(folder.resolve("dense.gguf"));
    }
}

package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.node.ObjectNode;
import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.safetensors.SafeTensorSupport;
import com.github.tjake.jlama.tensor.operations.TensorOperationsProvider;
import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Assumptions;

/** Models and runtimes that the tests share. */
final class Fixtures {
    static final String PROMPT = "Why is the sky blue?";

    private Fixtures() {}

    /** A small model whose widths, like SmolLM2's, are not multiples of 128. */
    static GeneratedModel small() {
        return new GeneratedModel()
                .f32(true)
                .layers(2)
                .widths(192, 416)
                .heads(6, 2)
                .vocabulary(1000);
    }

    static TieredMemory memory(long budget) {
        Assumptions.assumeTrue(System.getProperty("os.name").equals("Linux"), "the real tiers need Linux");
        return TierMem.builder().dram(Long.toString(budget)).build();
    }

    static TieredMemory memory() {
        return memory(64 << 20);
    }

    /** Returns how far two runs may differ. The Vector API's sums depend on what the JIT has compiled. */
    static float noise() {
        return TensorOperationsProvider.get().name().startsWith("Native") ? 0 : 0.25f;
    }

    /** Returns the logits after a prompt and after two more tokens. */
    static float[][] logits(Sequence sequence) {
        try (sequence) {
            sequence.next(300, 17, 999, 256, 512, 301, 44);
            float[] afterPrompt = sequence.logits();
            sequence.next(700);
            sequence.next(701);
            return new float[][] {afterPrompt, sequence.logits()};
        }
    }

    static long minimumBudget(Path model) {
        try (var memory = memory()) {
            return LoadedModel.minimumBudget(memory, model);
        }
    }

    static int[] tokens(long seed, int count) {
        return new SplittableRandom(seed).ints(count, 0, 1000).toArray();
    }

    static int[] join(int[]... parts) {
        return Arrays.stream(parts).flatMapToInt(Arrays::stream).toArray();
    }

    static Path quantize(Path model) throws IOException {
        Files.writeString(model.resolve("README.md"), "Jlama's quantizer needs this file.\n");
        return SafeTensorSupport.quantizeModel(model, DType.Q4, new String[] {"norm"}, null, Optional.empty());
    }

    /** Sets the members of a JSON object in a file. */
    static void merge(Path file, String members) throws IOException {
        ObjectNode json = (ObjectNode) JsonFile.read(file).root();
        Files.writeString(
                file,
                json.setAll((ObjectNode) JsonFile.MAPPER.readTree("{" + members + "}"))
                        .toString());
    }

    static void editHeader(Path model, UnaryOperator<String> edit) throws IOException {
        Path file = model.resolve("model.safetensors");
        ByteBuffer old = ByteBuffer.wrap(Files.readAllBytes(file)).order(ByteOrder.LITTLE_ENDIAN);
        byte[] header = new byte[(int) old.getLong()];
        old.get(header);
        header = edit.apply(new String(header, StandardCharsets.UTF_8)).getBytes(StandardCharsets.UTF_8);
        Files.write(
                file,
                ByteBuffer.allocate(Long.BYTES + header.length + old.remaining())
                        .order(ByteOrder.LITTLE_ENDIAN)
                        .putLong(header.length)
                        .put(header)
                        .put(old)
                        .array());
    }
}

package io.tiermem.llama;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.TierMem;
import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.Sequence;
import io.tiermem.llama.internal.ffi.Libllama;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Every kind of model gives the stock library's logits, to the bit, from the smallest budget to one that holds it. */
class SameLogitsTest {
    @TempDir
    Path folder;

    /** A prompt, a small batch, and single tokens: each takes a path of its own. */
    static List<float[]> run(GgufModel model) {
        var random = new SplittableRandom(3);
        List<float[]> logits = new ArrayList<>();
        try (Sequence sequence = model.open(128)) {
            for (int tokens : new int[] {70, 1, 1, 4, 1, 1, 1, 1}) {
                sequence.feed(random.ints(tokens, 0, 1024).toArray());
                logits.add(sequence.logits());
            }
        }
        return logits;
    }

    @ParameterizedTest
    @EnumSource
    void atEveryBudget(ModelKind kind) throws IOException {
        Path file = kind.write(folder);
        for (Libllama library : Libraries.all()) {
            List<float[]> expected;
            long minimum;
            try (TieredMemory memory = TierMem.builder().dram("2MiB").build();
                    GgufModel stock = GgufModel.loadStock(library, memory, file, false);
                    GgufModel ours = GgufModel.load(library, memory, file)) {
                expected = run(stock);
                minimum = ours.weights().minimumBudget();
                assertThat(minimum).isLessThan(ours.byteSize());
            }
            assertThat(expected.getLast()).doesNotContain(Float.NaN).isNotEqualTo(expected.getFirst());
            for (long budget : new long[] {minimum, minimum + (10 << 20), 256 << 20}) {
                try (TieredMemory memory = TierMem.builder()
                                .dram(budget)
                                .timeout(Duration.ofSeconds(10))
                                .build();
                        GgufModel model = GgufModel.load(library, memory, file)) {
                    assertThat(run(model))
                            .as("%s in %s", library.release(), Sizes.format(budget))
                            .containsExactlyElementsOf(expected);
                    assertThat(memory.stats().peak(Tier.DRAM)).isLessThanOrEqualTo(budget);
                    assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
                }
            }
        }
    }
}

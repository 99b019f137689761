package io.tiermem.llama;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.TierMem;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.Sequence;
import io.tiermem.llama.internal.ffi.Libllama;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A test of a resumed conversation proves nothing unless a wrong state would change the model's answer. */
class ModelKindTest {
    private static final int ANSWER_TOKENS = 16;

    @TempDir
    Path folder;

    @ParameterizedTest
    @EnumSource(names = {"SLIDING", "RECURRENT", "HYBRID"})
    void aGreedyAnswerVariesAndDependsOnEarlyTokens(ModelKind kind) throws IOException {
        Path file = kind.write(folder);
        int[] prompt =
                new SplittableRandom(1).ints(3 * ModelKind.WINDOW, 300, 1024).toArray();
        int[] otherStart = prompt.clone();
        IntStream.range(0, ModelKind.WINDOW / 2).forEach(i -> otherStart[i]--);
        for (Libllama library : Libraries.all()) {
            try (TieredMemory memory = TierMem.builder().dram("2MiB").build();
                    GgufModel model = GgufModel.loadStock(library, memory, file, false)) {
                List<Integer> answer = greedyAnswer(model, prompt);

                assertThat(Set.copyOf(answer)).hasSizeGreaterThan(ANSWER_TOKENS / 2);
                assertThat(greedyAnswer(model, otherStart)).isNotEqualTo(answer);
            }
        }
    }

    private static List<Integer> greedyAnswer(GgufModel model, int[] prompt) {
        List<Integer> answer = new ArrayList<>();
        try (Sequence sequence = model.open(prompt.length + ANSWER_TOKENS)) {
            sequence.feed(prompt);
            while (answer.size() < ANSWER_TOKENS) {
                float[] logits = sequence.logits();
                answer.add(IntStream.range(0, logits.length)
                        .boxed()
                        .max(Comparator.comparingDouble(token -> logits[token]))
                        .orElseThrow());
                sequence.feed(answer.getLast());
            }
        }
        return answer;
    }
}

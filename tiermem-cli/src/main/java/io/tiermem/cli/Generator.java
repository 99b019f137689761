package io.tiermem.cli;

import io.tiermem.chat.TextStream;
import io.tiermem.inference.Completion;
import io.tiermem.jlama.internal.Generation;
import io.tiermem.jlama.internal.LoadedModel;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.weights.ExpertCounts;
import java.util.Map;
import java.util.function.IntConsumer;

/** What {@code generate} needs of a model, on either engine. */
sealed interface Generator extends AutoCloseable {
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    record Answer(int[] tokens, int cachedPromptTokens) {}

    int[] encode(String prompt);

    TextStream textStream();

    Answer generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken);

    long byteSize();

    /** Returns the totals for each layer whose experts come through tiermem. */
    default Map<Integer, ExpertCounts> experts() {
        return Map.of();
    }

    @Override
    void close();

    record OnJlama(LoadedModel model) implements Generator {
        @Override
        public int[] encode(String prompt) {
            return model.encode(prompt);
        }

        @Override
        public TextStream textStream() {
            return model.textStream();
        }

        @Override
        public Answer generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
            Generation generation = model.generate("", prompt, maxTokens, temperature, seed, onToken);
            return new Answer(generation.tokens(), generation.cachedPromptTokens());
        }

        @Override
        public long byteSize() {
            return model.byteSize();
        }

        @Override
        public void close() {
            model.close();
        }
    }

    record OnLlama(GgufModel model) implements Generator {
        @Override
        public int[] encode(String prompt) {
            return model.encode(prompt);
        }

        @Override
        public TextStream textStream() {
            return model.textStream();
        }

        @Override
        public Answer generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
            if (model.kvCache().isEmpty()) {
                return new Answer(model.generate(prompt, maxTokens, temperature, seed, onToken), 0);
            }
            Completion completion = model.complete(prompt, maxTokens, temperature, seed, onToken);
            return new Answer(completion.tokens(), completion.cachedTokens());
        }

        @Override
        public long byteSize() {
            return model.byteSize();
        }

        @Override
        public Map<Integer, ExpertCounts> experts() {
            return model.expertCounts();
        }

        @Override
        public void close() {
            model.close();
        }
    }
}

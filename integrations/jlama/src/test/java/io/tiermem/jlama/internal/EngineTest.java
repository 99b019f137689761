package io.tiermem.jlama.internal;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.github.tjake.jlama.model.DistributedContext;
import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.safetensors.SafeTensorSupport;
import com.github.tjake.jlama.safetensors.TensorInfo;
import com.github.tjake.jlama.safetensors.WeightLoader;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.FloatBufferTensor;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The engine computes what transformers does, and reads only what it holds. */
class EngineTest {
    @TempDir
    Path temp;

    /** The figures are from transformers 5.27 in float32, on the same generated models. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            LLAMA   | 2 | false | null                           | 0.170496  | 0.146457  | 467
            QWEN2   | 2 | true  | null                           | -3.933261 | -0.767321 | 292
            MISTRAL | 6 | false | null                           | 2.173363  | 2.371854  | 295
            LLAMA   | 2 | false | {"type":"linear","factor":4.0} | 0.441230  | -1.267157 | 348
            LLAMA   | 2 | false | {"rope_type":"llama3","factor":8,"low_freq_factor":1,"high_freq_factor":4,\
            "original_max_position_embeddings":64}               | -1.170626 | -1.647594 | 857
            """)
    void matchesTransformers(
            Family family, int kvHeads, boolean tied, String ropeScaling, float logit300, float logit999, int token)
            throws IOException {
        Fixtures.small().family(family).heads(6, kvHeads).tied(tied).write(temp);
        Fixtures.merge(temp.resolve("config.json"), "\"rope_scaling\":" + ropeScaling);
        try (LoadedModel model = Baselines.mmap(temp);
                Sequence sequence = model.newSequence()) {
            assertThat(sequence.next(model.encode(Fixtures.PROMPT))).isEqualTo(token);
            assertThat(sequence.logits()[300]).isCloseTo(logit300, within(1e-3f));
            assertThat(sequence.logits()[999]).isCloseTo(logit999, within(1e-3f));
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 7, 240, 253})
    void aBatchEqualsItsTokensOneByOneUpToTheEndOfTheContext(int length) {
        Fixtures.small().layers(1).contextLength(length).write(temp);
        int[] tokens = new SplittableRandom(length).ints(length, 0, 1000).toArray();
        try (LoadedModel model = Baselines.mmap(temp);
                Sequence batch = model.newSequence();
                Sequence single = model.newSequence()) {
            batch.next(tokens);
            for (int token : tokens) {
                single.next(token);
            }
            assertThat(batch.logits()).containsExactly(single.logits(), within(1e-3f));
        }
    }

    @Test
    @SuppressWarnings("try") // Jlama's close() declares any exception.
    void readsNoWeightOutsideItsLease() throws Exception {
        ModelFolder folder =
                ModelFolder.read(Fixtures.small().family(Family.QWEN2).write(temp));
        try (WeightLoader real = SafeTensorSupport.loadWeights(temp.toFile())) {
            var weights = new PoisonedWeights(real, folder.config());
            float[][] actual = Fixtures.logits(new Sequence(new Engine(folder, weights, weights), 100));
            float[][] expected = Fixtures.logits(new Sequence(new Engine(folder, real, Leases.NONE), 100));
            assertThat(actual[0]).containsExactly(expected[0], within(1e-3f));
            assertThat(actual[1]).containsExactly(expected[1], within(1e-3f));
            assertThat(weights.held).isEmpty();
        }
    }

    @Test
    @SuppressWarnings("try") // Jlama's close() declares any exception.
    void aPassThatIsNotWantedEndsAtItsNextLayerAndAppendsNothing() throws Exception {
        ModelFolder folder = ModelFolder.read(Fixtures.small().write(temp));
        try (WeightLoader weights = SafeTensorSupport.loadWeights(temp.toFile());
                var sequence = new Sequence(new Engine(folder, weights, Leases.NONE), 100)) {
            var asked = new AtomicInteger();
            sequence.abandonPassesUnless(() -> asked.incrementAndGet() != 2);
            assertThatThrownBy(() -> sequence.next(1, 2, 3)).hasMessageContaining("cancelled");
            assertThat(sequence.length()).isZero();
        }
    }

    @Test
    void aSequencesMemoryIsWithinItsFootprintAndIsFreed() {
        try (var memory = Fixtures.memory();
                var model = LoadedModel.load(memory, Fixtures.small().write(temp))) {
            MemorySegment keys;
            try (Sequence sequence = model.newSequence()) {
                sequence.next(Fixtures.tokens(1, 60));
                keys = sequence.kv(60).getKeyTensorForPosition(0, 0).getMemorySegment();
            }
            assertThat(keys.scope().isAlive()).isFalse();
            assertThat(keys.address() % 4096).as("the offset of a mapping").isZero();
            long counted = WorkBuffers.bytesFor(ModelFolder.read(temp).config(), 60);
            assertThat(((Engine) model.engine()).peakWorkBytes()).isBetween(counted * 3 / 4, counted);
        }
    }

    /** Weights that read as NaN unless they are leased. */
    private static final class PoisonedWeights implements WeightLoader, Leases {
        private final WeightLoader real;
        private final WeightLayout layout;
        private final Map<String, AbstractTensor> copies = new HashMap<>();
        private List<String> held = List.of();

        PoisonedWeights(WeightLoader real, ModelConfig config) {
            this.real = real;
            this.layout = new WeightLayout(config, real.tensorInfoMap());
        }

        @Override
        public AbstractTensor load(String name, DistributedContext context, boolean rows, boolean columns) {
            return name.equals(WeightLayout.FINAL_NORM)
                    ? real.load(name)
                    : copies.computeIfAbsent(
                            name,
                            _ -> poison(new FloatBufferTensor(real.load(name).shape())));
        }

        private static AbstractTensor poison(AbstractTensor tensor) {
            tensor.getMemorySegment().fill((byte) -1);
            return tensor;
        }

        @Override
        public void enter(int step) {
            leave();
            held = layout.steps().get(step);
            held.forEach(name ->
                    load(name).getMemorySegment().copyFrom(real.load(name).getMemorySegment()));
        }

        @Override
        public void leave() {
            held.forEach(name -> poison(load(name)));
            held = List.of();
        }

        @Override
        public <T> T withEmbedding(int token, Supplier<T> read) {
            AbstractTensor row = load(WeightLayout.EMBEDDING).slice(token);
            row.getMemorySegment()
                    .copyFrom(real.load(WeightLayout.EMBEDDING).slice(token).getMemorySegment());
            T result = read.get();
            poison(row);
            return result;
        }

        @Override
        public Map<String, String> metadata() {
            return real.metadata();
        }

        @Override
        public Map<String, TensorInfo> tensorInfoMap() {
            return real.tensorInfoMap();
        }

        @Override
        public DType getModelDType() {
            return DType.F32;
        }

        @Override
        public void close() {}
    }
}

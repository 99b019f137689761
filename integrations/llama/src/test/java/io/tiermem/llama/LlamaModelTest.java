package io.tiermem.llama;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.api.SliceStats;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.generated.BlockType;
import io.tiermem.llama.internal.generated.GgufWriter;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class LlamaModelTest {
    static final int[] PROMPT = {1, 300, 400, 500};

    @TempDir
    Path folder;

    TieredMemory memory;
    Path file;

    @BeforeEach
    void open() throws IOException {
        memory = TierMem.builder().dram("12MiB").build();
        var _ = Libraries.best();
        file = ModelKind.PLAIN.write(folder);
    }

    @AfterEach
    void close() {
        assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
        memory.close();
    }

    LlamaModel load(UnaryOperator<GgufWriter> change) throws IOException {
        return LlamaModel.load(memory, change.apply(ModelKind.PLAIN.describe()).write(file));
    }

    static int[] answer(LlamaModel model) {
        return model.generate(PROMPT, 12, 0, 0, _ -> {});
    }

    @Test
    void loadingReadsNoWeightsAndClosingFreesThem() {
        List<Integer> streamed = new ArrayList<>();
        var model = LlamaModel.load(memory, file);
        assertThat(memory.stats().bytesRead(Tier.NVME)).isZero();
        int[] answer = model.generate(model.encode("Hello"), 6, 0, 0, streamed::add);
        assertThat(IntStream.of(answer).boxed()).hasSize(6).isEqualTo(streamed);
        assertThat(model.decode(answer)).matches("( [a-z]+){6}");
        model.close();
        model.close();
        assertThat(memory.stats().used(Tier.DRAM)).isZero();
        assertThatIllegalStateException().isThrownBy(() -> model.encode("Hello"));
    }

    @Test
    void theTemplateMakesThePromptWithOneBeginToken() throws IOException {
        try (var model = LlamaModel.load(memory, file)) {
            int[] tokens = model.encode(
                    List.of(Map.of("role", "system", "content", ""), Map.of("role", "user", "content", "é😀")));
            assertThat(tokens).startsWith(1, 3, 4).endsWith(5).containsOnlyOnce(1);
            assertThat(model.decode(tokens)).endsWith("é😀");
        }
        try (var model = load(gguf -> gguf.remove("tokenizer.chat_template"))) {
            assertThat(model.encode("")).containsExactly(1);
            assertThatThrownBy(() -> model.encode(List.of())).hasMessageContaining("has no chat template");
        }
    }

    @Test
    void aSeedFixesTheSamples() {
        try (var model = LlamaModel.load(memory, file)) {
            int[] first = model.generate(PROMPT, 8, 1, -1, _ -> {});
            assertThat(model.generate(PROMPT, 8, 1, -1, _ -> {})).isEqualTo(first);
            assertThat(model.generate(PROMPT, 8, 1, 2, _ -> {})).isNotEqualTo(first);
        }
    }

    @Test
    void aTinyTemperatureIsGreedy() {
        try (var model = LlamaModel.load(memory, file)) {
            assertThat(model.generate(PROMPT, 12, Float.MIN_VALUE, 0, _ -> {})).isEqualTo(answer(model));
        }
    }

    @Test
    void aPromptReadsEachExpertOnceAndLeavesThoseOfDecoding() {
        try (var model = LlamaModel.load(memory, file)) {
            model.generate(new int[] {300}, 1, 0, 0, _ -> {});
            SliceStats before = model.expertCache().stats();
            model.generate(new SplittableRandom(0).ints(400, 0, 1024).toArray(), 1, 0, 0, _ -> {});
            SliceStats after = model.expertCache().stats();
            // The last layer computes only the last token.
            assertThat(after.misses() - before.misses()).isBetween(80L, 3L * (2 * ModelKind.EXPERTS + 3));
            model.generate(new int[] {300}, 1, 0, 0, _ -> {});
            assertThat(model.expertCache().stats().misses()).isEqualTo(after.misses());
        }
    }

    @Test
    void aBudgetThatIsTooSmallNamesOneThatWorks() {
        memory.resize(Tier.DRAM, 4 << 20);
        assertThatThrownBy(() -> LlamaModel.load(memory, file)).hasMessageEndingWith("the minimum is 8 MiB");
        memory.resize(Tier.DRAM, 8 << 20);
        try (var model = LlamaModel.load(memory, file)) {
            assertThat(answer(model)).hasSize(12);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"PLAIN", "DENSE"})
    void aFailedReadThrowsAndTheNextAnswerIsRight(ModelKind kind) throws IOException {
        var machine = EmulatedMachine.create();
        try (TieredMemory emulated = TierMem.builder()
                        .backend(machine)
                        .dram(kind == ModelKind.PLAIN ? "8MiB" : "16MiB")
                        .build();
                var model = LlamaModel.load(emulated, kind.write(folder))) {
            int[] expected = answer(model);
            assertThatThrownBy(() -> model.generate(PROMPT, 12, 0, 0, _ -> machine.inject(Fault.error(Tier.NVME), 1)))
                    .isInstanceOfSatisfying(
                            TierMemException.class, e -> assertThat(e.reason()).isEqualTo(Reason.IO));
            machine.stopFaults();
            assertThat(answer(model)).isEqualTo(expected);
        }
    }

    void truncate() {
        try (var channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
            channel.truncate(channel.size() / 2);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Test
    void aTruncatedFileThrowsWhileRunningAndWhenLoading() {
        try (var model = LlamaModel.load(memory, file)) {
            assertThatThrownBy(() -> model.generate(PROMPT, 12, 0, 0, _ -> truncate()))
                    .hasMessageContaining("changed while it was mapped");
        }
        assertThatThrownBy(() -> LlamaModel.load(memory, file)).hasMessageContaining("truncated");
    }

    @Test
    void whatLlamaCppRefusesIsAnExceptionWithItsReason() {
        assertThatThrownBy(() -> load(gguf -> gguf.put("general.architecture", "future")))
                .hasMessageContainingAll(file.toString(), "unknown model architecture: 'future'");
        assertThatThrownBy(() -> load(gguf -> gguf.remove("blk.1.attn_norm.weight")))
                .hasMessageContaining("blk.1.attn_norm.weight");
        assertThatThrownBy(() -> load(gguf -> gguf.random("output.weight", BlockType.F32, 8, 8)))
                .hasMessageContaining("wrong shape");
        assertThat(memory.stats().used(Tier.NVME)).isZero();
    }

    @Test
    void aFailedAssertionOfLlamaCppsLeavesTheJvmAlive() {
        assertThatThrownBy(() -> load(gguf -> gguf.put("qwen3moe.expert_used_count", 99)))
                .isInstanceOf(TierMemException.class)
                .hasMessageContaining("n_expert");
    }

    @Test
    void aCharacterThatTheVocabularyLacksLeavesTheJvmAlive() throws IOException {
        try (var model = load(LlamaModelTest::withoutByteTokens)) {
            assertThatThrownBy(() -> model.encode("é"))
                    .isInstanceOf(TierMemException.class)
                    .hasMessageContaining("cannot tokenize");
            assertThat(answer(model)).isNotEmpty();
        }
    }

    static GgufWriter withoutByteTokens(GgufWriter gguf) {
        String[] tokens =
                IntStream.range(0, 1024).mapToObj(i -> i == 9 ? "a" : "w" + i).toArray(String[]::new);
        return gguf.put("tokenizer.ggml.tokens", tokens).remove("tokenizer.ggml.token_type|tokenizer.chat_template");
    }

    @ParameterizedTest
    @ValueSource(strings = {"gpt-4o", "deepseek-v3", "tekken"})
    void aVeryLongWordDoesNotOverflowTheStack(String splitter) throws IOException {
        try (var model = load(gguf -> withoutByteTokens(gguf)
                .put("tokenizer.ggml.model", "gpt2")
                .put("tokenizer.ggml.pre", splitter)
                .put("tokenizer.ggml.add_bos_token", false)
                .put("tokenizer.ggml.merges", new String[] {"w 1"}))) {
            assertThat(model.encode("a".repeat(200_000))).hasSize(200_000);
        }
    }

    @Test
    void anEmbeddingModelIsRefused() throws IOException {
        assertThatThrownBy(() -> load(gguf -> gguf.put("qwen3moe.attention.causal", false)))
                .hasMessageContaining("does not predict the next token");
        try (var model = LlamaModel.load(memory, ModelKind.bert().write(file))) {
            assertThatThrownBy(() -> model.generate(new int[600], 1, 0, 0, _ -> {}))
                    .hasMessageContaining("gives embeddings");
        }
    }

    @Test
    void denseWeightsStreamWhenAllocationsLeaveNoRoomForThem() throws IOException {
        memory.resize(Tier.DRAM, 64 << 20);
        try (var model = LlamaModel.load(memory, ModelKind.DENSE.write(folder))) {
            int[] expected = answer(model);
            try (var _ = memory.allocate(48 << 20)) {
                assertThat(answer(model)).isEqualTo(expected);
            }
        }
    }

    @Test
    @SuppressWarnings("try") // Closing during a generation is one of the bad requests.
    void badRequestsAreRefused() {
        try (var model = LlamaModel.load(memory, file)) {
            assertThatThrownBy(() -> model.generate(new int[0], 1, 0, 0, _ -> {}))
                    .hasMessageContaining("empty");
            assertThatThrownBy(() -> model.generate(PROMPT, Integer.MAX_VALUE, 0, 0, _ -> {}))
                    .hasMessageContaining("context of 4096");
            assertThatThrownBy(() -> model.generate(PROMPT, 1, Float.NaN, 0, _ -> {}))
                    .hasMessageContaining("temperature");
            assertThatThrownBy(() -> model.generate(new int[] {1024}, 1, 0, 0, _ -> {}))
                    .hasMessageContaining("vocabulary");
            assertThatThrownBy(() -> model.decode(new int[] {-1})).hasMessageContaining("vocabulary");
            assertThatIllegalStateException().isThrownBy(() -> model.generate(PROMPT, 1, 0, 0, _ -> model.close()));
            assertThatThrownBy(() -> model.generate(
                            PROMPT, 9, 0, 0, _ -> Thread.currentThread().interrupt()))
                    .hasMessageContaining("interrupted");
            assertThat(Thread.interrupted()).isTrue();
        }
    }

    @Test
    void threadsTakeTurns() {
        try (var model = LlamaModel.load(memory, file)) {
            int[] expected = answer(model);
            List<CompletableFuture<int[]>> answers = Stream.generate(
                            () -> CompletableFuture.supplyAsync(() -> answer(model), Thread::startVirtualThread))
                    .limit(3)
                    .toList();
            assertThat(answers).allSatisfy(each -> assertThat(each.join()).isEqualTo(expected));
        }
    }
}

package io.tiermem.jlama.internal;

import static io.tiermem.jlama.internal.Fixtures.join;
import static io.tiermem.jlama.internal.Fixtures.tokens;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Generation;
import io.tiermem.inference.Request;
import io.tiermem.inference.internal.Job;
import io.tiermem.jlama.JlamaModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A model as a {@link io.tiermem.inference.LanguageModel}. It never ends an answer. */
class ServingTest {
    private static final long PAGE = TieredMemory.PAGE_SIZE;

    @TempDir
    Path temp;

    Path folder;

    @BeforeEach
    void writeModel() throws IOException {
        folder = write(new GeneratedModel().layers(2).widths(128, 128), "model");
    }

    private Path write(GeneratedModel shape, String name) throws IOException {
        Path model =
                shape.f32(true).heads(2, 2).vocabulary(1024).contextLength(8192).write(temp.resolve(name));
        Fixtures.merge(model.resolve("config.json"), "\"eos_token_id\": []");
        Files.deleteIfExists(model.resolve("generation_config.json"));
        return model;
    }

    @Test
    void aRequestStreamsWhatGenerateGives() {
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(memory, folder)) {
            int[] prompt = model.encode(Fixtures.PROMPT);
            int[] expected = model.generate(prompt, 8, 0, 0, _ -> {});
            var request = Request.chat(List.of(Map.of("role", "user", "content", Fixtures.PROMPT)));

            Generation generation = model.submit(request.withMaxTokens(8));

            assertThat(String.join("", generation)).isEqualTo(model.decode(expected));
            assertThat(generation.await().finishReason()).isEqualTo(FinishReason.LENGTH);
            assertThat(generation.await().promptTokens()).isEqualTo(prompt.length);
            Request sampled = request.withMaxTokens(8).withTemperature(2).withSeed(3);
            assertThat(model.submit(sampled).await().tokens())
                    .isEqualTo(model.submit(sampled).await().tokens())
                    .isNotEqualTo(expected);
            assertThat(model.submit(request.withMaxTokens(0)).await().tokens()).isEmpty();
            assertThatThrownBy(() -> model.submit(Request.tokens(new int[9000])))
                    .hasMessageContainingAll("9000", "8192");
        }
    }

    @Test
    void anEndlessAnswerLeavesOthersTheirTurnsAndTheCacheAndIsKeptWhenCancelled() {
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(memory, folder, _ -> {})) {
            Generation endless = started(model.submit(Request.tokens(tokens(1, 20))), 60);
            Request other = Request.tokens(tokens(2, 130)).withMaxTokens(2);
            assertThat(model.submit(other).await().cachedTokens()).isZero();
            assertThat(model.submit(other).await().cachedTokens()).isEqualTo(130);

            endless.cancel();

            Completion cut = endless.await();
            assertThat(cut.finishReason()).isEqualTo(FinishReason.CANCELLED);
            int[] next = join(tokens(1, 20), cut.tokens(), tokens(3, 5));
            assertThat(model.submit(Request.tokens(next).withMaxTokens(1))
                            .await()
                            .cachedTokens())
                    .isGreaterThanOrEqualTo((next.length - 6) / 16 * 16);
        }
    }

    /** Here 64 tokens take 1 MiB. All three requests start in the room of 4 MiB, and each outgrows its first MiB. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void requestsThatOutgrowTheMemoryAreParkedAndGiveTheSameTokens(boolean cached) throws IOException {
        Path deep = write(new GeneratedModel().layers(8).widths(256, 128), "deep");
        try (var memory = Fixtures.memory(Fixtures.minimumBudget(deep) + (cached ? 3 : 2) * PAGE);
                var model = LoadedModel.load(memory, deep, cached ? cache -> cache.memory("2MiB") : null);
                var plain = Baselines.mmap(deep)) {
            // No pass runs until all have been submitted.
            List<Generation> together = ((Engine) model.engine())
                    .inTurn(() -> IntStream.range(0, 3)
                            .mapToObj(seed -> model.submit(
                                    Request.tokens(tokens(seed, 50)).withMaxTokens(16)))
                            .toList());

            assertThat(together)
                    .allSatisfy(each -> assertThat(each.await().tokens()).hasSize(16));
            assertThat(model.stats().parked()).isPositive();
            for (int seed = 0; seed < 3 && Fixtures.noise() == 0; seed++) {
                assertThat(together.get(seed).await().tokens())
                        .isEqualTo(plain.generate(tokens(seed, 50), 16, 0, 0, _ -> {}));
            }
        }
    }

    @Test
    void runningMemoryIsReservedAsItGrowsAndComesBack() throws IOException {
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(
                        memory, write(new GeneratedModel().layers(8).widths(256, 128), "deep"))) {
            List<Long> reserved = new ArrayList<>();
            model.generate(
                    tokens(1, 50), 16, 0, 0, _ -> reserved.add(memory.stats().reserved(Tier.DRAM)));

            assertThat(reserved.subList(1, 16)).startsWith(PAGE).endsWith(2 * PAGE);
            assertThat(memory.stats().reserved(Tier.DRAM)).isZero();
        }
    }

    @Test
    void theWeightsComeFirstWhenOthersHoldTheRoom() {
        try (var memory = Fixtures.memory(Fixtures.minimumBudget(folder) + PAGE);
                var model = JlamaModel.load(memory, folder);
                var _ = memory.reserve(PAGE)) {
            assertThat(model.submit(Request.tokens(1, 2).withMaxTokens(3))
                            .await()
                            .tokens())
                    .hasSize(3);
        }
    }

    @Test
    void theSmallestBudgetRunsRequestsOneByOne() {
        try (var memory = Fixtures.memory(Fixtures.minimumBudget(folder));
                var model = LoadedModel.load(memory, folder)) {
            Generation second = ((Engine) model.engine()).inTurn(() -> {
                try (Generation _ = model.submit(Request.tokens(1, 2, 3))) {
                    Generation waiting = model.submit(Request.tokens(4, 5).withMaxTokens(3));
                    assertThat(model.stats().waiting()).isOne();
                    return waiting;
                }
            });
            assertThat(second.await().tokens()).hasSize(3);
        }
    }

    /** The second answer is longer than a turn, so it parks too, and the first must give way to it again. */
    @Test
    void aLongAnswerGivesWayToOneThatWaitsForItsMemory() {
        try (var memory = Fixtures.memory(Fixtures.minimumBudget(folder));
                var model = JlamaModel.load(memory, folder)) {
            Generation first = model.submit(Request.tokens(1, 2, 3).withMaxTokens(4000));
            Generation second = model.submit(Request.tokens(4, 5).withMaxTokens(70));

            int[] tokens = second.await().tokens();

            first.cancel();
            assertThat(first.await().finishReason()).isEqualTo(FinishReason.CANCELLED);
            assertThat(model.stats().parked()).isPositive();
            assertThat(tokens).hasSize(70);
            if (Fixtures.noise() == 0) {
                assertThat(tokens).isEqualTo(model.generate(new int[] {4, 5}, 70, 0, 0, _ -> {}));
            }
        }
    }

    @Test
    void tenantsShareAPublicPrefixAndNothingElse() {
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(memory, folder, _ -> {})) {
            int[] prompt = join(tokens(1, 40), tokens(2, 40));
            model.sharePrefix(tokens(1, 40));
            Request request = Request.tokens(prompt).withMaxTokens(1);
            assertThat(model.submit(request.withTenant("a")).await().cachedTokens())
                    .isZero();
            assertThat(model.submit(request.withTenant("b")).await().cachedTokens())
                    .isEqualTo(32);
            assertThat(model.generate("c", prompt, 1, 0, 0, _ -> {}).cachedPromptTokens())
                    .isEqualTo(32);
        }
    }

    @Test
    void closingCancelsRunningAndWaitingRequests() {
        try (var memory = Fixtures.memory()) {
            var model = JlamaModel.load(memory, folder, _ -> {});
            model.limitRequests(1, 1);
            Generation running = started(model.submit(Request.tokens(1)), 3);
            Generation waiting = model.submit(Request.tokens(2));

            model.close();

            assertThat(List.of(running.await(), waiting.await()))
                    .allMatch(answer -> answer.finishReason() == FinishReason.CANCELLED);
            assertThat(memory.stats().used(Tier.DRAM)).isZero();
            assertThatIllegalStateException().isThrownBy(() -> model.submit(Request.tokens(1)));
        }
    }

    private static Generation started(Generation generation, int position) {
        assertThat(((Job) generation).awaitToken(position)).isTrue();
        return generation;
    }
}

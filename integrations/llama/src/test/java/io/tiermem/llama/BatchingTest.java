package io.tiermem.llama;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Generation;
import io.tiermem.inference.Request;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.Sequence;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.sim.Fault;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Several requests in one running batch, and the memory that they take. */
@ExtendWith(OneThread.class)
class BatchingTest {
    /** It computes little and has 8 KiB of keys and values for each token. */
    static final GeneratedGguf MUCH_KV = new GeneratedGguf(2, 256, 8, 8, 128, 256, 4, 2, 512);

    @TempDir
    Path folder;

    TieredMemory memory;
    GgufModel model;

    @AfterEach
    void close() {
        if (model != null) {
            model.close();
            assertThat(memory.stats().pinned(Tier.DRAM)).isZero();
            assertThat(memory.stats().reserved(Tier.DRAM)).isZero();
            memory.close();
        }
    }

    void load(Libllama library, String budget, Path file) {
        close();
        memory = TierMem.builder().dram(budget).build();
        model = GgufModel.load(library, memory, file);
    }

    Path muchKv() throws IOException {
        return MUCH_KV.describe().write(folder.resolve("kv.gguf"));
    }

    static int[] words(int seed, int count) {
        return new SplittableRandom(seed).ints(count, 262, 512).toArray();
    }

    static Request request(int seed, int prompt, int answer) {
        return Request.tokens(words(seed, prompt)).withMaxTokens(answer);
    }

    /** A lone generation holds the model while the requests are submitted, so they all start in the same step. */
    List<Generation> together(List<Request> requests) {
        List<Generation> generations = new ArrayList<>();
        model.generate(new int[] {1}, 1, 0, 0, _ -> requests.forEach(each -> generations.add(model.submit(each))));
        return generations;
    }

    int[] answer(Request request) {
        return model.submit(request).await().tokens();
    }

    /** Steps of other shapes round otherwise, so a near tie may go either way. */
    static void assertGreedy(GgufModel model, int[] prompt, int[] answer) {
        try (Sequence alone = model.open(prompt.length + answer.length)) {
            alone.feed(prompt);
            assertGreedy(alone, answer, 0.2f);
        }
    }

    static void assertGreedy(Sequence sequence, int[] answer, float tolerance) {
        for (int token : answer) {
            float[] logits = sequence.logits();
            float chosen = logits[token];
            Arrays.sort(logits);
            assertThat(logits[logits.length - 1] - chosen).isLessThanOrEqualTo(tolerance);
            sequence.feed(token);
        }
    }

    @Test
    void eachUserOfABatchGetsTheAnswerThatItWouldAlone() throws IOException {
        Path file = ModelKind.PLAIN.write(folder);
        for (Libllama library : Libraries.all()) {
            load(library, "32MiB", file);
            List<Request> requests = IntStream.range(0, 10)
                    .mapToObj(user -> request(user, 2 + user % 4, 3 + user))
                    .toList();
            List<Completion> answers =
                    together(requests).stream().map(Generation::await).toList();
            for (int user = 0; user < requests.size(); user++) {
                assertThat(answers.get(user).tokens()).hasSize(3 + user);
                assertGreedy(model, words(user, 2 + user % 4), answers.get(user).tokens());
                assertThat(answers.get(user).finishReason()).isEqualTo(FinishReason.LENGTH);
            }
        }
    }

    @Test
    void aStepReadsEachWeightOnceForAllUsers() throws IOException {
        load(Libraries.best(), "28MiB", ModelKind.DENSE.write(folder));
        together(List.of(request(0, 2, 8))).forEach(Generation::await);
        long forOne = memory.stats().bytesRead(Tier.NVME);
        together(IntStream.range(0, 6).mapToObj(user -> request(user, 2, 8)).toList())
                .forEach(Generation::await);
        assertThat(forOne).isGreaterThan(3 * model.byteSize());
        assertThat(memory.stats().bytesRead(Tier.NVME) - forOne).isLessThan(forOne * 3 / 2);
    }

    @Test
    void aRecurrentModelsStepReadsEachWeightOnceAfterASlotHasChangedHands() throws IOException {
        load(Libraries.best(), "20MiB", ModelKind.RECURRENT.write(folder));
        model.limitRequests(2, 4);
        answer(request(0, 1, 16));
        long forOne = memory.stats().bytesRead(Tier.NVME);
        Stream.of(request(0, 1, 1), request(1, 1, 16), request(2, 1, 15))
                .map(model::submit)
                .toList()
                .forEach(Generation::await);
        assertThat(forOne).isGreaterThan(3 * model.byteSize());
        assertThat(memory.stats().bytesRead(Tier.NVME) - forOne).isLessThan(forOne * 3 / 2);
    }

    @Test
    void aLongPromptLetsOthersStream() throws IOException {
        load(Libraries.best(), "128MiB", muchKv());
        List<Generation> both = together(List.of(request(0, 2, 4), request(1, 1000, 1)));
        Completion brief = both.getFirst().await();
        both.getLast().cancel();
        assertThat(brief.tokens()).hasSize(4);
        assertThat(both.getLast().await().timeToFirstToken()).isEmpty();
    }

    @Test
    void memoryGrowsWithUseAndNotWithTheLimitOfTokens() throws IOException {
        load(Libraries.best(), "128MiB", muchKv());
        long[] reserved = IntStream.of(4, 800)
                .mapToLong(prompt -> {
                    try (Generation endless = model.submit(Request.tokens(words(0, prompt)))) {
                        var _ = endless.iterator().next();
                        return memory.stats().reserved(Tier.DRAM);
                    }
                })
                .toArray();
        assertThat(reserved[0]).as("the whole context has 32 MiB of KV").isBetween(2L << 20, 24L << 20);
        assertThat(reserved[1]).isGreaterThan(reserved[0] + (4 << 20));
    }

    @Test
    void anAnswerThatOutgrowsItsContextGoesOnUnchanged() throws IOException {
        load(Libraries.best(), "40MiB", muchKv());
        assertThat(answer(request(0, 4, 300))).isEqualTo(model.generate(words(0, 4), 300, 0, 0, _ -> {}));
    }

    @Test
    void whenMemoryIsShortRequestsAreParkedAndResumed() throws IOException {
        load(Libraries.best(), "20MiB", muchKv());
        List<Request> requests =
                IntStream.range(0, 4).mapToObj(user -> request(user, 3, 220)).toList();
        List<Generation> generations = new ArrayList<>();
        model.openCache(cache -> cache.folder(folder.resolve("kv"), "100MiB"));
        requests.forEach(request -> generations.add(model.submit(request)));
        List<int[]> answers =
                generations.stream().map(each -> each.await().tokens()).toList();
        model.close();
        assertThat(model.stats().parked()).isPositive();
        assertThat(model.kvCache().orElseThrow().stats().hits()).isPositive();
        assertThat(model.stats().cachedTokens())
                .as("resuming is no hit of a prompt")
                .isZero();
        load(Libraries.best(), "20MiB", muchKv());
        assertThat(answers).allSatisfy(answer -> assertThat(answer).hasSize(220));
        assertGreedy(model, words(3, 3), answers.getLast());
    }

    /** The counters show a reservation beforehand, while an allocation shows only when the budget refuses. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void requestsTakeTurnsWhenAnotherUserHoldsAPartOfTheBudget(boolean reserves) throws Exception {
        load(Libraries.best(), "128MiB", muchKv());
        List<Request> requests =
                IntStream.range(0, 8).mapToObj(user -> request(user, 250, 3)).toList();
        try (AutoCloseable _ = reserves ? memory.reserve(92 << 20) : memory.allocate(92 << 20)) {
            assertThat(together(requests))
                    .allSatisfy(each -> assertThat(each.await().tokens()).hasSize(3));
        }
        assertThat(model.stats().parked() == 0).isEqualTo(reserves);
    }

    @Test
    void denseWeightsThatWereResidentStreamOnceABatchNeedsTheirMemory() throws IOException {
        load(Libraries.best(), "20MiB", ModelKind.RECURRENT.write(folder));
        int[] alone = model.generate(words(0, 3), 4, 0, 0, _ -> {});
        assertThat(answer(request(0, 3, 4))).isEqualTo(alone);
    }

    @Test
    void theContextIsWhatTheBudgetHolds() throws IOException {
        load(Libraries.best(), "20MiB", muchKv());
        int context = model.contextLength();
        assertThat(context).isBetween(256, 2048);
        assertThatThrownBy(() -> model.submit(request(0, 3000, 1))).hasMessageContainingAll("3000", " " + context);
        Completion full = model.submit(request(0, context - 3, 100)).await();
        assertThat(full.tokens()).hasSize(3);
        assertThat(full.finishReason()).isEqualTo(FinishReason.LENGTH);
    }

    @Test
    void aBudgetWithoutRoomForABatchNamesTheMinimum() throws IOException {
        Path file = muchKv();
        load(Libraries.best(), "8MiB", file);
        assertThatThrownBy(() -> model.submit(request(0, 2, 2))).satisfies(refusal -> {
            load(Libraries.best(), refusal.getMessage().replaceAll(".*the minimum is ", ""), file);
            assertThat(answer(request(0, 2, 2))).hasSize(2);
        });
    }

    @Test
    void aFailedReadFailsTheBatchAndTheNextAnswerIsRight() throws IOException {
        var machine = EmulatedMachine.create();
        memory = TierMem.builder().backend(machine).dram("28MiB").build();
        model = GgufModel.load(Libraries.best(), memory, ModelKind.DENSE.write(folder));
        int[] expected = answer(request(0, 2, 3));
        machine.inject(Fault.error(Tier.NVME), 1);
        assertThatThrownBy(() -> answer(request(0, 2, 3))).hasMessageContaining("injected error");
        machine.stopFaults();
        assertThat(answer(request(0, 2, 3))).isEqualTo(expected);
        assertThat(model.stats().failed()).isOne();
    }

    @Test
    void eachSamplingSettingHasItsEffect() throws IOException {
        Path file = muchKv();
        for (Libllama library : Libraries.all()) {
            load(library, "32MiB", file);
            Request greedy = request(0, 3, 40);
            Request free = greedy.withTemperature(2).withSeed(7);
            int[] likeliest = answer(greedy);
            assertThat(answer(free)).isEqualTo(answer(free)).isNotEqualTo(likeliest);
            assertThat(answer(free.withSeed(8))).isNotEqualTo(answer(free));
            assertThat(List.of(free.withTopK(1), free.withTopP(0), free.withMinP(1)))
                    .allSatisfy(narrow -> assertThat(answer(narrow)).isEqualTo(likeliest));
            long different = Arrays.stream(likeliest).distinct().count();
            assertThat(List.of(
                            greedy.withRepetitionPenalty(100),
                            greedy.withFrequencyPenalty(2),
                            greedy.withPresencePenalty(2)))
                    .allSatisfy(penalized -> assertThat(
                                    Arrays.stream(answer(penalized)).distinct().count())
                            .isGreaterThan(different));
        }
    }

    @Test
    void repackedWeightsAreChargedToTheBudgetAndGiveTheStockAnswer() throws IOException {
        Path file = ModelKind.PLAIN.write(folder);
        for (Libllama library : Libraries.all()) {
            close();
            memory = TierMem.builder().dram("128MiB").build();
            model = GgufModel.loadRepacked(library, memory, file);
            assertThat(memory.stats().reserved(Tier.DRAM)).isGreaterThanOrEqualTo(model.byteSize());
            try (GgufModel stock = GgufModel.loadStock(library, memory, file, true)) {
                assertThat(answer(request(0, 9, 12))).isEqualTo(stock.generate(words(0, 9), 12, 0, 0, _ -> {}));
            }
        }
    }

    @Test
    void closingCancelsRunningAndWaitingRequests() throws IOException {
        load(Libraries.best(), "128MiB", muchKv());
        model.limitRequests(1, 4);
        List<Generation> endless = together(List.of(Request.tokens(1), Request.tokens(1)));
        var _ = endless.getFirst().iterator().next();
        model.close();
        assertThat(endless).extracting(each -> each.await().finishReason()).containsOnly(FinishReason.CANCELLED);
        assertThatIllegalStateException().isThrownBy(() -> model.submit(Request.tokens(1)));
    }
}

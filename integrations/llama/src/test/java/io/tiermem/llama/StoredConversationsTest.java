package io.tiermem.llama;

import static io.tiermem.llama.BatchingTest.assertGreedy;
import static io.tiermem.llama.BatchingTest.words;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.TierMem;
import io.tiermem.api.KvCache;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import io.tiermem.inference.Generation;
import io.tiermem.inference.Request;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.Sequence;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** llama.cpp's state in the KV cache, as blocks and as snapshots. */
@ExtendWith(OneThread.class)
class StoredConversationsTest {
    static final int[] SYSTEM = {1, 3};
    static final int[] USER = {4};
    static final int[] ASSISTANT = {5};

    @TempDir
    Path folder;

    TieredMemory memory = TierMem.builder().dram("128MiB").build();
    GgufModel model;

    @AfterEach
    void close() {
        if (model != null) {
            model.close();
        }
        memory.close();
    }

    void start(Libllama library, Path file, Consumer<KvCache.Builder> settings) {
        if (model != null) {
            model.close();
        }
        model = GgufModel.load(library, memory, file);
        model.openCache(settings);
    }

    void onFolder(KvCache.Builder cache) {
        cache.folder(folder.resolve("kv"), "200MiB");
    }

    static int[] join(int[]... parts) {
        return Stream.of(parts).flatMapToInt(IntStream::of).toArray();
    }

    Completion ask(String tenant, int[] prompt) {
        return model.submit(Request.tokens(prompt).withTenant(tenant).withMaxTokens(20))
                .await();
    }

    @ParameterizedTest
    @EnumSource(names = {"PLAIN", "FUSED_GATE_AND_UP", "SLIDING", "RECURRENT", "HYBRID"})
    void aConversationGoesOnAfterARestartAsIfItHadNeverStopped(ModelKind kind) throws IOException {
        Path file = kind.write(folder);
        int[] first = join(SYSTEM, USER, words(1, 50), ASSISTANT);
        for (Libllama library : Libraries.all()) {
            start(library, file, _ -> {});
            int[] answer = ask("", first).tokens();
            int[] second = join(first, answer, USER, words(2, 5), ASSISTANT);
            Completion fromMemory = ask("", second);
            int[] neverStopped = fromMemory.tokens();
            try (Sequence oneContext = model.open(200)) {
                // The same steps give the same bits. A model with snapshots pauses before the assistant's token.
                int pause = kind == ModelKind.PLAIN || kind == ModelKind.FUSED_GATE_AND_UP ? 0 : 1;
                oneContext.feed(Arrays.copyOf(first, first.length - pause));
                for (int i = first.length - pause; i < fromMemory.cachedTokens(); i++) {
                    oneContext.feed(second[i]);
                }
                oneContext.feed(Arrays.copyOfRange(second, fromMemory.cachedTokens(), second.length - pause));
                oneContext.feed(Arrays.copyOfRange(second, second.length - pause, second.length));
                assertGreedy(oneContext, neverStopped, 0);
            }

            start(library, file, this::onFolder);
            assertThat(ask("", first).cachedTokens())
                    .as("another release's state is no hit")
                    .isZero();
            start(library, file, this::onFolder);
            Completion resumed = ask("", second);
            assertThat(resumed.tokens()).isEqualTo(neverStopped);
            assertThat(resumed.cachedTokens()).isGreaterThan(first.length + answer.length - 17);
            Completion repeated = ask("", first);
            assertThat(repeated.tokens()).isEqualTo(answer);
            assertThat(repeated.cachedTokens()).isGreaterThanOrEqualTo(first.length - 1);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"PLAIN", "HYBRID"})
    void onlyAPublicPrefixCrossesTenants(ModelKind kind) throws IOException {
        start(Libraries.best(), kind.write(folder), _ -> {});
        int[] prefix = join(SYSTEM, words(1, 46));
        int[] prompt = join(prefix, USER, words(2, 40), ASSISTANT);
        model.sharePrefix(prefix);
        Completion first = ask("a", prompt);
        Completion second = ask("b", prompt);
        assertThat(first.cachedTokens()).isZero();
        assertThat(second.cachedTokens()).isEqualTo(48);
        assertGreedy(model, prompt, second.tokens());
        assertThat(model.stats().promptTokens()).isEqualTo(2L * prompt.length);
        assertThat(model.stats().cachedTokens()).isEqualTo(48);
    }

    @ParameterizedTest
    @EnumSource(names = {"PLAIN", "RECURRENT"})
    void aCancelledAnswerKeepsItsState(ModelKind kind) throws IOException {
        start(Libraries.best(), kind.write(folder), _ -> {});
        int[] prompt = join(SYSTEM, USER, words(1, 10), ASSISTANT);
        Generation endless = model.submit(Request.tokens(prompt));
        var pieces = endless.iterator();
        IntStream.range(0, 40).forEach(_ -> pieces.next());
        endless.cancel();
        Completion cut = endless.await();
        assertThat(cut.finishReason()).isEqualTo(FinishReason.CANCELLED);
        assertThat(ask("", join(prompt, cut.tokens(), USER, words(2, 3), ASSISTANT))
                        .cachedTokens())
                .isGreaterThan(prompt.length + cut.tokens().length - 17);
    }

    @Test
    void aCallbackThatThrowsLosesNothing() throws IOException {
        start(Libraries.best(), ModelKind.PLAIN.write(folder), _ -> {});
        assertThatThrownBy(() -> model.generate(words(1, 40), 500, 0, 0, _ -> {
                    throw new ArithmeticException();
                }))
                .isInstanceOf(ArithmeticException.class);
        assertThat(ask("", words(1, 40)).cachedTokens()).isEqualTo(40);
    }

    @Test
    void aConversationLongerThanTheCachesMemoryStreamsAndANewTurnWritesOnlyWhatIsNew() throws IOException {
        Path file = BatchingTest.MUCH_KV.describe().write(folder.resolve("model.gguf"));
        Consumer<KvCache.Builder> small = cache -> onFolder(cache.memory("2MiB"));
        start(Libraries.best(), file, small);
        int[] first = words(1, 640);
        int[] second = join(first, ask("", first).tokens(), words(2, 12));
        start(Libraries.best(), file, small);
        KvCache cache = model.kvCache().orElseThrow();
        assertThat(cache.capacity()).isLessThan(20);
        assertThat(ask("", second).cachedTokens()).isEqualTo(656);
        cache.flush();
        assertThat(cache.stats().folderWrites())
                .as("a block of the question, its logits, and a block of the answer")
                .isEqualTo(3);
    }

    @Test
    void requestsThatArriveTogetherComputeTheirCommonPrefixOnce() throws IOException {
        start(Libraries.best(), ModelKind.PLAIN.write(folder), _ -> {});
        List<Generation> both = IntStream.of(2, 3)
                .mapToObj(seed -> Request.tokens(join(words(1, 96), words(seed, 5))))
                .map(request -> model.submit(request.withMaxTokens(1)))
                .toList();
        assertThat(both).extracting(each -> each.await().cachedTokens()).containsExactly(0, 96);
    }

    @Test
    void aRequestDoesNotWaitForAPrefixThatIsCachedAlready() throws IOException {
        start(Libraries.best(), BatchingTest.MUCH_KV.describe().write(folder.resolve("model.gguf")), _ -> {});
        int[] prefix = words(1, 640);
        ask("", prefix);
        model.limitRequests(1, 4);
        Generation inTheWay = model.submit(Request.tokens(1));
        Generation lengthy = model.submit(Request.tokens(join(prefix, words(2, 600))));
        Generation brief =
                model.submit(Request.tokens(join(prefix, words(3, 5))).withMaxTokens(1));
        model.limitRequests(3, 4); // So the two start in the same step.
        assertThat(brief.await().cachedTokens()).isEqualTo(640);
        List.of(lengthy, inTheWay).forEach(Generation::cancel);
        assertThat(lengthy.await().timeToFirstToken()).isEmpty();
    }

    @Test
    void otherWeightsUnderTheSameNameMiss() throws IOException {
        start(Libraries.best(), ModelKind.PLAIN.write(folder), this::onFolder);
        ask("", words(1, 40));
        model.close();
        start(Libraries.best(), ModelKind.MIXED_TYPES.write(folder), this::onFolder);
        assertThat(ask("", words(1, 40)).cachedTokens()).isZero();
    }

    /** The sample holds one prompt of 20 tokens for each release. Its keys depend on every byte of the model. */
    @Test
    void theFirstStateFormatStillHits() throws IOException {
        Path file =
                new GeneratedGguf(1, 256, 8, 1, 32, 256, 0, 0, 512).describe().write(folder.resolve("model.gguf"));
        Files.createDirectory(folder.resolve("kv"));
        try (Stream<Path> sample = Files.list(Path.of("src/test/resources/state-format-1"))) {
            for (Path stored : sample.toList()) {
                Files.copy(stored, folder.resolve("kv").resolve(stored.getFileName()));
            }
        }
        for (Libllama library : Libraries.all()) {
            start(library, file, this::onFolder);
            Completion stored = ask("", words(1, 20));
            assertThat(stored.cachedTokens()).isEqualTo(20);
            assertGreedy(model, words(1, 20), stored.tokens());
        }
    }
}

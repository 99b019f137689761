package io.tiermem.jlama.internal;

import static io.tiermem.jlama.internal.Fixtures.join;
import static io.tiermem.jlama.internal.Fixtures.tokens;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.operations.TensorOperationsProvider;
import com.github.tjake.jlama.util.MachineSpec;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.internal.Audience;
import io.tiermem.jlama.Answer;
import io.tiermem.jlama.JlamaModel;
import io.tiermem.models.ModelFiles;
import java.io.IOException;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The KV cache saves work, and changes no result. */
class KvReuseTest {
    @TempDir
    Path temp;

    /** Prompts that end before, with and after a block, that return whole, that return longer, and that branch. */
    @ParameterizedTest
    @EnumSource(names = {"F32", "BF16", "Q4"})
    void restoredLogitsEqualThoseOfAColdRun(DType type) throws IOException {
        Path folder = Fixtures.small().f32(type == DType.F32).write(temp.resolve("model"));
        try (var memory = Fixtures.memory();
                var model = LoadedModel.load(memory, type == DType.Q4 ? Fixtures.quantize(folder) : folder, _ -> {})) {
            for (int length : new int[] {1, 16, 17}) {
                int[] prompt = tokens(length, length);
                assertReuses(model, prompt, 1, 0);
                assertReuses(model, prompt, 1, length);
            }
            int[] prompt = tokens(0, 31);
            int[] answer = assertReuses(model, prompt, 19, 0);
            assertReuses(model, prompt, 2, 31);
            assertReuses(model, join(prompt, answer, tokens(2, 3)), 2, 48);
            assertReuses(model, join(Arrays.copyOf(prompt, 20), tokens(3, 7)), 2, 16);
            assertReuses(model, Arrays.copyOf(prompt, 16), 2, 15);
            assertThat(model.kvCache().orElseThrow().stats().pinned()).isZero();
        }
    }

    /** Returns the answer. The logits behind its last token depend on every key and value that was restored. */
    private static int[] assertReuses(LoadedModel model, int[] prompt, int count, int cached) {
        ModelCache cache = Objects.requireNonNull(model.cache);
        Generation generation = model.generate("", prompt, count, 0, 0, _ -> {});
        int[] all = join(prompt, Arrays.copyOf(generation.tokens(), count - 1));
        try (Sequence warm = model.newSequence();
                Sequence cold = model.newSequence()) {
            cache.restore(new Audience("", 0), all, warm);
            assertThat(warm.length()).isGreaterThanOrEqualTo(all.length / 16 * 16 - 1);
            warm.next(Arrays.copyOfRange(all, warm.length(), all.length), 0, 0);
            int last = cold.next(all);

            assertThat(generation.cachedPromptTokens()).isEqualTo(cached);
            assertThat(warm.logits()).containsExactly(cold.logits(), within(Fixtures.noise()));
            assertThat(cold.logits()[generation.tokens()[count - 1]])
                    .isCloseTo(cold.logits()[last], within(2 * Fixtures.noise()));
        }
        return generation.tokens();
    }

    /** The identity, the key and the order of the bytes are those that commit 0c7ff09 stored. */
    @Test
    void blocksKeepTheirKeysAndLayout() throws Exception {
        Path folder = tiny();
        int[] prompt = tokens(1, 20);
        int[] key = Arrays.copyOf(prompt, 32);
        Arrays.fill(key, 20, 32, -1);
        String layout = "jlama/1 [layer][key, value][token][channel], state F32 " + ByteOrder.nativeOrder() + " "
                + TensorOperationsProvider.get().name() + " " + MachineSpec.VECTOR_TYPE;
        run(folder, "");
        try (var memory = Fixtures.memory();
                var files = ModelFiles.open(memory, folder);
                var model = LoadedModel.load(memory, folder, cache -> cache.folder(temp.resolve("kv"), "8MiB"));
                Sequence cold = model.newSequence()) {
            String fingerprint =
                    Fingerprint.of(memory, files, ModelFolder.read(folder).configJson());
            cold.next(prompt);
            var expected = FloatBuffer.allocate(2 * 16 * 64 + 128);
            for (int token = 16; token < 20; token++) {
                expected.put((token - 16) * 64, floats(cold.kv(20).getKeyTensorForPosition(0, token)));
                expected.put(token * 64, floats(cold.kv(20).getValTensorForPosition(0, token)));
            }
            expected.put(2 * 16 * 64, cold.state().toArray(JAVA_FLOAT));
            try (var stored = model.kvCache().orElseThrow().open(KvIdentity.of(fingerprint, layout), key, 32);
                    var closing = memory.lease(stored.block(1))) {
                assertThat(closing.segment().toArray(JAVA_FLOAT))
                        .containsExactly(expected.array(), within(Fixtures.noise()));
            }
        }
    }

    private static float[] floats(AbstractTensor row) {
        return row.getMemorySegment().toArray(JAVA_FLOAT);
    }

    @Test
    void aFolderServesOnlyTheSameWeightsConfigurationAndTenant() throws IOException {
        Path folder = tiny();
        Answer cold = run(folder, "");
        assertThat(cold.cachedPromptTokens()).isZero();
        Answer warm = run(Files.move(folder, temp.resolve("renamed")), "");
        assertThat(warm.cachedPromptTokens()).isEqualTo(20);
        assertThat(warm.tokens()).isEqualTo(cold.tokens());
        Files.move(temp.resolve("renamed"), folder);
        assertThat(run(folder, "another").cachedPromptTokens()).isZero();

        Path weights = folder.resolve("model.safetensors");
        FileTime time = Files.getLastModifiedTime(weights);
        byte[] bytes = Files.readAllBytes(weights);
        bytes[bytes.length - Float.BYTES] ^= 1;
        Files.setLastModifiedTime(Files.write(weights, bytes), time);
        assertThat(run(folder, "").cachedPromptTokens()).isZero();

        Fixtures.merge(folder.resolve("config.json"), "\"rope_theta\":20000");
        assertThat(run(folder, "").cachedPromptTokens()).isZero();
    }

    private Answer run(Path folder, String tenant) {
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(memory, folder, cache -> cache.folder(temp.resolve("kv"), "8MiB"))) {
            return model.generate(tenant, tokens(1, 20), 3, 1, 7, _ -> {});
        }
    }

    /** Its blocks have 256 KiB and a little, so that a page holds seven, and Jlama's own pages hold 64 tokens. */
    @Test
    void aConversationLongerThanTheCachesMemoryStreamsThroughTheFolder() {
        Path folder = tiny(new GeneratedModel().layers(8).widths(256, 128).heads(2, 2));
        int[] prompt = tokens(1, 200);
        try (var memory = Fixtures.memory(Fixtures.minimumBudget(folder) + TieredMemory.PAGE_SIZE);
                var model = JlamaModel.load(
                        memory,
                        folder,
                        cache -> cache.folder(temp.resolve("kv"), "16MiB").deadline(Duration.ofSeconds(30)))) {
            assertThat(model.kvCache().orElseThrow().capacity()).isEqualTo(7);
            Answer cold = model.generate("", prompt, 2, 1, 7, _ -> {});
            Answer warm = model.generate("", prompt, 2, 1, 7, _ -> {
                Answer meanwhile = model.generate("", Arrays.copyOf(prompt, 17), 1, 1, 7, _ -> {});
                assertThat(meanwhile.cachedPromptTokens()).isGreaterThanOrEqualTo(16);
            });

            assertThat(warm.cachedPromptTokens()).isEqualTo(200);
            assertThat(warm.tokens()).isEqualTo(cold.tokens());
            assertThat(model.stats().promptTokens()).isEqualTo(2 * 200 + 2 * 17);
            assertThat(model.stats().cachedTokens()).isEqualTo(200 + 16 + 17);
        }
    }

    @Test
    void theModelsStepsComeFirst() {
        Path folder = tiny();
        try (var memory = Fixtures.memory(Fixtures.minimumBudget(folder));
                var model = JlamaModel.load(memory, folder, _ -> {})) {
            assertThat(model.kvCache()).isEmpty();
            assertThat(model.generate(tokens(1, 2), 2, 0, 0, _ -> {})).hasSize(2);
        }
        try (var memory = Fixtures.memory()) {
            var tenant = memory.tenant("small").quota(Tier.DRAM, "0", "8MiB");
            assertThatThrownBy(() -> JlamaModel.load(tenant, folder, cache -> cache.memory("8MiB")))
                    .hasMessageContaining("no room for the model");
            assertThat(memory.stats().used(Tier.DRAM)).isZero();
            JlamaModel.load(tenant, folder, _ -> {}).close();
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anAnswerThatIsCutOffStaysCached(boolean byInterrupt) {
        int[] prompt = tokens(1, 20);
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(memory, tiny(), _ -> {})) {
            List<Integer> answer = new ArrayList<>();
            assertThatThrownBy(() -> model.generate(prompt, 100, 0, 0, token -> {
                        answer.add(token);
                        if (answer.size() == 30 && byInterrupt) {
                            Thread.currentThread().interrupt();
                        } else if (answer.size() == 30) {
                            throw new IllegalStateException("the client left");
                        }
                    }))
                    .hasMessageContaining(byInterrupt ? "interrupted" : "the client left");
            assertThat(Thread.interrupted()).isEqualTo(byInterrupt);
            assertThat(answer).hasSize(30);
            assertThat(model.kvCache().orElseThrow().stats().pinned()).isZero();

            int[] next = join(prompt, answer.stream().mapToInt(token -> token).toArray());
            assertThat(model.generate("", next, 1, 0, 0, _ -> {}).cachedPromptTokens())
                    .isEqualTo(48);
        }
    }

    @Test
    void aRequestSurvivesItsCache() {
        int[] prompt = tokens(1, 20);
        try (var memory = Fixtures.memory();
                var model = JlamaModel.load(memory, tiny(), _ -> {})) {
            KvCache cache = model.kvCache().orElseThrow();
            int[] first = model.generate(prompt, 20, 1, 7, _ -> {});

            Answer orphaned = model.generate("", prompt, 20, 1, 7, _ -> cache.close());

            assertThat(orphaned.cachedPromptTokens())
                    .as("the prompt was computed after all")
                    .isZero();
            assertThat(orphaned.tokens()).isEqualTo(first).isEqualTo(model.generate(prompt, 20, 1, 7, _ -> {}));
        }
    }

    private Path tiny() {
        return tiny(new GeneratedModel().layers(1).widths(128, 128).heads(2, 1));
    }

    private Path tiny(GeneratedModel shape) {
        return shape.f32(true).vocabulary(1024).write(temp.resolve("model"));
    }
}

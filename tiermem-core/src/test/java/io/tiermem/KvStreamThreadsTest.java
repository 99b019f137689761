package io.tiermem;

import static io.tiermem.KvEngine.TOKENS;
import static io.tiermem.KvEngine.prompt;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Streaming reads and writes on real threads, a real folder and a real pool. */
@EnabledOnOs(OS.LINUX)
class KvStreamThreadsTest {
    static final int BLOCKS = 12;

    @TempDir
    Path folder;

    final TieredMemory memory = TierMem.builder().dram("8MiB").build();

    @AfterEach
    void close() {
        memory.close();
    }

    /** The deadline is long, so that a busy host is not taken for a stalled drive. */
    KvCache.Builder cache(int capacity) {
        return memory.kvCache(TOKENS, (2 << 20) / capacity).memory("2MiB").deadline(Duration.ofSeconds(30));
    }

    KvEngine pooled() {
        return new KvEngine(memory, cache(4).pool("file:" + folder.resolve("pool") + "?size=32MiB"));
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 8})
    void manyThreadsCopyBetweenIdentitiesAtOnce(int capacity) {
        try (KvEngine source = new KvEngine(memory, cache(capacity).folder(folder, "128MiB"))) {
            source.write(0, 0, BLOCKS);
            IntStream.range(0, 6)
                    .mapToObj(user -> CompletableFuture.runAsync(
                            () -> copy(source, source.as("user" + user)), Thread.ofPlatform()::start))
                    .toList()
                    .forEach(CompletableFuture::join);
            source.cache().flush();
            assertThat(source.cache().stats().inFolder()).isEqualTo(7 * BLOCKS);
            assertThat(source.cache().stats().pinned()).isZero();
        }
    }

    static void copy(KvEngine source, KvEngine target) {
        KvCache cache = source.cache();
        int[] tokens = prompt(0, BLOCKS);
        cache.write(target.identity(), tokens, 0, (index, to) -> {
            int end = cache.read(source.identity(), prompt(0, index + 1), index, (_, from) -> to.copyFrom(from));
            assertThat(end).isEqualTo(index + 1);
        });
        int end = cache.read(
                target.identity(),
                tokens,
                0,
                (index, block) ->
                        assertThat(block.mismatch(source.bytes(tokens, index))).isEqualTo(-1));
        assertThat(end).isEqualTo(BLOCKS);
    }

    @Test
    void aLongConversationCrossesThePoolFromAnyFirstBlock() {
        try (KvEngine writer = pooled();
                KvEngine reader = pooled()) {
            writer.write(1, 100, 130);
            assertThat(reader.read(1, 0, 140)).isZero();
            assertThat(reader.read(1, 100, 140)).isEqualTo(130);
            assertThat(reader.read(1, 100, 140)).isEqualTo(130);
        }
    }

    @Test
    void aReadGoesOnInThePoolAfterBlocksThatOnlyTheFolderHas() {
        try (KvEngine writer = pooled();
                KvEngine local = new KvEngine(memory, cache(4).folder(folder.resolve("kv"), "32MiB"))) {
            writer.write(1, 0, 5);
            local.write(1, 5, 10);
            writer.write(1, 10, 15);
        }
        var both =
                cache(4).folder(folder.resolve("kv"), "32MiB").pool("file:" + folder.resolve("pool") + "?size=32MiB");
        try (KvEngine reader = new KvEngine(memory, both)) {
            assertThat(reader.read(1, 0, 20)).isEqualTo(15);
        }
    }
}

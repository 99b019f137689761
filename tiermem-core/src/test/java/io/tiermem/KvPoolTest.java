package io.tiermem;

import static io.tiermem.KvEngine.TOKENS;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvSequence;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Caches with room for 512 blocks, on a shared pool that has less. */
@EnabledOnOs(OS.LINUX)
class KvPoolTest {
    static final int BLOCK = 4096;

    @TempDir
    Path folder;

    TieredMemory memory;

    @BeforeEach
    void open() {
        memory = TierMem.builder().dram("8MiB").checkedLeases(false).build();
    }

    @AfterEach
    void close() {
        memory.close();
    }

    /** The pool holds a few blocks less than this, as its directory takes room. */
    KvCache.Builder builder(int blocks) {
        return memory.kvCache(TOKENS, BLOCK)
                .memory("2MiB")
                .deadline(Duration.ofSeconds(30))
                .pool("file:" + folder.resolve("pool") + "?size=" + blocks * BLOCK + "B");
    }

    KvEngine engine(int blocks) {
        return new KvEngine(memory, builder(blocks));
    }

    @ParameterizedTest
    @ValueSource(ints = {20, 200})
    void aPromptThatIsLongerThanThePoolHitsItsStart(int blocks) {
        try (KvEngine writer = engine(blocks)) {
            writer.serve(1, 2 * blocks);
        }
        for (int reader = 0; reader < 2; reader++) {
            try (KvEngine engine = engine(blocks)) {
                assertThat(engine.serve(1, 2 * blocks)).isGreaterThan(blocks * 3 / 4);
            }
        }
    }

    @Test
    void aPrefixThatIsStillUsedReturnsToThePool() {
        try (KvEngine writer = engine(20);
                KvEngine reader = engine(20)) {
            writer.serve(0, 4);
            writer.cache().flush();
            writer.serve(0, 4);
            writer.cache().flush();
            assertThat(writer.cache().stats().poolWrites()).isEqualTo(4);
            for (int topic = 1; topic < 6; topic++) {
                writer.serve(topic, 4);
            }
            writer.cache().flush();
            assertThat(reader.cached(0, 4)).isZero();
            assertThat(writer.serve(0, 4)).isEqualTo(4);
            writer.cache().flush();
            assertThat(reader.cached(0, 4)).isEqualTo(4);
        }
    }

    @Test
    void aFlushStoresACommittedBlockThatHadComeFromThePool() {
        int[] prompt = KvEngine.prompt(1, 4);
        try (KvEngine other = engine(20);
                KvEngine engine = new KvEngine(memory, builder(20).folder(folder.resolve("kv"), "1MiB"));
                KvSequence computed = engine.open(prompt)) {
            other.serve(1, 4);
            other.cache().flush();
            try (KvSequence loaded = engine.open(prompt)) {
                assertThat(loaded.length()).isEqualTo(prompt.length);
                engine.prefill(computed, prompt);
                computed.commit();
                engine.cache().flush();
                assertThat(engine.cache().stats().inFolder()).isEqualTo(4);
            }
        }
    }
}

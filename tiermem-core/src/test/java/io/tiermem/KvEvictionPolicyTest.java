package io.tiermem;

import static io.tiermem.KvEngine.TOKENS;
import static io.tiermem.KvEngine.prompt;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvSequence;
import io.tiermem.api.TieredMemory;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.EvictionPolicy;
import io.tiermem.sim.EmulatedMachine;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A user's eviction policy, in a cache with memory for 32 blocks. Each prompt is one block. */
class KvEvictionPolicyTest {
    static final int BLOCK = 64 << 10;

    final TieredMemory memory =
            TierMem.builder().backend(EmulatedMachine.create()).dram("8MiB").build();

    /** The default policy would do the opposite. */
    static final class NewestFirst implements EvictionPolicy {
        final SequencedSet<BlockKey> released = new LinkedHashSet<>();

        @Override
        public void released(BlockKey key) {
            released.add(key);
        }

        @Override
        public void removed(BlockKey key) {
            released.remove(key);
        }

        @Override
        public BlockKey victim() {
            return released.getLast();
        }
    }

    enum Mistake {
        THROWS,
        NAMES_A_HELD_BLOCK,
        NAMES_AN_UNKNOWN_BLOCK,
        NAMES_NULL
    }

    static final class Mistaken implements EvictionPolicy {
        final Mistake mistake;
        BlockKey first;

        Mistaken(Mistake mistake) {
            this.mistake = mistake;
        }

        void mayThrow() {
            if (mistake == Mistake.THROWS) {
                throw new IllegalStateException("a planted mistake");
            }
        }

        @Override
        public void released(BlockKey key) {
            first = first == null ? key : first;
            mayThrow();
        }

        @Override
        public void removed(BlockKey key) {
            mayThrow();
        }

        @Override
        public void used(List<BlockKey> blocks) {
            mayThrow();
        }

        @Override
        public BlockKey victim() {
            mayThrow();
            return switch (mistake) {
                case NAMES_A_HELD_BLOCK -> first;
                case NAMES_AN_UNKNOWN_BLOCK -> new BlockKey(1, 2, 3, 4, 5);
                default -> null;
            };
        }
    }

    @AfterEach
    void close() {
        memory.close();
    }

    KvCache.Builder inMemory() {
        return memory.kvCache(TOKENS, BLOCK).memory("2MiB");
    }

    KvCache.Builder withFolder(int blocks) {
        return inMemory().folder(Path.of("kv"), blocks * (BLOCK + 64) + "B");
    }

    static void serve(KvEngine engine, int from, int to) {
        for (int topic = from; topic < to; topic++) {
            engine.serve(topic, 1);
            engine.cache().flush();
        }
    }

    static int hits(KvEngine engine, int from, int to) {
        return IntStream.range(from, to).map(topic -> engine.cached(topic, 1)).sum();
    }

    @Test
    void itDecidesTheVictimsInMemory() {
        try (var engine = new KvEngine(memory, inMemory().eviction(NewestFirst::new))) {
            serve(engine, 0, 100);
            assertThat(hits(engine, 0, 31)).isEqualTo(31);
            assertThat(hits(engine, 31, 99)).isZero();
        }
    }

    @Test
    void itDecidesTheVictimsInTheFolder() {
        try (var engine = new KvEngine(memory, withFolder(8).eviction(NewestFirst::new))) {
            serve(engine, 0, 20);
        }
        try (var engine = new KvEngine(memory, withFolder(8))) {
            assertThat(hits(engine, 0, 7)).isEqualTo(7);
            assertThat(hits(engine, 7, 19)).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource
    void aMistakeInMemoryEvictsTheBlockThatWasIdleLongest(Mistake mistake) {
        try (var engine = new KvEngine(memory, inMemory().eviction(() -> new Mistaken(mistake)))) {
            serve(engine, 0, 1);
            try (KvSequence held = engine.open(prompt(0, 1))) {
                serve(engine, 1, 100);
                assertThat(held.length()).isEqualTo(TOKENS);
                engine.check(held, prompt(0, 1));
            }
            assertThat(hits(engine, 0, 1) + hits(engine, 69, 100)).isEqualTo(32);
            assertThat(engine.serve(100, 32))
                    .as("a prompt that needs every frame")
                    .isZero();
        }
    }

    @ParameterizedTest
    @EnumSource
    void aMistakeInTheFolderLosesNoLaterBlock(Mistake mistake) {
        try (var engine = new KvEngine(memory, withFolder(8).eviction(() -> new Mistaken(mistake)))) {
            serve(engine, 0, 50);
            assertThat(engine.cache().stats().errors()).isZero();
        }
        try (var engine = new KvEngine(memory, withFolder(8))) {
            assertThat(hits(engine, 42, 50)).isEqualTo(8);
        }
    }
}

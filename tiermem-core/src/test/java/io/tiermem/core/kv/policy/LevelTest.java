package io.tiermem.core.kv.policy;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.function.ToLongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The contract of a level, under the default policy and under LRU. */
class LevelTest {
    private static Level<Long, String> level(boolean lru, long capacity, ToLongFunction<Long> id) {
        return lru ? Level.create(new Lru<Long>(), id) : Level.create(capacity, id);
    }

    private static List<Long> drain(Level<Long, String> level) {
        List<Long> victims = new ArrayList<>();
        for (Long key = level.victim(); key != null; key = level.victim()) {
            assertThat(level.remove(key)).isNotNull();
            victims.add(key);
        }
        return victims;
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void afterARestartTheOldestGoesFirst(boolean lru) {
        var level = level(lru, Long.MAX_VALUE, Long::longValue);
        for (long key : new long[] {5, 3, 9}) {
            level.add(key, "block " + key);
            level.release(key);
        }
        assertThat(level.keys()).containsExactly(5L, 3L, 9L);
        assertThat(level.get(3L)).isEqualTo("block 3");
        assertThat(drain(level)).containsExactly(5L, 3L, 9L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRequestPlacesItsBlocksWheneverTheyAreReleased(boolean lru) {
        var level = level(lru, 10, Long::longValue);
        List.of(1L, 2L, 3L, 4L).forEach(key -> level.add(key, "block"));
        level.release(1L);
        level.request(List.of(1L, 2L, 3L, 99L));
        level.release(4L);
        level.release(2L);
        level.release(3L);
        assertThat(drain(level)).containsExactly(3L, 2L, 1L, 4L);
    }

    /** The folder releases a block once it is written, root first, and often before its request has ended. */
    @Test
    void theBlocksOfARunningRequestOutlastOlderOnes() {
        var level = level(false, 100, Long::longValue);
        for (long round = 0; round < 3000; round++) {
            for (long key : new long[] {round % 5, 100 + round}) {
                if (level.get(key) == null) {
                    level.add(key, "block");
                }
                level.request(List.of(key));
                level.release(key);
            }
            level.remove(100 + round);
        }
        level.add(-1L, "root");
        level.release(-1L);
        assertThat(drain(level)).hasSize(6).endsWith(-1L);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void noParentLeavesBeforeItsChild(boolean lru) {
        var random = new Random(1);
        var level = level(lru, 200, Long::longValue);
        for (int request = 0; request < 5000; request++) {
            // The parent of key k is k / 64.
            List<Long> chain = new ArrayList<>(List.of(1L + random.nextInt(63)));
            for (int depth = random.nextInt(8); depth > 0; depth--) {
                chain.add(chain.getLast() * 64 + (random.nextInt(5) == 0 ? random.nextInt(64) : 0));
            }
            chain.stream().filter(key -> level.get(key) == null).forEach(key -> level.add(key, "block"));
            level.request(chain);
            chain.forEach(level::release);
            while (level.size() > 200) {
                level.remove(Objects.requireNonNull(level.victim()));
            }
            assertThat(level.keys().stream().filter(key -> key >= 64 && level.get(key / 64) == null))
                    .isEmpty();
        }
    }

    /** Ids collide, and chains repeat keys and contradict each other. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anyOrderOfCallsKeepsTheBooks(boolean lru) {
        var random = new Random(2);
        var level = level(lru, 8, key -> key % 13);
        Set<Long> present = new LinkedHashSet<>();
        Set<Long> released = new HashSet<>();
        for (int step = 0; step < 50_000; step++) {
            long key = random.nextInt(20);
            switch (random.nextInt(6)) {
                case 0, 1 -> {
                    if (present.add(key)) {
                        level.add(key, "block");
                    }
                }
                case 2 -> {
                    level.hold(key);
                    released.remove(key);
                }
                case 3 -> {
                    level.release(key);
                    released.add(key);
                }
                case 4 -> assertThat(level.remove(key) != null).isEqualTo(present.remove(key));
                default ->
                    level.request(random.longs(random.nextInt(6), 0, 20).boxed().toList());
            }
            released.retainAll(present);
            Long victim = level.victim();
            assertThat(victim == null ? released.isEmpty() : released.contains(victim))
                    .isTrue();
        }
        assertThat(level.keys()).containsExactlyElementsOf(present);
        assertThat(drain(level)).containsExactlyInAnyOrderElementsOf(released);
    }
}

package io.tiermem.planner.trace;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.TierMem;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.KvStats;
import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.planner.trace.Workloads.Kind;
import io.tiermem.sim.EmulatedMachine;
import io.tiermem.trace.Request;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;

/** What a replay gives is what the cache gets, in memory and in its folder. */
class WholeCacheTest {
    private static final List<Request> TRACE = Workloads.generate(Kind.HOT_AND_SCAN, 12_000, 1);

    private static KvStats serve(UnaryOperator<KvCache.Builder> settings) {
        var machine = EmulatedMachine.create();
        try (var memory = TierMem.builder()
                        .backend(machine)
                        .dram("16MiB")
                        .checkedLeases(false)
                        .build();
                KvCache cache = settings.apply(memory.kvCache(1, 16 << 10)).build()) {
            for (Request request : TRACE) {
                int[] tokens = request.ids().stream().mapToInt(Long::intValue).toArray();
                try (KvSequence sequence = cache.open(KvIdentity.of("weights", "layout"), tokens, tokens.length)) {
                    sequence.append(Arrays.copyOfRange(tokens, sequence.length(), tokens.length));
                    memory.lease(sequence.blocks()).close();
                    sequence.commit();
                    machine.advance(Duration.ofMillis(50)); // The folder has the blocks before the request ends.
                }
            }
            return cache.stats();
        }
    }

    @Test
    void memoryHitsExactlyAsTheReplayDoes() {
        KvStats stats = serve(cache -> cache.memory("6MiB"));
        assertThat(stats.hits())
                .isEqualTo(Replay.run(TRACE, stats.inMemory(), Eviction.DEFAULT).hitBlocks())
                .isGreaterThan(Replay.run(TRACE, stats.inMemory(), Eviction.LRU).hitBlocks());
    }

    @Test
    void theFolderGetsMostOfTheGainOverLru() {
        KvStats stats = serve(cache -> cache.memory("2MiB").folder(Path.of("kv"), "8MiB"));
        long lru = Replay.run(TRACE, stats.inFolder(), Eviction.LRU).hitBlocks();
        long gain = Replay.run(TRACE, stats.inFolder(), Eviction.DEFAULT).hitBlocks() - lru;
        assertThat(stats.hits() - lru).isPositive().isGreaterThan(gain * 3 / 4);
    }
}

package io.tiermem;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.extension.Pool;
import io.tiermem.sim.EmulatedMachine;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Keys are stored, so a change to them would lose every folder and pool. These come from commit 0c7ff09. */
class KvKeysTest {
    /** An empty pool that notes the keys that it is offered. */
    record Recorder(List<String> keys) implements Pool {
        @Override
        public CompletableFuture<Integer> lookup(List<BlockKey> chain) {
            return completedFuture(0);
        }

        @Override
        public CompletableFuture<Boolean> read(BlockKey key, MemorySegment into) {
            return completedFuture(false);
        }

        @Override
        public CompletableFuture<Boolean> write(BlockKey key, MemorySegment from, Duration lifetime) {
            keys.add(HexFormat.of().formatHex(key.bytes()));
            return completedFuture(true);
        }

        @Override
        public CompletableFuture<Void> delete(long tenant) {
            return completedFuture(null);
        }

        @Override
        public void close() {}
    }

    static List<String> keys(KvIdentity identity, int... tokens) {
        var pool = new Recorder(new ArrayList<>());
        try (var memory = TierMem.builder()
                        .backend(EmulatedMachine.create())
                        .dram("8MiB")
                        .build();
                KvCache cache =
                        memory.kvCache(KvEngine.TOKENS, 100).pool(() -> pool).build();
                var sequence = cache.open(identity, tokens, tokens.length)) {
            new KvEngine(memory, cache, identity).prefill(sequence, tokens);
            sequence.commit();
            cache.flush();
        }
        return pool.keys.stream().distinct().toList();
    }

    @Test
    void aChainKeepsItsKeys() {
        assertThat(keys(KvIdentity.of("weights", "layout"), 0, 1, 2, 3, 70_000, -1, Integer.MAX_VALUE, 7))
                .containsExactlyInAnyOrder(
                        "df3f619804a92fdb029688a5efaca14b4766d3fa486cc97aba8342dc9359cde54710c69b53632013",
                        "df3f619804a92fdbf17f702976323ebbaec5133ea7d7dcf14634e436d88904e26ece9d6d649ef39b");
    }

    @Test
    void anAdapterAndATenantKeepTheirPartInAKey() {
        var identity = KvIdentity.of("weights", "layout").withAdapter("lora").withTenant("tenant \u00e9\ud800");
        assertThat(keys(identity, 0, 1, 2, 3))
                .containsExactly("db3ff37c4cc78cd801fae738cb509b087ed860f4643e737b478b41cb98598c076346721edfdd5868");
    }
}

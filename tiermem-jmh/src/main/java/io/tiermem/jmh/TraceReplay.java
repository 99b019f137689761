package io.tiermem.jmh;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.KvStats;
import io.tiermem.api.Lease;
import io.tiermem.api.Sizes;
import io.tiermem.trace.TraceFile;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.openjdk.jmh.annotations.Param;

/**
 * A server's prompts: each step takes the next request of a trace through a {@link KvCache}, without regard to its
 * timestamp. At its end the trace starts again as other prompts, so that a lap does not hit what the last one left.
 */
public class TraceReplay extends Tiers {
    /** The engine's work on one request. */
    @FunctionalInterface
    public interface Prefill {
        /**
         * Runs under a lease with a range for each block. The first {@code cached} are hits; the rest are to write. An
         * engine that uses their segments on this thread only should first {@linkplain Lease#confine confine} it.
         */
        void run(Lease lease, int cached, int blocks);
    }

    /** A token is half of a block's id. */
    private static final int BLOCK_TOKENS = 2;

    /** The path of a trace in Mooncake's format, plain or gzipped. It has no default. */
    @Param("")
    public String trace = "";

    /** The size of the keys and values that one of the trace's ids stands for. */
    @Param("256KiB")
    public String blockSize = "256KiB";

    /** The cache's share of the DRAM and CXL budgets. The longest request must fit in it, once for each thread. */
    @Param("128MiB")
    public String kvMemory = "128MiB";

    /** The quota of the cache's folder, or 0 for no folder. */
    @Param("0")
    public String kvQuota = "0";

    private final AtomicLong served = new AtomicLong();
    private List<int[]> prompts = List.of();
    private @Nullable KvCache cache;

    /** Makes the state. */
    public TraceReplay() {}

    @Override
    protected void prepare() {
        require(!trace.isBlank(), "There is no trace to replay; give -p trace=FILE");
        prompts = TraceFile.read(Path.of(trace)).stream()
                .map(request -> tokens(request.ids()))
                .filter(tokens -> tokens.length > 0)
                .toList();
        require(!prompts.isEmpty(), "The trace " + trace + " names no block; give one with ids in hash_ids");
        KvCache.Builder builder =
                memory().kvCache(BLOCK_TOKENS, Sizes.parse(blockSize)).memory(kvMemory);
        if (Sizes.parse(kvQuota) > 0) {
            builder.folder(path().resolve("kv"), kvQuota);
        }
        cache = builder.build();
    }

    private static int[] tokens(List<Long> ids) {
        return ids.stream()
                .flatMapToInt(id -> IntStream.of((int) (id >>> Integer.SIZE), id.intValue()))
                .toArray();
    }

    /** Serves one request: opens its prompt, runs the engine, and commits. */
    public final void step(Prefill engine) {
        KvCache open = ready(cache);
        long number = served.getAndIncrement();
        int[] tokens = prompts.get((int) (number % prompts.size()));
        var identity = KvIdentity.of("lap " + number / prompts.size(), "trace");
        try (KvSequence sequence = open.open(identity, tokens, tokens.length)) {
            int cached = sequence.length();
            sequence.append(Arrays.copyOfRange(tokens, cached, tokens.length));
            try (Lease lease = side().lease(sequence.blocks())) {
                engine.run(lease, cached / BLOCK_TOKENS, tokens.length / BLOCK_TOKENS);
            }
            sequence.commit();
        }
    }

    @Override
    final KvStats kvStats() {
        return ready(cache).stats();
    }
}

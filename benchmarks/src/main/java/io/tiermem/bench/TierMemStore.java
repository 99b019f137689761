package io.tiermem.bench;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.TieredMemory;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

/** The KV cache, used as a server does: a request is a sequence, and the next ones in the queue are prefetched. */
final class TierMemStore extends BlockStore {
    private static final KvIdentity IDENTITY = KvIdentity.of("benchmark", "noise");
    private static final int BLOCK_TOKENS = 16;
    private static final int QUEUED = 3;

    private final TieredMemory memory;
    private final KvCache cache;

    TierMemStore(TieredMemory memory, Blocks blocks, Path folder) {
        super(blocks, folder);
        this.memory = memory;
        cache = memory.kvCache(BLOCK_TOKENS, blocks.bytes)
                .memory(Long.toString(blocks.memory))
                .folder(folder, Long.toString(blocks.totalBytes() + blocks.totalBytes() / 32))
                .deadline(Duration.ofSeconds(20)) // On a slow drive, wait and do not miss.
                .build();
    }

    private int[] tokens(int request) {
        int[] tokens = new int[blocks.perRequest * BLOCK_TOKENS];
        Arrays.fill(tokens, request);
        return tokens;
    }

    @Override
    Client writer() {
        return request -> {
            int[] tokens = tokens(request);
            try (KvSequence sequence = cache.open(IDENTITY, tokens, tokens.length)) {
                sequence.append(tokens);
                try (Lease lease = memory.lease(sequence.blocks()).confine()) {
                    for (int index = 0; index < blocks.perRequest; index++) {
                        blocks.stamp(blocks.fill(lease.segment(index)), request, index);
                    }
                }
                sequence.commit();
            }
        };
    }

    @Override
    void flush() {
        cache.flush();
        requireAll();
    }

    void requireAll() {
        long lacking = blocks.count() - cache.stats().inFolder();
        if (lacking != 0) {
            throw new IllegalStateException("the cache's folder lacks " + lacking + " blocks");
        }
    }

    @Override
    Client reader() {
        return request -> {
            for (int next = request == 0 ? 0 : request + QUEUED;
                    next <= request + QUEUED && next < blocks.requests;
                    next++) {
                cache.prefetch(IDENTITY, tokens(next));
            }
            int[] tokens = tokens(request);
            try (KvSequence sequence = cache.open(IDENTITY, tokens, tokens.length)) {
                if (sequence.length() != tokens.length) {
                    throw new IllegalStateException("the cache missed request " + request);
                }
                try (Lease lease = memory.lease(sequence.blocks()).confine()) {
                    for (int index = 0; index < blocks.perRequest; index++) {
                        blocks.check(lease.segment(index), request, index);
                    }
                }
            }
        };
    }

    /** Returns the file that has the blocks. Once the cache is closed, it has nothing else. */
    static List<Path> dataFiles(Path folder) throws IOException {
        return Bench.files(folder).stream()
                .filter(file -> file.toString().endsWith(".data"))
                .toList();
    }

    @Override
    public void close() {
        cache.close();
    }
}

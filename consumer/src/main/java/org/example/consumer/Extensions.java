package org.example.consumer;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.TieredMemory;
import java.nio.file.Path;

/** Gives a KV cache the example pool and the example policy. A prompt is one token, and a token is one block. */
record Extensions(TieredMemory memory) {
    private static final KvIdentity MODEL = KvIdentity.of("consumer", "the token");

    void sharesBlocksThrough(Path directory) {
        try (KvCache first = cache().pool(() -> new DirectoryPool(directory)).build();
                KvCache second = cache().pool(() -> new DirectoryPool(directory)).build()) {
            serve(first, 7);
            first.flush();
            Main.require(serve(second, 7), "one cache's block to reach another through the directory");
        }
    }

    void keepsAReusedPromptThroughAFlood() {
        try (KvCache cache = cache().eviction(ReusedLast::new).build()) {
            serve(cache, 0);
            serve(cache, 0);
            for (int token = 1; token <= 10 * cache.capacity(); token++) {
                serve(cache, token);
            }
            Main.require(serve(cache, 0), "the policy to keep a prompt that was used twice");
        }
    }

    private KvCache.Builder cache() {
        return memory.kvCache(1, 64 << 10).memory("2MiB");
    }

    /** Serves a prompt, and says whether it was cached. */
    private boolean serve(KvCache cache, int token) {
        int[] prompt = {token};
        try (KvSequence sequence = cache.open(MODEL, prompt, 1)) {
            boolean hit = sequence.length() == 1;
            if (!hit) {
                sequence.append(prompt);
            }
            try (Lease lease = memory.lease(sequence.block(0))) {
                if (!hit) {
                    lease.segment().set(JAVA_INT, 0, token);
                }
                Main.require(lease.segment().get(JAVA_INT, 0) == token, "a cached block to keep its bytes");
            }
            sequence.commit();
            return hit;
        }
    }
}

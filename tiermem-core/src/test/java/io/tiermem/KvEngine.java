package io.tiermem;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.TieredMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Stands in for an engine: a block's bytes follow from the tenant and the tokens up to its end. */
record KvEngine(TieredMemory memory, KvCache cache, KvIdentity identity) implements AutoCloseable {
    static final KvIdentity MODEL = KvIdentity.of("weights", "layout");
    static final int TOKENS = 4;

    KvEngine(TieredMemory memory, KvCache.Builder cache) {
        this(memory, cache.build(), MODEL);
    }

    KvEngine as(String tenant) {
        return new KvEngine(memory, cache, identity.withTenant(tenant));
    }

    /** Prompts on one topic are prefixes of each other. */
    static int[] prompt(int topic, int blocks) {
        return IntStream.range(0, blocks * TOKENS).map(i -> topic * 1000 + i).toArray();
    }

    MemorySegment bytes(int[] tokens, int block) {
        byte[] bytes = new byte[(int) cache.blockBytes()];
        long prefix = Arrays.hashCode(Arrays.copyOf(tokens, (block + 1) * TOKENS));
        new SplittableRandom(prefix << 32 ^ identity.tenant().hashCode()).nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    /** Opens a sequence, and checks what was cached. */
    KvSequence open(int[] tokens) {
        KvSequence sequence = cache.open(identity, tokens, tokens.length);
        check(sequence, tokens);
        return sequence;
    }

    void check(KvSequence sequence, int[] tokens) {
        for (int block = 0; block < sequence.length() / TOKENS; block++) {
            try (Lease lease = memory.lease(sequence.block(block))) {
                if (lease.segment().mismatch(bytes(tokens, block)) >= 0) {
                    throw new AssertionError("Wrong bytes in block " + block);
                }
            }
        }
    }

    /** Appends and writes the tokens that a sequence lacks. */
    void prefill(KvSequence sequence, int[] tokens) {
        int known = sequence.length();
        sequence.append(Arrays.copyOfRange(tokens, known, tokens.length));
        for (int block = known / TOKENS; block * TOKENS < tokens.length; block++) {
            try (Lease lease = memory.lease(sequence.block(block))) {
                lease.segment().copyFrom(bytes(tokens, block));
            }
        }
    }

    /** Serves a request, and returns how many of its blocks were cached. */
    int serve(int topic, int blocks) {
        int[] tokens = prompt(topic, blocks);
        try (KvSequence sequence = open(tokens)) {
            int cached = sequence.length() / TOKENS;
            prefill(sequence, tokens);
            sequence.commit();
            return cached;
        }
    }

    /** Returns how many blocks of a prompt are cached, and adds none. */
    int cached(int topic, int blocks) {
        try (KvSequence sequence = open(prompt(topic, blocks))) {
            return sequence.length() / TOKENS;
        }
    }

    /** Streams a prompt into the cache from one block on, and returns the blocks that it was asked for. */
    List<Integer> write(int topic, int first, int blocks) {
        int[] tokens = prompt(topic, blocks);
        List<Integer> filled = new ArrayList<>();
        cache.write(identity, tokens, first, (index, block) -> {
            filled.add(index);
            block.copyFrom(bytes(tokens, index));
        });
        return filled;
    }

    /** Streams a prompt out of the cache from one block on, checks it, and returns where it ended. */
    int read(int topic, int first, int blocks) {
        int[] tokens = prompt(topic, blocks);
        int[] next = {first};
        int end = cache.read(identity, tokens, first, (index, block) -> {
            if (index != next[0]++ || block.mismatch(bytes(tokens, index)) >= 0) {
                throw new AssertionError("Wrong bytes or order in block " + index);
            }
        });
        if (end != next[0]) {
            throw new AssertionError("The read returned " + end + " and showed blocks up to " + next[0]);
        }
        return end;
    }

    @Override
    public void close() {
        cache.close();
    }
}

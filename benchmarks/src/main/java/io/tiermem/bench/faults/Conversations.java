package io.tiermem.bench.faults;

import static io.tiermem.bench.faults.Model.require;
import static io.tiermem.bench.faults.World.PAGE;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Tenant;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Random work on a KV cache with a folder and a pool. A token's bytes follow from its user, the tokens up to it and how
 * often the user has been deleted, so a wrong, foreign or deleted block shows.
 */
final class Conversations {
    /** The most that the folder may take. */
    static final long QUOTA = 16L * (2 * PAGE + 64);

    private static final int BLOCK_TOKENS = 2;
    private static final int MOST_TOKENS = 6;

    /** An open sequence, and the tokens whose bytes it must have. */
    private static final class Talk {
        final KvSequence sequence;
        final int user;
        final int era;
        int[] tokens;
        int committed;

        Talk(KvSequence sequence, int user, int era, int[] tokens) {
            this.sequence = sequence;
            this.user = user;
            this.era = era;
            this.tokens = Arrays.copyOf(tokens, sequence.length());
        }
    }

    /** A lease on a committed block, which outlives whatever happens to its sequence. */
    private record Held(Lease lease, MemorySegment expected) {}

    long hits;

    private final World world;
    private final SplittableRandom random;
    private final Consumer<Object> trace;
    private final Tenant owner;
    private final FlakyPool pool;
    private final int tokenBytes;
    private final int[] eras = new int[2];
    private final List<Talk> talks = new ArrayList<>();
    private final List<Held> held = new ArrayList<>();
    private @Nullable KvCache cache;

    Conversations(World world, SplittableRandom random, Consumer<Object> trace) {
        this.world = world;
        this.random = random;
        this.trace = trace;
        owner = world.tenants.getFirst();
        pool = new FlakyPool(random);
        tokenBytes = 8 + random.nextInt(random.nextInt(4) == 0 ? PAGE - 8 : PAGE / 2 - 8);
    }

    private KvCache build(boolean folder, boolean pooled, long quota) {
        var builder = owner.kvCache(BLOCK_TOKENS, (long) BLOCK_TOKENS * tokenBytes)
                .memory(6 * PAGE + "B")
                .deadline(Duration.ofMillis(1));
        builder = folder ? builder.folder(Path.of("kv"), quota + "B") : builder;
        builder = pooled ? builder.pool(() -> pool) : builder;
        return (random.nextInt(6) == 0 && pool.troubled ? builder.expireAfter(Duration.ofMillis(9)) : builder).build();
    }

    private static KvIdentity identity(int user) {
        return KvIdentity.of("weights", "layout").withTenant("user" + user);
    }

    private int[] tokens(int count) {
        return random.ints(count, 0, 5).map(token -> token / 4).toArray();
    }

    void step() {
        pool.troubled = world.faulty;
        if (random.nextBoolean()) {
            var _ = pool.catchUp();
        }
        if (!held.isEmpty() && random.nextInt(3) == 0) {
            release();
        }
        if (cache == null) {
            trace.accept("build a cache");
            cache = build(true, true, QUOTA / (1 + random.nextInt(4)));
        }
        int kind = random.nextInt(100);
        int user = random.nextInt(8) / 6;
        if (kind >= 93) {
            trace.accept("close the cache");
            close();
        } else if (kind < 2) {
            trace.accept("delete user " + user);
            cache.delete(identity(user).tenant());
            eras[user] += world.corrupting ? 0 : 1; // An erasure that the drive loses cannot be noticed.
        } else if (kind < 4) {
            trace.accept("quota for user " + user);
            cache.quota(identity(user).tenant(), random.nextInt(20) * cache.blockBytes());
        } else if (kind < 7) {
            trace.accept("flush");
            cache.flush();
        } else if (kind < 14) {
            trace.accept("hint for user " + user);
            cache.prefetch(identity(user), tokens(MOST_TOKENS));
        } else if (kind >= 85) {
            stream(cache, user, tokens(random.nextInt(4 * MOST_TOKENS)), random.nextInt(3));
        } else if (talks.isEmpty() || (kind < 25 && talks.size() < 2)) {
            work(open(cache, user, tokens(random.nextInt(MOST_TOKENS + 1))), random.nextInt(50));
        } else {
            work(talks.get(random.nextInt(talks.size())), random.nextInt(100));
        }
    }

    /** Reads a conversation that may be longer than the memory and the folder, and then writes what it lacks. */
    private void stream(KvCache cache, int user, int[] tokens, int first) {
        trace.accept("stream " + Arrays.toString(tokens) + " from " + first + " for user " + user);
        IntFunction<MemorySegment> expected = block -> expected(user, eras[user], tokens, block);
        int end = cache.read(
                identity(user),
                tokens,
                first,
                (block, bytes) ->
                        require(bytes.mismatch(expected.apply(block)) < 0, "wrong bytes in a streamed block"));
        trace.accept("found up to " + end);
        hits += end - first;
        cache.write(identity(user), tokens, first, (block, bytes) -> bytes.copyFrom(expected.apply(block)));
    }

    private Talk open(KvCache cache, int user, int[] tokens) {
        int side = random.nextBoolean() ? side() : 0;
        trace.accept("open " + Arrays.toString(tokens) + " on " + side + " for user " + user);
        KvSequence sequence = side == 0
                ? cache.open(identity(user), tokens, MOST_TOKENS)
                : cache.open(identity(user), tokens, MOST_TOKENS, World.device(owner, side));
        var talk = new Talk(sequence, user, eras[user], tokens);
        talks.add(talk);
        talk.committed = talk.tokens.length / BLOCK_TOKENS;
        trace.accept("found " + talk.committed);
        require(talk.tokens.length % BLOCK_TOKENS == 0 && talk.tokens.length <= tokens.length, "an odd prefix");
        hits += talk.committed;
        verify(talk, side());
        return talk;
    }

    private void work(Talk talk, int kind) {
        if (kind < 50) {
            append(talk, tokens(random.nextInt(MOST_TOKENS - talk.tokens.length + 1)), side());
            if (kind < 40) {
                commit(talk);
            }
        } else if (kind < 58) {
            int length = random.nextInt(talk.tokens.length + 1);
            trace.accept("truncate to " + length);
            talk.sequence.truncate(length);
            talk.tokens = Arrays.copyOf(talk.tokens, length);
            talk.committed = Math.min(talk.committed, length / BLOCK_TOKENS);
        } else if (kind < 64) {
            trace.accept("fork");
            talks.add(new Talk(talk.sequence.fork(MOST_TOKENS), talk.user, talk.era, talk.tokens));
            verify(talks.getLast(), side());
        } else if (kind < 70 && talk.committed > 0) {
            trace.accept("hold a block");
            int block = random.nextInt(talk.committed);
            held.add(new Held(owner.lease(talk.sequence.block(block)), expected(talk, block)));
        } else {
            trace.accept("end a sequence");
            end(talk);
            return;
        }
        verify(talk, side());
    }

    private int side() {
        int side = random.nextInt(world.gpus + 1);
        return side == world.lostSide ? 0 : side;
    }

    private void commit(Talk talk) {
        trace.accept("commit");
        talk.sequence.commit();
        talk.committed = talk.tokens.length / BLOCK_TOKENS;
    }

    private void end(Talk talk) {
        talks.remove(talk);
        talk.sequence.close();
    }

    /** Writes only the new tokens' bytes, as an engine does. An engine that fails to write aborts the sequence. */
    private void append(Talk talk, int[] more, int side) {
        trace.accept("append " + Arrays.toString(more) + " on " + side);
        int from = talk.tokens.length;
        talk.tokens = Arrays.copyOf(talk.tokens, from + more.length);
        System.arraycopy(more, 0, talk.tokens, from, more.length);
        talk.sequence.append(more);
        talks.remove(talk);
        try {
            for (int token = from; token < talk.tokens.length; token++) {
                long offset = (long) (token % BLOCK_TOKENS) * tokenBytes;
                MemorySegment bytes = expected(talk, token / BLOCK_TOKENS).asSlice(offset, tokenBytes);
                try (Lease lease = World.side(owner, side).lease(talk.sequence.block(token / BLOCK_TOKENS))) {
                    world.touch(
                            side,
                            lease,
                            0,
                            offset + tokenBytes,
                            true,
                            block -> block.asSlice(offset).copyFrom(bytes));
                }
            }
            talks.add(talk);
        } finally {
            if (!talks.contains(talk)) {
                talk.sequence.close();
            }
        }
    }

    private MemorySegment expected(Talk talk, int block) {
        return expected(talk.user, talk.era, talk.tokens, block);
    }

    private MemorySegment expected(int user, int era, int[] tokens, int block) {
        int first = block * BLOCK_TOKENS;
        int count = Math.min(BLOCK_TOKENS, tokens.length - first);
        var all = MemorySegment.ofArray(new byte[count * tokenBytes]);
        for (int i = 0; i < count; i++) {
            byte[] bytes = new byte[tokenBytes];
            long prefix = Arrays.hashCode(Arrays.copyOf(tokens, first + i + 1));
            new SplittableRandom(prefix << 32 | era << 1 | user).nextBytes(bytes);
            all.asSlice((long) i * tokenBytes).copyFrom(MemorySegment.ofArray(bytes));
        }
        return all;
    }

    private void verify(Talk talk, int side) {
        require(talk.sequence.length() == talk.tokens.length, "a sequence has the wrong length");
        for (int block = 0; block * BLOCK_TOKENS < talk.tokens.length; block++) {
            MemorySegment expected = expected(talk, block);
            try (Lease lease = World.side(owner, side).lease(talk.sequence.block(block))) {
                world.touch(
                        side,
                        lease,
                        0,
                        expected.byteSize(),
                        false,
                        bytes -> require(bytes.mismatch(expected) < 0, "wrong bytes in a block on side " + side));
            }
        }
    }

    private void release() {
        Held one = held.removeFirst();
        require(one.lease.segment().mismatch(one.expected) < 0, "a block has changed under a lease");
        one.lease.close();
    }

    private void close() {
        talks.clear();
        if (cache != null) {
            cache.close();
            cache = null;
        }
    }

    /** Ends all work once the faults have stopped. Nothing may stay pinned. */
    void settle() {
        pool.troubled = false;
        pool.close();
        while (!held.isEmpty()) {
            release();
        }
        List.copyOf(talks).forEach(this::end);
        world.machine.advance(Duration.ofMinutes(1));
        require(cache == null || cache.stats().pinned() == 0, "blocks are pinned with no sequence open");
        close();
    }

    /** What one cache commits must reach the next, through the folder and through the pool. */
    void checkProgress() {
        for (boolean folder : new boolean[] {true, false}) {
            int[] tokens = {9, 9, 9, folder ? 1 : 0};
            try (KvCache first = build(folder, !folder, QUOTA)) {
                Talk talk = open(first, 0, new int[0]);
                append(talk, tokens, 0);
                commit(talk);
            }
            try (KvCache second = build(folder, !folder, QUOTA)) {
                require(
                        open(second, 0, tokens).tokens.length == tokens.length,
                        "no hit in the " + (folder ? "folder" : "pool") + " after the faults stopped");
            }
        }
    }
}

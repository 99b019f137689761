package io.tiermem.inference.internal;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvCache.BlockCopier;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.TierMemException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One model's use of a KV cache. It keeps public blocks once for all tenants and the others for their tenant, and works
 * before the weights are hashed. A failure of the cache is a miss; an exception of a copier passes through. Any thread
 * may use it.
 */
public final class BlockStore implements AutoCloseable {
    /** No tenant's identity has an adapter, so no tenant's name leads to the public keys. This is stored. */
    private static final String PUBLIC_ADAPTER = "public";

    /** The name under which the cache's quotas and deletion know the public blocks. This is stored. */
    private static final String PUBLIC_TENANT = "tiermem:public";

    private final KvCache cache;
    private final String layout;
    private final WeightsDigest digest;
    private final boolean mayHaveEarlierBlocks;
    private final Flusher flusher;
    private final ProvisionalBlocks provisional;
    private final RareWarning warning = new RareWarning("A request runs on without the KV cache");
    private final AtomicBoolean closed = new AtomicBoolean();

    /** Notes how far a caller's copier has come, and tells its failure from the cache's. */
    private static final class Watched implements BlockCopier {
        private final BlockCopier copier;
        int next;

        @Nullable
        RuntimeException failure;

        Watched(BlockCopier copier, int first) {
            this.copier = copier;
            next = first;
        }

        @Override
        public void copy(int index, MemorySegment block) {
            try {
                copier.copy(index, block);
                next = index + 1;
            } catch (RuntimeException e) {
                failure = e;
                throw e;
            }
        }
    }

    /** Takes over a cache and a digest, which close with it. */
    public BlockStore(KvCache cache, String layout, WeightsDigest digest) {
        this.cache = cache;
        this.layout = layout;
        this.digest = digest;
        mayHaveEarlierBlocks = cache.hasPool() || cache.stats().inFolder() > 0;
        flusher = new Flusher(cache);
        provisional = new ProvisionalBlocks(cache, digest, flusher);
    }

    /** Takes over a cache, and starts the digest only if another process could see the blocks. */
    public static BlockStore over(KvCache cache, String layout, Supplier<WeightsDigest> digest) {
        return new BlockStore(
                cache, layout, cache.hasFolder() || cache.hasPool() ? digest.get() : WeightsDigest.unneeded());
    }

    /**
     * Waits for the digest if other processes may have left blocks, which cannot be found without it. A server does not
     * call this; a caller that asks one question and waits does.
     */
    public void awaitEarlierBlocks() {
        if (mayHaveEarlierBlocks) {
            try {
                var _ = digest.await();
            } catch (TierMemException _) {
                // A failed hash has been logged, and the caller sees an interrupt itself.
            }
        }
    }

    public KvCache cache() {
        return cache;
    }

    /** Shows the leading cached blocks of some tokens, in order and each once, and returns their number. */
    public int read(Audience audience, int[] tokens, BlockCopier reader) {
        return read(audience, tokens, 0, reader);
    }

    /** Shows the cached blocks from one on, and returns the index after the last that it showed. */
    public int read(Audience audience, int[] tokens, int first, BlockCopier reader) {
        List<Chain> places = places(digest.soon(), audience, tokens);
        var watched = new Watched(reader, first);
        // Each place may go on where another stops. The search ends when all of them lack the same block.
        for (int turn = 0, lacking = 0; lacking < places.size(); turn++) {
            Chain place = places.get(turn % places.size());
            int from = watched.next;
            if (from < place.tokens().length / cache.blockTokens()) {
                attempt(watched, () -> {
                    var _ = cache.read(place.identity(), place.tokens(), from, watched);
                });
            }
            lacking = watched.next > from ? 1 : lacking + 1;
        }
        return watched.next;
    }

    /** Caches the whole blocks of some tokens. The writer fills those that are not cached yet, in order. */
    public void write(Audience audience, int[] tokens, BlockCopier writer) {
        if (closed.get() || tokens.length < cache.blockTokens()) {
            return;
        } else if (digest.soon().isPresent() || !provisional.beginWrite()) {
            write(chains(digest.await(), audience, tokens), writer);
            return;
        }
        List<Chain> chains = List.of();
        try {
            chains = chains(provisional.fingerprint(), audience, tokens);
            write(chains, writer);
        } finally {
            provisional.endWrite(chains);
        }
    }

    private void write(List<Chain> chains, BlockCopier writer) {
        for (Chain chain : chains) {
            var watched = new Watched(writer, chain.first());
            attempt(watched, () -> cache.write(chain.identity(), chain.tokens(), chain.first(), watched));
        }
    }

    /** Hints that some tokens will be read soon. It never waits. */
    public void prefetch(Audience audience, int[] tokens) {
        try {
            places(digest.now(), audience, tokens).forEach(place -> cache.prefetch(place.identity(), place.tokens()));
        } catch (TierMemException | IllegalStateException e) {
            warning.log(e);
        }
    }

    /** Has what was written so far made durable, without waiting for it. */
    public void flushSoon() {
        flusher.soon();
    }

    /** Returns where the blocks of some tokens belong: the public ones, and then the tenant's. */
    private List<Chain> chains(String fingerprint, Audience audience, int[] tokens) {
        int blockTokens = cache.blockTokens();
        int blocks = tokens.length / blockTokens;
        int shared = Math.min(blocks, audience.publicTokens() / blockTokens);
        List<Chain> chains = new ArrayList<>();
        if (shared > 0) {
            chains.add(new Chain(everyone(fingerprint), Arrays.copyOf(tokens, shared * blockTokens), 0));
        }
        if (shared < blocks) {
            chains.add(new Chain(own(fingerprint, audience), Arrays.copyOf(tokens, blocks * blockTokens), shared));
        }
        return chains;
    }

    /** Returns where they may be. A tenant may have its own copy of public blocks, from before they were declared. */
    private List<Chain> places(Optional<String> real, Audience audience, int[] tokens) {
        List<String> fingerprints = new ArrayList<>();
        real.ifPresent(fingerprints::add);
        if (real.isEmpty() || provisional.inUse()) {
            fingerprints.add(provisional.fingerprint());
        }
        int[] shared = Arrays.copyOf(tokens, Math.min(tokens.length, audience.publicTokens()));
        List<Chain> places = new ArrayList<>();
        for (String fingerprint : fingerprints) {
            if (shared.length >= cache.blockTokens()) {
                places.add(new Chain(everyone(fingerprint), shared, 0));
            }
            places.add(new Chain(own(fingerprint, audience), tokens, 0));
        }
        return places;
    }

    private KvIdentity everyone(String fingerprint) {
        return KvIdentity.of(fingerprint, layout).withAdapter(PUBLIC_ADAPTER).withTenant(PUBLIC_TENANT);
    }

    private KvIdentity own(String fingerprint, Audience audience) {
        return KvIdentity.of(fingerprint, layout).withTenant(audience.tenant());
    }

    private void attempt(Watched copier, Runnable call) {
        try {
            call.run();
        } catch (TierMemException | IllegalStateException e) {
            if (copier.failure != null) {
                throw copier.failure;
            } else if (!closed.get()) {
                warning.log(e);
            }
        }
    }

    /**
     * Closes the cache and the digest. If a folder or a pool has blocks from before the digest was known, it first
     * waits for the digest, and copies them. An interrupt abandons that wait.
     */
    @Override
    public void close() {
        if (closed.compareAndSet(false, true)) {
            try (cache;
                    digest;
                    flusher) {
                provisional.close();
            }
        }
    }
}

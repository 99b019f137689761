package io.tiermem.inference.internal;

import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.TierMemException;
import java.io.Serial;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import org.slf4j.LoggerFactory;

/**
 * The blocks that are written before the weights' digest is known. They lie under a random fingerprint, and a thread
 * copies them to the real one when it arrives. Readers look under both until that is done.
 *
 * <p>The copy reads each block inside the write that stores it. So if a tenant is deleted, either the read misses or
 * the write is no longer cached.
 */
final class ProvisionalBlocks implements AutoCloseable {
    private static final int MOST_CHAINS = 4096;
    private static final int MOST_TOKENS = 4 << 20;

    private final String fingerprint = "provisional " + UUID.randomUUID();
    private final KvCache cache;
    private final WeightsDigest digest;
    private final Flusher flusher;
    private final Thread copier;
    private final RareWarning warning =
            new RareWarning("Conversations from before the weights were hashed may not survive a restart");

    /** What has been written, oldest first. */
    private final Deque<Chain> chains = new ArrayDeque<>();

    private int writers;
    private boolean used;
    private boolean copied;

    /** Ends a write at a block that has been evicted or deleted, or when the store closes. */
    private static final class Gone extends RuntimeException {
        @Serial
        private static final long serialVersionUID = 1L;
    }

    ProvisionalBlocks(KvCache cache, WeightsDigest digest, Flusher flusher) {
        this.cache = cache;
        this.digest = digest;
        this.flusher = flusher;
        copier = Threads.daemon("tiermem-kv-copy", this::copyAll);
    }

    String fingerprint() {
        return fingerprint;
    }

    /** Returns whether some blocks may be found only under this fingerprint. */
    synchronized boolean inUse() {
        return used && !copied;
    }

    /** Returns false if the digest is known. Otherwise the copy waits for the caller's {@link #endWrite}. */
    synchronized boolean beginWrite() {
        if (digest.now().isPresent()) {
            return false;
        } else if (!used) {
            used = true;
            copier.start();
        }
        writers++;
        return true;
    }

    synchronized void endWrite(List<Chain> written) {
        for (Chain chain : written) {
            if (chains.stream().noneMatch(earlier -> earlier.covers(chain))) {
                chains.removeIf(chain::covers);
                chains.add(chain);
            }
        }
        long tokens = chains.stream().mapToLong(chain -> chain.tokens().length).sum();
        while (chains.size() > MOST_CHAINS || tokens > MOST_TOKENS) {
            tokens -= chains.remove().tokens().length;
        }
        writers--;
        notifyAll();
    }

    private synchronized List<Chain> takeAll() throws InterruptedException {
        while (writers > 0) {
            wait();
        }
        List<Chain> all = List.copyOf(chains);
        chains.clear();
        return all;
    }

    private void copyAll() {
        try {
            String real = digest.await();
            List<Chain> all = takeAll();
            if (worthCopying() && all.stream().allMatch(chain -> copy(chain, real))) {
                synchronized (this) {
                    copied = true;
                }
                flusher.soon();
            }
        } catch (TierMemException | InterruptedException e) {
            // The store is closing, or hashing has failed and has said so. The blocks stay where they are.
        }
    }

    /** A copy needs two frames. In memory alone it would only push the originals out, which readers find anyway. */
    private boolean worthCopying() {
        return (cache.hasFolder() || cache.hasPool()) && cache.capacity() >= 2;
    }

    /** Copies as much of a chain as is still there, and returns false if the cache fails or the store is closing. */
    private boolean copy(Chain from, String real) {
        KvIdentity identity = from.identity();
        KvIdentity to = KvIdentity.of(real, identity.layout())
                .withAdapter(identity.adapter())
                .withTenant(identity.tenant());
        try {
            cache.write(to, from.tokens(), from.first(), (index, target) -> {
                int[] tokens = Arrays.copyOf(from.tokens(), (index + 1) * cache.blockTokens());
                if (Thread.currentThread().isInterrupted()
                        || cache.read(identity, tokens, index, (_, source) -> target.copyFrom(source)) == index) {
                    throw new Gone();
                }
            });
            return true;
        } catch (Gone e) {
            return !Thread.currentThread().isInterrupted();
        } catch (TierMemException | IllegalStateException e) {
            warning.log(e);
            return false;
        }
    }

    /** Waits for the digest and the copy, if a later process could read the result. An interrupt abandons them. */
    @Override
    public void close() {
        try {
            if (copier.isAlive() && worthCopying()) {
                if (digest.now().isEmpty()) {
                    LoggerFactory.getLogger("io.tiermem")
                            .info("Waiting until the weights are hashed, to keep the cached conversations");
                }
                copier.join();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            Threads.stop(copier);
        }
    }
}

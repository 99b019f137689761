package io.tiermem.valkey;

import io.lettuce.core.ExpireArgs;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What a pool does when a full server declines its writes. It warns, at most once a minute. It also gives an expiry to
 * stored blocks that have none, as earlier versions wrote them, since the volatile policies evict no other keys. It
 * never asks for the policy, which managed services may hide.
 */
final class Overflow {
    private static final Logger LOG = LoggerFactory.getLogger("io.tiermem");
    private static final Duration BETWEEN_WARNINGS = Duration.ofMinutes(1);
    private static final Duration BETWEEN_SWEEPS = Duration.ofHours(1);

    private final Address address;
    private long declined;
    private long nextWarning = System.nanoTime();
    private long nextSweep = nextWarning;

    Overflow(Address address) {
        this.address = address;
    }

    synchronized void declined(Servers servers) {
        declined++;
        long now = System.nanoTime();
        if (now - nextWarning >= 0) {
            nextWarning = now + BETWEEN_WARNINGS.toNanos();
            LOG.warn(
                    "The pool {} is full and evicts nothing, so new blocks are not shared ({} declined so far); set its"
                            + " maxmemory-policy to allkeys-lru, or raise its maxmemory",
                    address,
                    declined);
        }
        if (now - nextSweep >= 0) {
            nextSweep = now + BETWEEN_SWEEPS.toNanos();
            Thread.startVirtualThread(() -> makeEvictable(servers));
        }
    }

    private void makeEvictable(Servers servers) {
        try {
            for (var primary : servers.primaries()) {
                Servers.forEachKey(
                        primary,
                        Format.EVERY_KEY,
                        name -> primary.async()
                                .pexpire(name, Address.LONGEST_TTL, ExpireArgs.Builder.nx())
                                .toCompletableFuture());
            }
        } catch (RuntimeException e) {
            if (Failures.isDenial(e) || Failures.isReply(e, "ERR")) {
                LOG.warn(
                        "The pool {} refuses SCAN or PEXPIRE NX, so a volatile maxmemory-policy cannot evict blocks"
                                + " that have no expiry; allow both commands, or use allkeys-lru",
                        address);
            } else {
                sweepAgainSoon();
            }
        }
    }

    private synchronized void sweepAgainSoon() {
        nextSweep = nextWarning;
    }
}

package io.tiermem.valkey;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * A thread that loads Lettuce, tries the seeds until one leads to a primary, and shuts Lettuce down on close. Outside a
 * cluster it starts over, resolving names again, when the server is lost or refuses a write as a replica, or when its
 * sentinel names another. Its future is pending during the first attempt only; after that it holds the servers or the
 * last failure.
 */
final class Connector implements AutoCloseable {
    static final Duration FIRST_PAUSE = Duration.ofMillis(50);
    static final Duration LAST_PAUSE = Duration.ofSeconds(2);

    private static final Duration CHECK_PERIOD = Duration.ofSeconds(1);
    private static final Duration LOAD_WAIT = Duration.ofSeconds(60);
    private static final Duration CLOSE_WAIT = Duration.ofSeconds(5);

    private final Address address;
    private final CountDownLatch loaded = new CountDownLatch(1);
    private final CountDownLatch closed = new CountDownLatch(1);
    private final Semaphore news = new Semaphore(0);
    private final Thread thread;
    private volatile CompletableFuture<Servers> servers = new CompletableFuture<>();
    private volatile boolean demoted;

    /** Waits for Lettuce to load, but for no server. That takes a second of CPU, which a cache would blame on the pool. */
    Connector(Address address) {
        this.address = address;
        thread = Thread.ofPlatform().name("tiermem-valkey-connector").daemon().unstarted(this::run);
        var _ = servers.whenComplete((_, _) -> loaded.countDown());
        thread.start();
        try {
            var _ = loaded.await(LOAD_WAIT.toSeconds(), TimeUnit.SECONDS);
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    CompletableFuture<Servers> servers() {
        return servers;
    }

    /** Hears that some servers refused a command as a replica does. */
    void refusedBy(Servers refusing) {
        if (!refusing.isCluster() && refusing.equals(current())) {
            demoted = true;
            news.release();
        }
    }

    /** Waits for the threads only if it is connected: an attempt on a silent server must not hold up the caller. */
    @Override
    public void close() {
        closed.countDown();
        news.release();
        try {
            if (current() != null) {
                var _ = thread.join(CLOSE_WAIT);
            }
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }

    private @Nullable Servers current() {
        CompletableFuture<Servers> latest = servers;
        return latest.state() == CompletableFuture.State.SUCCESS ? latest.resultNow() : null;
    }

    private void run() {
        try (var clients = new Clients(address, loaded::countDown, news::release)) {
            long pause = 0;
            while (!closed.await(pause, TimeUnit.MILLISECONDS)) {
                attempt(clients);
                long begun = System.nanoTime();
                awaitTrouble();
                boolean lasted = System.nanoTime() - begun > LAST_PAUSE.toNanos();
                pause = lasted ? 0 : Math.clamp(2 * pause, FIRST_PAUSE.toMillis(), LAST_PAUSE.toMillis());
            }
        } catch (InterruptedException | RuntimeException | LinkageError e) {
            fail(e);
        }
    }

    private void awaitTrouble() throws InterruptedException {
        Servers current = current();
        while (closed.getCount() > 0 && current != null && !demoted && !current.isOutdated()) {
            var _ = news.tryAcquire(CHECK_PERIOD.toMillis(), TimeUnit.MILLISECONDS);
            var _ = news.drainPermits();
        }
    }

    /** Takes the first primary, or else the first replica, which still serves reads. */
    private void attempt(Clients clients) {
        @Nullable RuntimeException first = null;
        @Nullable Servers best = null;
        for (Address.Seed seed : address.seeds()) {
            if (closed.getCount() == 0 || (best != null && !best.isReplica())) {
                break;
            }
            try {
                best = better(best, clients.connect(seed));
            } catch (RuntimeException e) {
                first = first == null ? e : first;
            }
        }
        Servers old = current();
        if (best != null) {
            if (!servers.complete(best)) {
                servers = CompletableFuture.completedFuture(best);
            }
            demoted = false;
        } else if (first == null || (old != null && old.connection().isOpen())) {
            return; // A primary serves on while its sentinels are down.
        } else {
            fail(first);
        }
        if (old != null) {
            old.retire();
        }
    }

    private static Servers better(@Nullable Servers replica, Servers next) {
        if (replica == null) {
            return next;
        }
        (next.isReplica() ? next : replica).retire();
        return next.isReplica() ? replica : next;
    }

    private void fail(Throwable failure) {
        if (!servers.completeExceptionally(failure)) {
            servers = CompletableFuture.failedFuture(failure);
        }
    }
}

package io.tiermem.core.region;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.api.spi.Signal;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.sync.Failures;
import io.tiermem.core.sync.Monitor;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The open caches and allocators of all tenants. They hold regions that they can give back when memory is short, and
 * they close with their tenant. Call it without the lock, since they have locks of their own.
 */
public final class Borrowers {
    /** A tenant's borrowers close in this order. */
    public enum Kind {
        SLICE_CACHE,
        KV_CACHE,
        ALLOCATOR
    }

    /**
     * One cache or allocator.
     *
     * @param giveBack gives back some idle memory, and returns whether it may have had any
     */
    public record Borrower(Account account, Kind kind, BooleanSupplier giveBack, Runnable close) {}

    /** How often a busy KV cache is asked again. Nothing tells the runtime when a slab falls idle. */
    private static final long RETRY_NANOS = TimeUnit.MILLISECONDS.toNanos(5);

    private final Platform platform;
    private final Monitor monitor;
    private final Accounts accounts;
    private final List<TierLedger> hostLedgers;
    private final Map<Object, Borrower> open = new LinkedHashMap<>();

    public Borrowers(Platform platform, Monitor monitor, Accounts accounts, List<TierLedger> hostLedgers) {
        this.platform = platform;
        this.monitor = monitor;
        this.accounts = accounts;
        this.hostLedgers = hostLedgers;
    }

    /** Adds a borrower under a key of its choice, or throws if its tenant is closed. */
    public void add(Object key, Borrower borrower) {
        monitor.run(() -> {
            accounts.requireOpen(borrower.account);
            open.put(key, borrower);
        });
    }

    public void remove(Object key) {
        monitor.run(() -> open.remove(key));
    }

    public void closeAll(Account account) {
        Failures.forEach(find(borrower -> borrower.account.equals(account)), borrower -> borrower.close.run());
    }

    /**
     * Tries something that needs room. If there is none, it takes idle memory back and tries again: the allocators'
     * chunks, and then, if a tenant needs frames, the slabs of KV caches one by one.
     */
    public <T> T makingRoom(@Nullable Account needsFrames, Supplier<T> attempt) {
        for (boolean first = true; ; first = false) {
            try {
                return attempt.get();
            } catch (TierMemException e) {
                if (e.reason() != Reason.NO_CAPACITY
                        || !((first && trimAllocators()) || (needsFrames != null && shrinkKvCache(needsFrames)))) {
                    throw e;
                }
            }
        }
    }

    /**
     * Takes slabs back from KV caches, as they fall idle, until an attempt succeeds under the lock. Returns false if
     * the platform's clock reaches the deadline first, or the thread is interrupted. The signal ends a wait early.
     */
    public boolean reclaimSlabs(Account needy, BooleanSupplier attempt, Signal signal, long deadline) {
        while (!monitor.get(attempt::getAsBoolean)) {
            long left = deadline - platform.nanoTime();
            if (left <= 0 || Thread.currentThread().isInterrupted()) {
                return false;
            } else if (!shrinkKvCache(needy)) {
                Monitor.await(signal, Math.min(left, RETRY_NANOS));
            }
        }
        return true;
    }

    /** Needs the lock. */
    boolean anyAllocator() {
        return open.values().stream().anyMatch(borrower -> borrower.kind == Kind.ALLOCATOR);
    }

    boolean trimAllocators() {
        boolean any = false;
        for (Borrower allocator : find(borrower -> borrower.kind == Kind.ALLOCATOR)) {
            any |= allocator.giveBack.getAsBoolean();
        }
        return any;
    }

    /** Takes a slab back from a cache of a tenant's own, or of one that is above its guarantee, if any is idle. */
    public boolean shrinkKvCache(Account needy) {
        return find(borrower -> borrower.kind == Kind.KV_CACHE
                        && (borrower.account.equals(needy)
                                || borrower.account.committed() > borrower.account.guaranteed(hostLedgers)))
                .stream()
                .anyMatch(cache -> cache.giveBack.getAsBoolean());
    }

    private List<Borrower> find(Predicate<Borrower> which) {
        return monitor.read(() -> open.values().stream()
                .filter(which)
                .sorted(Comparator.comparing(Borrower::kind))
                .toList());
    }
}

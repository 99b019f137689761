package io.tiermem.core.region;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.Quota;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import io.tiermem.core.page.Pager;
import io.tiermem.core.page.Pagers;
import io.tiermem.core.page.Scratch;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Changes budgets, quotas and reservations, and waits until they hold. A change that fails is undone. Call it without
 * the lock.
 */
public final class LimitChanges {
    private final Platform platform;
    private final Monitor monitor;
    private final Accounts accounts;
    private final Pagers pagers;
    private final Scratch scratch;
    private final Limits limits;
    private final Borrowers borrowers;
    private final Runnable onChange;
    private final long timeoutNanos;

    /** Changes run one at a time, so that undoing one cannot undo another. */
    private final Object turn = new Object();

    /** {@code onChange} runs under the lock after each change, and again if the change is undone. */
    public LimitChanges(
            Platform platform,
            Monitor monitor,
            Accounts accounts,
            Pagers pagers,
            Scratch scratch,
            Limits limits,
            Borrowers borrowers,
            Runnable onChange,
            long timeoutNanos) {
        this.platform = platform;
        this.monitor = monitor;
        this.accounts = accounts;
        this.pagers = pagers;
        this.scratch = scratch;
        this.limits = limits;
        this.borrowers = borrowers;
        this.onChange = onChange;
        this.timeoutNanos = timeoutNanos;
    }

    public void resize(Tier tier, long bytes) {
        List<TierLedger> ledgers = limits.ledgers(tier);
        synchronized (turn) { // The other tier's budget, which bounds this one, must not grow meanwhile.
            resize(
                    tier,
                    bytes,
                    ledgers,
                    ledgers.stream().mapToInt(ledger -> frames(ledger, bytes)).toArray());
        }
    }

    private int frames(TierLedger ledger, long bytes) {
        int frames = Limits.frames(ledger.store, bytes, platform.pageSize());
        List<TierLedger> host = pagers.host().placement.ledgers;
        if (!host.contains(ledger)) {
            return frames;
        }
        int old = monitor.read(ledger::budget);
        int others =
                monitor.read(() -> host.stream().mapToInt(TierLedger::budget).sum() - ledger.budget());
        return HostBudgets.fit(platform, ledger, frames, others, old);
    }

    private void resize(Tier tier, long bytes, List<TierLedger> ledgers, int[] frames) {
        String what = "set the " + tier + " budget to " + Sizes.format(bytes);
        change(accounts.root, what, ledgers, TierLedger::within, undo -> {
            if (ledgers.isEmpty()) {
                long old = scratch.budget();
                undo.add(() -> scratch.setBudget(old));
                scratch.setBudget(bytes / platform.pageSize());
            }
            for (int i = 0; i < frames.length; i++) {
                TierLedger ledger = ledgers.get(i);
                int old = ledger.budget();
                undo.add(() -> ledger.setBudget(old));
                ledger.setBudget(frames[i]);
            }
        });
    }

    /** Sets a tenant's share. A negative guarantee leaves the old one. */
    public void quota(Account account, Tier tier, long guaranteed, long maximum) {
        List<TierLedger> ledgers = limits.ledgers(tier);
        List<? extends Quota> quotas = ledgers.isEmpty()
                ? List.of(account.scratch)
                : ledgers.stream().map(account::share).toList();
        long pageSize = platform.pageSize();
        String what = "set tenant " + account.name + "'s " + tier + " quota to " + Sizes.format(maximum);
        change(account, what, ledgers, ledger -> account.share(ledger).within(), undo -> {
            for (Quota quota : quotas) {
                long oldGuaranteed = quota.statedGuarantee();
                long oldMaximum = quota.statedMaximum();
                long least = guaranteed < 0 ? oldGuaranteed : guaranteed / pageSize;
                if (least > maximum / pageSize) {
                    throw new TierMemException(
                            Reason.BAD_INPUT,
                            "Cannot " + what + ": that is below its guarantee of " + limits.size(least)
                                    + "; lower both");
                }
                // The old guarantee stays for now, so that nobody claims it while this could still be undone.
                quota.set(Math.max(least, oldGuaranteed), maximum / pageSize);
                undo.add(() -> quota.set(oldGuaranteed, oldMaximum));
            }
        });
        if (guaranteed >= 0) {
            monitor.run(() -> quotas.forEach(quota ->
                    quota.set(Math.min(quota.statedGuarantee(), guaranteed / pageSize), quota.statedMaximum())));
        }
    }

    /**
     * Grows a tenant's reservations of DRAM, and waits until the memory is free. KV caches shrink for that only if it
     * will be enough.
     *
     * @param book reserves the pages
     * @param settle keeps what was reserved if it is given true, and otherwise gives that back
     */
    void reserve(Account account, long bytes, Runnable book, Consumer<Boolean> settle) {
        List<TierLedger> ledgers = limits.ledgers(Tier.DRAM);
        TierLedger dram = ledgers.getFirst();
        String what = "reserve " + Sizes.format(bytes);
        long deadline = platform.nanoTime() + timeoutNanos;
        BooleanSupplier attempt = () -> {
            accounts.requireOpen(account);
            book.run();
            String breach = limits.breach(ledgers);
            if (breach == null) {
                changed();
                return true;
            }
            boolean possible = limits.holdWithoutSlabs(ledgers);
            settle.accept(false);
            if (!possible) {
                throw new TierMemException(
                        Reason.NO_CAPACITY, "Cannot " + what + ": " + breach + "; free memory, or raise that limit");
            }
            return false;
        };
        synchronized (turn) {
            if (!borrowers.makingRoom(
                    null, () -> borrowers.reclaimSlabs(account, attempt, platform.newSignal(), deadline))) {
                throw Thread.currentThread().isInterrupted()
                        ? interrupted(what)
                        : new TierMemException(
                                Reason.TIMEOUT,
                                "Cannot " + what + " in time: a KV cache is using the memory; close its sequences,"
                                        + " give it less memory, or raise the budget");
            }
            BooleanSupplier reached = () -> dram.within() && account.share(dram).within();
            awaitOrUndo(what, reached, List.of(() -> settle.accept(false)), deadline - platform.nanoTime());
            monitor.run(() -> settle.accept(true));
        }
    }

    /**
     * Makes a change, and waits until each ledger is within the new limit. The change adds its undo actions to the
     * list.
     */
    private void change(
            Account account,
            String what,
            List<TierLedger> ledgers,
            Predicate<TierLedger> within,
            Consumer<List<Runnable>> change) {
        boolean onHost = ledgers.stream().anyMatch(pagers.host().placement.ledgers::contains);
        synchronized (turn) {
            List<Runnable> undo = borrowers.makingRoom(
                    onHost ? account : null, () -> monitor.get(() -> apply(account, what, ledgers, change)));
            awaitOrUndo(what, () -> ledgers.stream().allMatch(within), undo, timeoutNanos);
        }
    }

    private void awaitOrUndo(String what, BooleanSupplier reached, List<Runnable> undo, long nanos) {
        var _ = monitor.await(platform.newSignal(), () -> reached.getAsBoolean() || trimFailure() != null, nanos);
        monitor.run(() -> {
            if (!reached.getAsBoolean()) {
                TierMemException why = notReached(what);
                undo.forEach(Runnable::run);
                changed();
                throw why;
            }
        });
    }

    /** Makes a change and returns what undoes it, or undoes it at once and throws. */
    private List<Runnable> apply(
            Account account, String what, List<TierLedger> ledgers, Consumer<List<Runnable>> change) {
        accounts.requireOpen(account);
        List<Runnable> undo = new ArrayList<>();
        change.accept(undo);
        String breach = limits.breach(ledgers);
        if (breach != null) {
            undo.forEach(Runnable::run);
            throw new TierMemException(
                    Reason.NO_CAPACITY, "Cannot " + what + ": " + breach + "; free memory or lower guarantees first");
        }
        changed();
        return undo;
    }

    /** Lets the tiers and the plans follow a change. Needs the lock. */
    void changed() {
        accounts.ledgers.forEach(TierLedger::releaseExcess);
        pagers.all().forEach(Pager::restartTrimming);
        onChange.run();
    }

    private @Nullable TierMemException trimFailure() {
        return pagers.all().stream()
                .map(Pager::trimFailure)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private static TierMemException interrupted(String what) {
        return new TierMemException(Reason.CANCELLED, "Cannot " + what + ": the thread was interrupted");
    }

    private TierMemException notReached(String what) {
        TierMemException failure = trimFailure();
        if (Thread.currentThread().isInterrupted()) {
            return interrupted(what);
        } else if (failure != null) {
            return new TierMemException(failure.reason(), "Cannot " + what + ": " + failure.getMessage(), failure);
        }
        return new TierMemException(Reason.TIMEOUT, "Cannot " + what + " in time: " + limits.describeUnevictable());
    }
}

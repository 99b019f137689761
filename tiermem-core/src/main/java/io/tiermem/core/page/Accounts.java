package io.tiermem.core.page;

import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.budget.Traffic;
import io.tiermem.core.sync.Monitor;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;

/** The accounts of a runtime. A closed one stays until all that it owned is gone. The runtime's lock guards them. */
public final class Accounts implements Iterable<Account> {
    /** The runtime's own tenant. */
    public final Account root;

    /** The tiers of every side, by number. */
    public final List<TierLedger> ledgers;

    private final Monitor monitor;
    private final long pageSize;
    private final List<Account> accounts = new ArrayList<>();

    /** The totals of tenants that are gone. */
    private final Traffic departed = new Traffic();

    private long peakFileBytes;

    public Accounts(Monitor monitor, List<TierLedger> ledgers, long pageSize) {
        this.monitor = monitor;
        this.ledgers = ledgers;
        this.pageSize = pageSize;
        root = new Account("default", ledgers);
        accounts.add(root);
    }

    public Account open(String name) {
        monitor.assertHeld();
        accounts.add(new Account(name, ledgers));
        return accounts.getLast();
    }

    public void requireOpen(Account account) {
        monitor.assertHeld();
        if (root.closed || account.closed) {
            throw new IllegalStateException(
                    root.closed ? "The runtime is closed" : "Tenant " + account.name + " is closed");
        }
    }

    /** Closes an account and ends its guarantees and reservations. */
    public void close(Account account) {
        monitor.assertHeld();
        account.closed = true;
        account.scratch.set(0, account.scratch.maximum());
        for (Account.Share share : account.shares()) {
            share.reserve(-share.reserved());
            share.set(0, share.maximum());
        }
    }

    void removeClosed(Predicate<Account> ownsRegion) {
        for (int i = accounts.size() - 1; i >= 0; i--) {
            Account account = accounts.get(i);
            if (account.closed && account.committed + account.scratch.used() == 0 && !ownsRegion.test(account)) {
                departed.add(accounts.remove(i).traffic);
            }
        }
    }

    /** Returns whether the runtime has closed, and no tenant owns anything. */
    public boolean allGone() {
        return accounts.isEmpty();
    }

    @Override
    public Iterator<Account> iterator() {
        monitor.assertHeld();
        return accounts.iterator();
    }

    public long sum(ToLongFunction<Account> each) {
        long sum = 0;
        for (Account account : this) {
            sum += each.applyAsLong(account);
        }
        return sum;
    }

    /** Returns the traffic of all tenants, past and present. */
    public Traffic traffic() {
        var all = new Traffic();
        all.add(departed);
        forEach(account -> all.add(account.traffic));
        return all;
    }

    /** Returns a tenant's bytes in mapped files, KV folders and scratch. */
    public long fileBytes(Account account) {
        return account.mappedBytes + account.scratch.used() * pageSize;
    }

    public long peakFileBytes() {
        return peakFileBytes;
    }

    /** Counts a change in a tenant's mapped files or KV folders, and notes any new peak. */
    public void countFiles(Account account, long bytes) {
        account.mappedBytes += bytes;
        account.peakFileBytes = Math.max(account.peakFileBytes, fileBytes(account));
        peakFileBytes = Math.max(peakFileBytes, sum(this::fileBytes));
    }
}

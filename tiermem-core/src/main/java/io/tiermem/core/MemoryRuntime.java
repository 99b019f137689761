package io.tiermem.core;

import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.core.page.Account;
import io.tiermem.core.region.LimitChanges;
import io.tiermem.core.sync.Failures;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A runtime as its user sees it, and its tenants. */
final class MemoryRuntime extends Owner {
    private final RuntimeCore core;
    private final LimitChanges changes;

    /** The open tenants. Its own monitor guards it and the flag. */
    private final Map<String, Tenant> tenants = new LinkedHashMap<>();

    private boolean closing;

    MemoryRuntime(RuntimeCore core, Account root, LimitChanges changes) {
        super(core, root, null);
        this.core = core;
        this.changes = changes;
    }

    @Override
    public Tenant tenant(String name) {
        if (name.isBlank()) {
            throw new TierMemException(Reason.BAD_INPUT, "A tenant's name is blank; give it one");
        }
        synchronized (tenants) {
            if (closing) {
                throw new IllegalStateException("The runtime is closed");
            }
            return tenants.computeIfAbsent(name, _ -> new Member(core.openAccount(name)));
        }
    }

    @Override
    public void resize(Tier tier, long bytes) {
        changes.resize(tier, size(bytes));
    }

    private static long size(long bytes) {
        if (bytes < 0) {
            throw new TierMemException(
                    Reason.BAD_INPUT, "A limit of " + bytes + " bytes is negative; check it for overflow");
        }
        return bytes;
    }

    @Override
    public void close() {
        List<Tenant> open;
        synchronized (tenants) {
            closing = true;
            open = List.copyOf(tenants.values());
        }
        try {
            Failures.forEach(open, Tenant::close);
        } finally {
            super.close();
        }
    }

    private final class Member extends Owner implements Tenant {
        private final Account account;

        Member(Account account) {
            super(core, account, account);
            this.account = account;
        }

        @Override
        public String name() {
            return account.name;
        }

        @Override
        public Tenant quota(Tier tier, long guaranteed, long maximum) {
            changes.quota(account, tier, size(guaranteed), size(maximum));
            return this;
        }

        @Override
        public void resize(Tier tier, long bytes) {
            changes.quota(account, tier, -1, size(bytes));
        }

        @Override
        public Tenant tenant(String name) {
            throw new UnsupportedOperationException("Tenants do not nest; ask the runtime for tenant " + name);
        }

        @Override
        public void close() {
            synchronized (tenants) {
                tenants.remove(account.name, this);
            }
            super.close();
        }
    }
}

package io.tiermem.core;

import io.tiermem.api.Sizes;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.spi.Platform;
import io.tiermem.core.budget.Quota;
import io.tiermem.core.budget.TierLedger;
import io.tiermem.core.budget.Traffic;
import io.tiermem.core.page.Account;
import io.tiermem.core.page.Accounts;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/** The counters of a runtime at one moment. */
final class RuntimeStats implements Stats {
    private record Level(long budget, long used, long peak, long pinned) {
        Level plus(Level other) {
            return new Level(budget + other.budget, used + other.used, peak + other.peak, pinned + other.pinned);
        }
    }

    private static final Level ABSENT = new Level(0, 0, 0, 0);

    private final Map<Tier, Level> levels = new EnumMap<>(Tier.class);
    private final Map<Tier, Long> reserved = new EnumMap<>(Tier.class);
    private final Traffic traffic = new Traffic();
    private final boolean emulated;

    /**
     * Reads the counters of one tenant, or of all. Needs the lock.
     *
     * @param pins the pinned frames, by the number of their tier
     * @param scratchPages the most that scratch could hold, within its budget and its drives
     */
    RuntimeStats(
            Platform platform,
            Accounts accounts,
            @Nullable Account tenant,
            List<TierLedger> ledgers,
            long[] pins,
            long scratchPages) {
        long page = platform.pageSize();
        for (TierLedger ledger : ledgers) {
            long pinned = page * pins[ledger.number];
            Quota own = tenant == null ? null : tenant.share(ledger);
            reserved.merge(ledger.tier(), page * (own == null ? ledger.reserved() : own.reserved()), Long::sum);
            levels.merge(
                    ledger.tier(),
                    own == null
                            ? new Level(ledger.budget() * page, ledger.used() * page, ledger.peak() * page, pinned)
                            : new Level(
                                    Math.min(ledger.budget(), own.statedMaximum()) * page,
                                    own.used() * page,
                                    own.peak() * page,
                                    pinned),
                    Level::plus);
        }
        levels.put(
                Tier.NVME,
                tenant == null
                        ? new Level(page * scratchPages, accounts.sum(accounts::fileBytes), accounts.peakFileBytes(), 0)
                        : new Level(
                                page * Math.min(scratchPages, tenant.scratch.maximum()),
                                accounts.fileBytes(tenant),
                                tenant.peakFileBytes(),
                                0));
        traffic.add(tenant == null ? accounts.traffic() : tenant.traffic);
        emulated = platform.emulated();
    }

    @Override
    public long budget(Tier tier) {
        return levels.getOrDefault(tier, ABSENT).budget;
    }

    @Override
    public long used(Tier tier) {
        return levels.getOrDefault(tier, ABSENT).used;
    }

    @Override
    public long peak(Tier tier) {
        return levels.getOrDefault(tier, ABSENT).peak;
    }

    @Override
    public long pinned(Tier tier) {
        return levels.getOrDefault(tier, ABSENT).pinned;
    }

    @Override
    public long reserved(Tier tier) {
        return reserved.getOrDefault(tier, 0L);
    }

    @Override
    public long bytesRead(Tier tier) {
        return traffic.bytesRead(tier);
    }

    @Override
    public long bytesWritten(Tier tier) {
        return traffic.bytesWritten(tier);
    }

    @Override
    public long hits() {
        return traffic.hits();
    }

    @Override
    public long misses() {
        return traffic.misses();
    }

    @Override
    public Duration stalled() {
        return Duration.ofNanos(traffic.stalledNanos());
    }

    @Override
    public boolean emulated() {
        return emulated;
    }

    @Override
    public String toString() {
        var text = new StringJoiner("; ", emulated ? "emulated: " : "", "");
        levels.forEach((tier, level) -> text.add(tier + " holds " + Sizes.format(level.used) + ", read "
                + Sizes.format(bytesRead(tier)) + ", written " + Sizes.format(bytesWritten(tier))));
        return text.add(hits() + " hits, " + misses() + " misses, stalled "
                        + stalled().toMillis() + " ms")
                .toString();
    }
}

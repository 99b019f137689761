package io.tiermem.micrometer;

import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvStats;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceStats;
import io.tiermem.api.Stats;
import io.tiermem.api.Tenant;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import java.util.Locale;

/**
 * Makes binders that publish {@link Stats}, {@link KvStats} and {@link SliceStats}.
 *
 * {@snippet :
 * TierMemMetrics.of(memory).bindTo(registry);
 * TierMemMetrics.of(cache, "prompts").bindTo(registry);
 * }
 *
 * <p>A binder's meters share one snapshot for 100 ms, so a scrape takes the runtime's lock once. They do not keep what
 * they measure from being collected.
 */
public final class TierMemMetrics {
    private static final String BYTES = "bytes";
    private static final String BLOCKS = "blocks";

    private TierMemMetrics() {}

    /**
     * Returns a binder for a runtime or a tenant. Its meters have the tags {@code emulated} and {@code tenant}, which is
     * {@code all} for a runtime.
     *
     * @param tags more keys and values, in turn; they tell several runtimes apart
     */
    public static MeterBinder of(TieredMemory memory, String... tags) {
        Tags own = Tags.of("tenant", memory instanceof Tenant tenant ? tenant.name() : "all")
                .and("emulated", String.valueOf(memory.stats().emulated()))
                .and(tags);
        return registry -> {
            var meters = new Meters<>(registry, memory, TieredMemory::stats, own);
            for (Tier tier : Tier.values()) {
                bind(meters.with("tier", tier.name().toLowerCase(Locale.ROOT)), tier);
            }
            meters.with("result", "hit").counter("lease.pages", null, "Pages that leases asked for", Stats::hits);
            meters.with("result", "miss").counter("lease.pages", null, "Pages that leases asked for", Stats::misses);
            meters.counter(
                    "lease.stalled",
                    "seconds",
                    "Time that leases waited, summed over threads",
                    stats -> stats.stalled().toNanos() / 1e9);
        };
    }

    private static void bind(Meters<TieredMemory, Stats> meters, Tier tier) {
        meters.gauge("tier.budget", BYTES, "The most that a tier may hold", stats -> stats.budget(tier));
        meters.gauge("tier.used", BYTES, "What a tier holds", stats -> stats.used(tier));
        meters.gauge("tier.peak", BYTES, "The most that a tier has held", stats -> stats.peak(tier));
        meters.gauge("tier.pinned", BYTES, "What leases pin in a tier", stats -> stats.pinned(tier));
        meters.gauge(
                "tier.reserved", BYTES, "What is set aside for an engine's own memory", stats -> stats.reserved(tier));
        meters.counter("tier.read", BYTES, "What transfers took from a tier", stats -> stats.bytesRead(tier));
        meters.counter("tier.written", BYTES, "What transfers put into a tier", stats -> stats.bytesWritten(tier));
    }

    /**
     * Returns a binder for a slice cache.
     *
     * @param name the value of the tag {@code cache}
     * @param tags more keys and values, in turn
     */
    public static MeterBinder ofSlices(SliceCache cache, String name, String... tags) {
        Tags own = Tags.of("cache", name).and(tags);
        return registry -> {
            var meters = new Meters<>(registry, cache, SliceCache::stats, own);
            String asked = "Slices that leases asked for";
            meters.with("result", "hit").counter("slices.requested", null, asked, SliceStats::hits);
            meters.with("result", "miss").counter("slices.requested", null, asked, SliceStats::misses);
            meters.counter("slices.read", BYTES, "What was read from files", SliceStats::bytesRead);
            meters.gauge("slices.cached", BYTES, "Memory that cached slices take", SliceStats::bytesCached);
            meters.counter(
                    "slices.stalled",
                    "seconds",
                    "Time that leases waited for reads, summed over threads",
                    stats -> stats.stalled().toNanos() / 1e9);
        };
    }

    /**
     * Returns a binder for a KV cache.
     *
     * @param name the value of the tag {@code cache}
     * @param tags more keys and values, in turn
     */
    public static MeterBinder of(KvCache cache, String name, String... tags) {
        Tags own = Tags.of("cache", name).and(tags);
        return registry -> {
            var meters = new Meters<>(registry, cache, KvCache::stats, own);
            meters.counter("kv.requested", BLOCKS, "Whole blocks that sequences asked for", KvStats::requested);
            meters.counter("kv.hits", BLOCKS, "Requested blocks that were found", KvStats::hits);
            meters.counter("kv.errors", null, "Failures of the folder or the pool", KvStats::errors);
            meters.counter("kv.shed", BLOCKS, "Blocks evicted before the folder had them", KvStats::shedWrites);
            meters.gauge("kv.pinned", BLOCKS, "Memory that sequences, leases and transfers hold", KvStats::pinned);
            meters.with("store", "memory").gauge("kv.cached", BLOCKS, "Cached blocks", KvStats::inMemory);
            var folder = meters.with("store", "folder");
            folder.gauge("kv.cached", BLOCKS, "Cached blocks", KvStats::inFolder);
            folder.counter("kv.read", BLOCKS, "Blocks read from a store", KvStats::folderReads);
            folder.counter("kv.written", BLOCKS, "Blocks written to a store", KvStats::folderWrites);
            var pool = meters.with("store", "pool");
            pool.counter("kv.read", BLOCKS, "Blocks read from a store", KvStats::poolReads);
            pool.counter("kv.written", BLOCKS, "Blocks written to a store", KvStats::poolWrites);
        };
    }
}

package io.tiermem.micrometer;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;
import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.MockClock;
import io.micrometer.core.instrument.simple.SimpleConfig;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.tiermem.TierMem;
import io.tiermem.api.KvCache;
import io.tiermem.api.KvIdentity;
import io.tiermem.api.KvSequence;
import io.tiermem.api.Lease;
import io.tiermem.api.Range;
import io.tiermem.api.Region;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Tenant;
import io.tiermem.api.TieredMemory;
import io.tiermem.sim.EmulatedMachine;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class TierMemMetricsTest {
    private final MockClock clock = new MockClock();
    private final SimpleMeterRegistry registry = new SimpleMeterRegistry(SimpleConfig.DEFAULT, clock);
    private final EmulatedMachine machine = EmulatedMachine.create();
    private final TieredMemory memory =
            TierMem.builder().backend(machine).dram(8 * PAGE_SIZE).build();

    @AfterEach
    void close() {
        memory.close();
    }

    @Test
    void aSliceCacheHasMeters() {
        SliceCache cache = memory.sliceCache();
        TierMemMetrics.ofSlices(cache, "rows").bindTo(registry);
        List<Range> row = List.of(memory.map(machine.file(PAGE_SIZE)).slice(100, 512));
        for (int i = 0; i < 3; i++) {
            try (Lease lease = cache.lease(row)) {
                assertThat(lease.segment().byteSize()).isEqualTo(512);
            }
        }
        assertThat(value("slices.requested", "cache", "rows", "result", "hit")).isEqualTo(2);
        assertThat(value("slices.requested", "cache", "rows", "result", "miss")).isEqualTo(1);
        assertThat(value("slices.read", "cache", "rows")).isEqualTo(512);
        assertThat(value("slices.cached", "cache", "rows")).isEqualTo(512);
        assertThat(value("slices.stalled", "cache", "rows")).isPositive();
    }

    @Test
    void aRuntimeAndItsTenantHaveMetersOfTheirOwn() {
        Tenant tenant = memory.tenant("acme");
        TierMemMetrics.of(memory, "host", "a").bindTo(registry);
        TierMemMetrics.of(tenant, "host", "a").bindTo(registry);
        System.gc(); // The binders are gone.
        memory.lease(memory.map(machine.file(PAGE_SIZE))).close();
        Region file = tenant.map(machine.file(3 * PAGE_SIZE));
        tenant.lease(file).close();
        try (Lease _ = tenant.lease(file.slice(0, 1))) {
            assertThat(value("tier.pinned", "tenant", "acme", "tier", "dram")).isEqualTo(PAGE_SIZE);
        }
        assertThat(value("tier.used", "tenant", "acme", "tier", "dram")).isEqualTo(3 * PAGE_SIZE);
        assertThat(value("tier.used", "tenant", "all", "tier", "dram")).isEqualTo(4 * PAGE_SIZE);
        assertThat(value("tier.peak", "tenant", "all", "tier", "dram")).isEqualTo(4 * PAGE_SIZE);
        assertThat(value("tier.budget", "tenant", "all", "tier", "dram")).isEqualTo(8 * PAGE_SIZE);
        assertThat(value("tier.read", "tenant", "all", "tier", "nvme")).isEqualTo(4 * PAGE_SIZE);
        assertThat(value("tier.written", "tenant", "all", "tier", "nvme")).isZero();
        assertThat(value("lease.pages", "tenant", "acme", "result", "miss")).isEqualTo(3);
        assertThat(value("lease.pages", "tenant", "acme", "result", "hit")).isEqualTo(1);
        assertThat(value("lease.stalled", "tenant", "all", "emulated", "true", "host", "a"))
                .isPositive()
                .isEqualTo(memory.stats().stalled().toNanos() / 1e9);
    }

    @Test
    void reservedMemoryHasAMeter() {
        TierMemMetrics.of(memory).bindTo(registry);
        try (var _ = memory.reserve(2 * PAGE_SIZE)) {
            assertThat(value("tier.reserved", "tier", "dram")).isEqualTo(2 * PAGE_SIZE);
        }
    }

    @Test
    void aScrapeSeesOneMomentAndTheNextSeesAnother() {
        TierMemMetrics.of(memory).bindTo(registry);
        assertThat(value("tier.used", "tier", "dram")).isZero();
        memory.lease(memory.map(machine.file(PAGE_SIZE))).close();
        assertThat(value("tier.peak", "tier", "dram")).isZero();
        clock.add(Duration.ofMillis(100));
        assertThat(value("tier.used", "tier", "dram")).isEqualTo(PAGE_SIZE);
        memory.close();
        clock.add(Duration.ofMillis(100));
        assertThat(value("tier.used", "tier", "dram")).isZero();
        assertThat(value("tier.read", "tier", "nvme")).isEqualTo(PAGE_SIZE);
    }

    @Test
    void aKvCacheCountsBlocks() {
        KvIdentity identity = KvIdentity.of("model", "layout");
        int[] tokens = {1, 2, 3, 4};
        KvCache cache = memory.kvCache(2, 4096).folder(Path.of("kv"), "64MiB").build();
        TierMemMetrics.of(cache, "prompts").bindTo(registry);
        try (KvSequence sequence = cache.open(identity, tokens, 4)) {
            sequence.append(tokens);
            memory.lease(sequence.blocks()).close();
            sequence.commit();
        }
        cache.flush();
        try (KvSequence _ = cache.open(identity, new int[] {1, 2, 9, 9, 9, 9}, 6)) {
            assertThat(value("kv.pinned")).isEqualTo(3);
        }
        assertThat(value("kv.requested", "cache", "prompts")).isEqualTo(5);
        assertThat(value("kv.hits")).isEqualTo(1);
        assertThat(value("kv.cached", "store", "memory")).isEqualTo(2);
        assertThat(value("kv.cached", "store", "folder")).isEqualTo(2);
        assertThat(value("kv.written", "store", "folder")).isEqualTo(2);
        assertThat(value("kv.written", "store", "pool")).isZero();
        assertThat(value("kv.errors")).isZero();
    }

    private double value(String name, String... tags) {
        return registry.get("tiermem." + name)
                .tags(tags)
                .meter()
                .measure()
                .iterator()
                .next()
                .getValue();
    }
}

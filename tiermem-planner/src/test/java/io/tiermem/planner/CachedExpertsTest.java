package io.tiermem.planner;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.tiermem.api.Tier;
import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.planner.trace.RoutingReplay;
import io.tiermem.sim.Profile;
import io.tiermem.trace.Routing;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The model has 20 layers, each with 10 MB that every token reads and 64 experts of 1 MB, of which a token uses 4. */
class CachedExpertsTest {
    private static final int LAYERS = 20;
    private static final long EXPERT = 1_000_000;
    private static final double DENSE = 200e6;
    private static final double ALL = 1280e6;
    private static final double A_TOKEN_USES = 80e6;

    private static final Model MODEL = new Model(
            (long) (DENSE + ALL),
            Collections.nCopies(LAYERS, new Model.Step(10_000_000, 64 * EXPERT)),
            1_480_000_000,
            280e6,
            Kv.NONE,
            64,
            4);

    private static Planner planner(Map<Tier, String> tiers) {
        Map<Tier, Profile> profiles = new EnumMap<>(Tier.class);
        tiers.forEach((tier, text) -> profiles.put(tier, Catalog.tier(tier, text)));
        var hardware = new Hardware(profiles, 1, Catalog.link("10GB/s"), 1e15, null);
        return new Planner(MODEL, hardware, Prices.DEFAULT, Workload.of(1, 0), 0);
    }

    private static double read(Estimate estimate, Tier tier) {
        return estimate.placement().stream()
                .filter(placed -> placed.tier() == tier)
                .mapToDouble(Estimate.Placed::readPerStep)
                .sum();
    }

    @Test
    void aHostReadsWhatAWholeReplayOfTheRoutingReadsAndWaitsForIt() {
        Conversation seeded = Conversation.seeded(MODEL);
        List<Routing.Choice> choices = new ArrayList<>();
        for (int token = 0; token < seeded.tokens(); token++) {
            for (int layer = 0; layer < LAYERS; layer++) {
                int number = layer;
                choices.add(new Routing.Choice(
                        token,
                        layer,
                        IntStream.of(seeded.chosen(layer % seeded.layers(), token))
                                .mapToObj(expert -> new Routing.Expert(number, expert, EXPERT))
                                .toList()));
            }
        }
        double replayed = RoutingReplay.run(new Routing(choices), 320_000_000, Eviction.DEFAULT)
                .bytesReadPerToken();

        Estimate estimate = planner(Map.of(Tier.DRAM, "520MB@100GB/s", Tier.NVME, "1TB@1GB/s"))
                .estimate(1);

        assertThat(read(estimate, Tier.NVME)).isCloseTo(replayed, withinPercentage(6));
        assertThat(replayed).as("skew halves the misses of a quarter").isLessThan(0.5 * 0.75 * A_TOKEN_USES);
        assertThat(estimate.stalledSeconds()).isCloseTo(replayed / 1e9, withinPercentage(10));
        assertThat(estimate.computeSeconds()).isCloseTo((DENSE + A_TOKEN_USES) / 100e9, withinPercentage(1));
        assertThat(estimate.bottleneck()).isEqualTo("nvme");
    }

    @Test
    void aBatchThatUsesMostExpertsStillHitsWhatStays() {
        Planner planner = planner(Map.of(Tier.DRAM, "840MB", Tier.NVME, "1TB@1GB/s"));
        double used = ALL * (1 - Math.pow(15.0 / 16, 32));

        assertThat(read(planner.estimate(32), Tier.NVME)).isBetween(used - ALL / 2, 0.55 * used);
        assertThat(read(planner.estimate(256), Tier.NVME)).isCloseTo(ALL / 2, withinPercentage(15));
    }

    @Test
    void theDriveSeesOnlyWhatBothHbmAndDramMiss() {
        Estimate allOnHost =
                planner(Map.of(Tier.HBM, "360MB", Tier.DRAM, "2GB")).estimate(1);
        Estimate overDrive = planner(Map.of(Tier.HBM, "360MB", Tier.DRAM, "640MB", Tier.NVME, "1TB@1GB/s"))
                .estimate(1);

        double uploaded = read(allOnHost, Tier.DRAM);
        assertThat(uploaded).isBetween(0.2 * A_TOKEN_USES, 0.7 * A_TOKEN_USES);
        assertThat(allOnHost.stalledSeconds()).isCloseTo(uploaded / 10e9, withinPercentage(5));
        assertThat(read(overDrive, Tier.DRAM)).isCloseTo(uploaded, withinPercentage(1));
        assertThat(read(overDrive, Tier.NVME)).isBetween(1.0, uploaded / 2);
    }

    @Test
    void whatEveryTokenReadsStreamsOverTheSameDrive() {
        Estimate estimate =
                planner(Map.of(Tier.DRAM, "104MB", Tier.NVME, "1TB@1GB/s")).estimate(1);

        assertThat(read(estimate, Tier.NVME)).isCloseTo(DENSE / 2 + A_TOKEN_USES, withinPercentage(15));
        assertThat(estimate.secondsPerStep()).isGreaterThanOrEqualTo(read(estimate, Tier.NVME) / 1e9);
    }

    @Test
    void aTimelineShowsTheExpertsReadsAndStalls() {
        Planner planner = planner(Map.of(Tier.DRAM, "520MB", Tier.NVME, "1TB@1GB/s"));
        Estimate estimate = planner.estimate(1);
        Timeline timeline = planner.timeline(estimate);

        List<Double> read = timeline.bytesRead(Tier.NVME);
        assertThat(read.getLast() - read.getFirst()).isCloseTo(read(estimate, Tier.NVME), withinPercentage(1));
        assertThat(timeline.stalledSeconds().getLast()).isCloseTo(estimate.stalledSeconds(), withinPercentage(1));
        assertThat(timeline.used(Tier.DRAM).getLast()).isCloseTo(520e6, withinPercentage(2));
    }

    @Test
    void aGpusExpertsNeedACopyBelow() {
        assertThatThrownBy(
                        () -> planner(Map.of(Tier.HBM, "1GB", Tier.DRAM, "1GB")).estimate(1))
                .hasMessageContainingAll("1.28 GB of experts", "add --nvme");
    }
}

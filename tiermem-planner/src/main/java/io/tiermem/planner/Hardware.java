package io.tiermem.planner;

import io.tiermem.api.Tier;
import io.tiermem.sim.Profile;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One configuration. A tier that is not listed does not exist.
 *
 * @param tiers HBM for each GPU, and the others for all of them together
 * @param gpus how many split each layer between them; 1 without HBM, where the host computes
 * @param link each GPU's link to the host, or null for no limit
 * @param flops of each GPU, or of the host
 * @param measured stands in for the bandwidth of the memory that the engine computes from
 */
public record Hardware(
        Map<Tier, Profile> tiers,
        int gpus,
        @Nullable Profile link,
        double flops,
        @Nullable Measured measured) {
    /** The assumed rate of a host's processors. */
    public static final double HOST_FLOPS = 2e12;

    public Hardware {
        if (!tiers.containsKey(Tier.HBM) && !tiers.containsKey(Tier.DRAM)) {
            throw Errors.badInput(
                    "there is no memory to compute from; give --hbm or --dram, as in --hbm h100, or --here for this machine");
        }
        if (measured != null && measured.contended() && !tiers.containsKey(Tier.NVME)) {
            throw Errors.badInput("--contended gives the speed of a drive, but there is none; add --nvme");
        }
        tiers = Collections.unmodifiableMap(new EnumMap<>(tiers));
    }

    /** Returns the tier that the engine computes from. */
    Tier top() {
        return has(Tier.HBM) ? Tier.HBM : Tier.DRAM;
    }

    boolean has(Tier tier) {
        return tiers.containsKey(tier);
    }

    /** Returns the bytes of a tier, over all GPUs. */
    public double capacity(Tier tier) {
        return has(tier) ? profile(tier).capacity() * copies(tier) : 0;
    }

    /** Returns the bytes that a tier reads in a second, over all GPUs. */
    public double bandwidth(Tier tier) {
        return profile(tier).bandwidth() * copies(tier);
    }

    double linkBandwidth() {
        return link == null ? Double.POSITIVE_INFINITY : link.bandwidth() * gpus;
    }

    Profile profile(Tier tier) {
        return Objects.requireNonNull(tiers.get(tier));
    }

    private double copies(Tier tier) {
        return tier == Tier.HBM ? gpus : 1;
    }

    /** Returns the drive's bytes a second while the engine's threads run, which they also do as they wait. */
    double driveBesideCompute() {
        return measured != null && measured.contended() ? measured.driveBesideCompute() : bandwidth(Tier.NVME);
    }

    Hardware withDrive(double bytesPerSecond) {
        return with(Tier.NVME, profile(Tier.NVME).withBandwidth(bytesPerSecond));
    }

    /** Returns the hardware with so many bytes of a tier, over all GPUs. */
    public Hardware withCapacity(Tier tier, double bytes) {
        return with(tier, profile(tier).withCapacity((long) (bytes / copies(tier))));
    }

    private Hardware with(Tier tier, Profile profile) {
        Map<Tier, Profile> changed = new EnumMap<>(tiers);
        changed.put(tier, profile);
        return new Hardware(changed, gpus, link, flops, measured);
    }

    /** Returns a short name, such as {@code 4 x L40S 48 GB + CXL 4 TB}. */
    public String name() {
        return tiers.keySet().stream()
                .map(tier -> (tier == Tier.HBM ? gpus + " x " + profile(tier).name() : Units.name(tier)) + " "
                        + Units.size((double) profile(tier).capacity()))
                .collect(Collectors.joining(" + "));
    }
}

package io.tiermem.planner;

import io.tiermem.api.Sizes;
import io.tiermem.api.Tier;
import io.tiermem.sim.Profile;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Hardware by name, and tiers as a user writes them. docs/planner.md has the sources. */
public final class Catalog {
    /** A GPU: its memory, its link to the host, its dense BF16 rate and its price in dollars. */
    public record Gpu(Profile memory, Profile link, double flops, double price) {}

    private static final Profile PCIE_4_X16 = Profile.of("PCIe 4.0 x16", 32e9, Profile.PCIE_5_X16.latency());

    public static final Gpu H100 = new Gpu(Profile.H100_HBM, Profile.PCIE_5_X16, 989e12, 30_000);

    private static final Gpu L40S = new Gpu(
            Profile.of("L40S", 864e9, Profile.H100_HBM.latency()).withCapacity("48GB"), PCIE_4_X16, 362e12, 8_000);

    private static final Map<Tier, Map<String, Profile>> TIERS = Map.of(
            Tier.HBM, Map.of("h100", H100.memory, "l40s", L40S.memory),
            Tier.DRAM, Map.of("ddr5", Profile.DDR5),
            Tier.CXL, Map.of("cxl3", Profile.CXL_3_X16, "cxl2", Profile.CXL_2_X16),
            Tier.NVME, Map.of("gen5", Profile.NVME_GEN5));

    private static final Map<Tier, Profile> USUAL = Map.of(
            Tier.HBM, H100.memory, Tier.DRAM, Profile.DDR5, Tier.CXL, Profile.CXL_3_X16, Tier.NVME, Profile.NVME_GEN5);

    private static final Map<String, Profile> LINKS = Map.of(
            "pcie4", PCIE_4_X16,
            "pcie5", Profile.PCIE_5_X16,
            "nvlink4", Profile.NVLINK_4,
            "ethernet800", Profile.ETHERNET_800G);

    private Catalog() {}

    /** Reads {@code SIZE@BANDWIDTH}, {@code SIZE@NAME}, {@code SIZE} or {@code NAME}. */
    public static Profile tier(Tier tier, String text) {
        Map<String, Profile> named = TIERS.getOrDefault(tier, Map.of());
        Profile usual = USUAL.getOrDefault(tier, Profile.DDR5);
        String[] parts = text.strip().split("\\s*@\\s*", -1);
        Profile profile = named.get(parts[parts.length - 1].toLowerCase(Locale.ROOT));
        if (profile != null && parts.length == 1) {
            return profile;
        } else if (parts.length > 2 || !parts[0].matches("[\\d.][^/]*")) {
            throw Errors.badInput("'" + text + "' is not a tier; write it like 80GB@128GB/s, or name one of "
                    + new TreeSet<>(named.keySet()));
        } else if (profile == null) {
            profile = parts.length == 1
                    ? usual
                    : Profile.of(Units.name(tier), Units.bandwidth(parts[1]), usual.latency());
        }
        long capacity = Sizes.parse(parts[0]);
        if (capacity < 2 << 20) {
            throw Errors.badInput("'" + parts[0] + "' holds no page of 2 MiB; give a size with its unit, such as 80GB");
        }
        return profile.withCapacity(capacity);
    }

    /** Reads a link's name or bandwidth, or {@code none}, which sets no limit and gives null. */
    public static @Nullable Profile link(String text) {
        String name = text.toLowerCase(Locale.ROOT);
        if (name.equals("none") || LINKS.containsKey(name)) {
            return LINKS.get(name);
        } else if (!text.matches("[\\d.].*")) {
            throw Errors.badInput("'" + text + "' is not a link; write it like 64GB/s, or name none or one of "
                    + new TreeSet<>(LINKS.keySet()));
        }
        return Profile.of("link", Units.bandwidth(text), Duration.ofNanos(5_000));
    }

    /** Returns the GPU that has this kind of memory, if it is a named one. */
    public static Optional<Gpu> gpu(Profile memory) {
        return List.of(H100, L40S).stream()
                .filter(gpu -> gpu.memory.name().equals(memory.name()))
                .findFirst();
    }
}

package io.tiermem.planner;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Tier;
import io.tiermem.sim.Profile;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The experts that are leased on demand: where they lie, and what a pass reads of them.
 *
 * <p>What every token reads comes first in each tier, and the experts get the rest. A GPU caches them over the host, whose
 * DRAM and CXL are one cache over the drive. The engine waits for a layer's misses before it computes any of its experts.
 *
 * @param held bytes by tier, over all GPUs
 * @param read the bytes that a pass takes from each tier
 * @param waitSeconds for those, in a pass
 */
record CachedExperts(Map<Tier, Double> held, Map<Tier, Double> read, double waitSeconds) {
    static final CachedExperts NONE = new CachedExperts(Map.of(), Map.of(), 0);

    /** From this share of the experts up, a pass has them all in its plan, and they are prefetched. */
    static final double ALL_EXPERTS = 0.9;

    private static final List<Tier> HOST = List.of(Tier.DRAM, Tier.CXL);

    /** Beside a dense part that streams, its window takes this much more of the tier below than its overflow. */
    private static final double WINDOW = 1.1;

    /** Returns whether a pass that uses a share of the experts leases them on demand, and can miss. */
    static boolean needed(Model model, Hardware hardware, double kv, double expertsUsed) {
        double fastest = hardware.has(Tier.HBM) ? hardware.capacity(Tier.HBM) : hostCapacity(hardware);
        return expertsUsed < ALL_EXPERTS && model.bytesRead(1) + kv > fastest;
    }

    /** Replays a batch beside so many bytes of KV, with about so many uses of an expert. */
    static CachedExperts of(Model model, Hardware hardware, Conversation conversation, int batch, double kv, int uses) {
        double all = model.bytesRead(1) - model.denseBytes();
        Map<Tier, Double> held = room(model, hardware, model.denseBytes() + kv, all);
        double onHost =
                HOST.stream().mapToDouble(tier -> held.getOrDefault(tier, 0.0)).sum();
        if (onHost < all && !hardware.has(Tier.NVME)) {
            throw Errors.doesNotFit("the host must keep a copy of all " + Units.size(all) + " of experts, since they"
                    + " come and go in the GPU, and has room for " + Units.size(onHost)
                    + "; enlarge --dram or --cxl, or add --nvme");
        }
        List<Double> shares = new ArrayList<>(List.of(onHost / all));
        if (hardware.has(Tier.HBM)) {
            shares.addFirst(held.getOrDefault(Tier.HBM, 0.0) / all);
        }
        List<ExpertMisses> misses = ExpertMisses.replay(conversation, model, batch, shares, uses);
        Map<Tier, Double> read = new EnumMap<>(Tier.class);
        double wait = 0;
        if (hardware.has(Tier.NVME)) {
            ExpertMisses host = misses.getLast();
            read.put(Tier.NVME, host.experts() * all);
            wait += host.experts() * all / hardware.driveBesideCompute()
                    + host.layers() * model.expertLayers() * latency(hardware.profile(Tier.NVME));
        }
        if (hardware.has(Tier.HBM)) {
            double uploaded = misses.getFirst().experts() * all;
            double fromHost = 0;
            for (Tier tier : HOST) {
                if (held.getOrDefault(tier, 0.0) > 0) {
                    double bytes = uploaded * held.getOrDefault(tier, 0.0) / onHost;
                    read.put(tier, bytes);
                    fromHost += bytes / hardware.bandwidth(tier);
                }
            }
            Profile link = hardware.link();
            wait += Math.max(fromHost, uploaded / hardware.linkBandwidth())
                    + (link == null ? 0 : misses.getFirst().layers() * model.expertLayers() * latency(link));
        }
        return new CachedExperts(held, read, wait);
    }

    /** Divides each memory between the dense bytes and the experts. Where the engine computes, one token's must fit. */
    private static Map<Tier, Double> room(Model model, Hardware hardware, double dense, double experts) {
        double least = (double) model.bytesPerExpert() * model.expertsChosen();
        if (hardware.capacity(hardware.top()) <= least) {
            throw Errors.doesNotFit("a token's experts need " + Units.size(least) + " in one layer; enlarge --"
                    + Units.key(hardware.top()));
        }
        Map<Tier, Double> room = new EnumMap<>(Tier.class);
        double denseLeft = dense;
        double expertsLeft = experts;
        for (Tier tier : List.of(Tier.HBM, Tier.DRAM, Tier.CXL)) {
            if (hardware.has(tier)) {
                double capacity = hardware.capacity(tier);
                double taken =
                        Math.min(expertsLeft, Math.max(tier == hardware.top() ? least : 0, capacity - denseLeft));
                room.put(tier, taken);
                denseLeft = Math.max(0, denseLeft - (capacity - taken)) * (tier == Tier.HBM ? WINDOW : 1);
                expertsLeft -= tier == Tier.HBM ? 0 : taken; // The host keeps its own copy of what a GPU has.
            }
        }
        return room;
    }

    private static double hostCapacity(Hardware hardware) {
        return HOST.stream().mapToDouble(hardware::capacity).sum();
    }

    private static double latency(Profile profile) {
        return profile.latency().toNanos() / 1e9;
    }

    /** Returns the hardware that is left for everything else. A page more makes up for rounding. */
    Hardware rest(Hardware hardware) {
        Hardware rest = hardware;
        for (var each : held.entrySet()) {
            rest = rest.withCapacity(each.getKey(), hardware.capacity(each.getKey()) - each.getValue() + PAGE_SIZE);
        }
        return rest;
    }

    /** Returns the part of one among several GPUs. */
    CachedExperts forOneOf(int gpus) {
        return new CachedExperts(divided(held, gpus), divided(read, gpus), waitSeconds);
    }

    private static Map<Tier, Double> divided(Map<Tier, Double> bytes, int parts) {
        return bytes.entrySet().stream().collect(Collectors.toMap(Map.Entry::getKey, each -> each.getValue() / parts));
    }

    /** Returns whether they are cached here, and so are no part of the plan. */
    boolean onDemand() {
        return !held.isEmpty();
    }

    double held(Tier tier) {
        return held.getOrDefault(tier, 0.0);
    }

    double read(Tier tier) {
        return read.getOrDefault(tier, 0.0);
    }
}

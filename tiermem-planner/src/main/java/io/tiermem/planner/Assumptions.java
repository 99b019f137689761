package io.tiermem.planner;

import static io.tiermem.planner.Units.number;
import static io.tiermem.planner.Units.size;

import io.tiermem.api.Tier;
import io.tiermem.sim.Profile;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/** Everything that a planner's answer rests on, in sentences. */
public final class Assumptions {
    private Assumptions() {}

    /** Returns those that hold for any hardware. */
    public static List<String> ofWork(Model model, Workload workload) {
        List<String> lines = new ArrayList<>();
        lines.add("Emulated: the production scheduler on a virtual clock. Rates are peaks, which real hardware does not"
                + " reach, and no memory is set aside for activations.");
        lines.add("The weights take " + size((double) model.bytes()) + ". A pass goes over "
                + size(model.bytesRead(1)) + " in " + model.steps().size() + " steps, with 2 operations for each token"
                + " and active parameter"
                + (model.attentionWidth() > 0 ? ", plus attention." : "; attention's own arithmetic is not counted."));
        Conversation routing = workload.routing();
        if (routing != null) {
            lines.add("A token uses " + number(routing.meanChosen()) + " of a layer's " + model.expertsPerLayer()
                    + " experts of " + size((double) model.bytesPerExpert()) + ", " + routing.origin() + ". They are"
                    + " cached whole by the runtime's policy, and a layer waits for those that are missing. A pass that"
                    + " uses " + Units.percent(CachedExperts.ALL_EXPERTS) + " of them prefetches them all.");
        }
        lines.add("Prompts have " + number(workload.context()) + " tokens, and those of a batch arrive together. "
                + (workload.output() == 0
                        ? "Tokens/s and cost count decoding alone (--output adds the prompts)."
                        : "Answers have " + number(workload.output()) + "; tokens/s and cost include the prompts."));
        lines.add(kv(model.kv()));
        lines.add("A GPU streams through a window that is mapped once, and its driver's calls run in series. Large"
                + " models are emulated with larger pages, at the same cost for each byte (--page-size).");
        return lines;
    }

    private static String kv(Kv kv) {
        if (kv.bytes(1) == 0) {
            return "There is no KV cache (--kv-per-token), which flatters large batches.";
        }
        return "KV takes " + size((double) kv.bytesPerToken()) + " a token"
                + (kv.windowBytes() > 0
                        ? ", and " + size((double) kv.bytesPerTokenPastWindow()) + " once its sliding windows are full"
                        : "")
                + (kv.stateBytes() > 0 ? "; a sequence also has " + size((double) kv.stateBytes()) + " of state" : "")
                + ". Each step reads all of it, and it is tiered like the weights.";
    }

    /** Returns those of one configuration. */
    public static List<String> ofHardware(Hardware hardware, Prices prices) {
        var tiers = new StringJoiner(", ", "The only tiers are ", ".");
        hardware.tiers()
                .forEach((tier, profile) -> tiers.add(Units.name(tier) + " " + size((double) profile.capacity())
                        + " at " + size(profile.bandwidth()) + "/s" + (tier == Tier.HBM ? " on each GPU" : "")));
        return List.of(tiers.toString(), engine(hardware), cost(hardware, prices));
    }

    private static String engine(Hardware hardware) {
        String rate = number(hardware.flops() / 1e12) + " TFLOPS";
        Profile link = hardware.link();
        String text = !hardware.has(Tier.HBM)
                ? "The host computes at " + rate + (hardware.has(Tier.CXL) ? ", and reads CXL in place." : ".")
                : "A GPU computes at " + rate + ", and its link to the host "
                        + (link == null ? "sets no limit (--link)." : "carries " + size(link.bandwidth()) + "/s.");
        if (hardware.gpus() > 1) {
            text += " The GPUs split each layer, share the host's tiers, and exchange results at no cost.";
        }
        Measured measured = hardware.measured();
        if (measured != null) {
            text += " As measured, a step takes " + number(measured.seconds()) + " s in memory"
                    + (measured.contended()
                            ? ", and " + number(measured.secondsBesideDrive())
                                    + " s beside the drive, which then reads " + size(measured.driveBesideCompute())
                                    + "/s."
                            : ".");
        }
        return text;
    }

    private static String cost(Hardware hardware, Prices prices) {
        if (prices.hourly() > 0) {
            return "It is rented for $" + number(prices.hourly()) + " an hour, and always busy.";
        }
        var parts = new StringJoiner(", ");
        for (Tier tier : hardware.tiers().keySet()) {
            parts.add(
                    switch (tier) {
                        case HBM -> "$" + number(prices.gpu()) + " a GPU";
                        case DRAM -> "$" + number(prices.dram()) + " a GB of DRAM";
                        case CXL -> "$" + number(prices.cxl()) + " a GB of CXL";
                        case NVME -> "$" + number(prices.nvme()) + " a GB of NVMe";
                    });
        }
        return "It costs $" + number(prices.purchase(hardware)) + " (" + parts + ", $" + number(prices.host())
                + " for the host), over " + number(prices.years()) + " years, always busy. Power is not counted.";
    }
}

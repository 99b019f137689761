package io.tiermem.cli;

import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.planner.Catalog;
import io.tiermem.planner.Hardware;
import io.tiermem.planner.Measured;
import io.tiermem.planner.Prices;
import io.tiermem.planner.Units;
import io.tiermem.sim.Profile;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Stack;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.IParameterConsumer;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.TypeConversionException;

/** The options of {@code plan} that describe one configuration. Each takes one value. */
final class HardwareOptions {
    @Option(names = "--hbm", paramLabel = "TIER", description = "Each GPU's memory: 80GB@3500GB/s, h100 or l40s.")
    @Nullable
    String hbm;

    @Option(names = "--dram", paramLabel = "TIER", description = "The host's memory: 512GB@300GB/s or ddr5.")
    @Nullable
    String dram;

    @Option(names = "--cxl", paramLabel = "TIER", description = "CXL memory: 4TB@128GB/s, cxl3 or 4TB@cxl2.")
    @Nullable
    String cxl;

    @Option(names = "--nvme", paramLabel = "TIER", description = "The drives: 8TB@14GB/s or gen5.")
    @Nullable
    String nvme;

    @Option(names = "--gpus", paramLabel = "N", converter = Values.Count.class, description = "GPUs. Default: 1.")
    int gpus = 1;

    @Option(
            names = "--link",
            paramLabel = "LINK",
            description = "Each GPU's link to the host: 64GB/s, pcie4, pcie5, nvlink4, ethernet800 or none."
                    + " Default: a named GPU's own, or else none.")
    @Nullable
    String link;

    @Option(
            names = "--tflops",
            paramLabel = "RATE",
            converter = Values.Positive.class,
            description = "Compute of each GPU, or of the host. Default: the GPU's peak, 989, or 2 for a host.")
    double tflops;

    @Option(
            names = "--step-seconds",
            paramLabel = "S",
            converter = Values.Positive.class,
            description = "The measured time of a token with the whole model in memory.")
    double stepSeconds;

    @Option(
            names = "--contended",
            paramLabel = "S@SPEED",
            description = "That time and the drive's speed, measured side by side: 0.96@2.3GB/s.")
    @Nullable
    String contended;

    @Option(
            names = "--gpu-price",
            paramLabel = "USD",
            converter = Values.Amount.class,
            description = "Each GPU, with its memory. Default: 30000, or 8000 for l40s.")
    @Nullable
    Double gpuPrice;

    @Option(
            names = "--host-price",
            paramLabel = "USD",
            converter = Values.Amount.class,
            description = "The rest of the machine. Default: 0.")
    double hostPrice;

    @Option(
            names = "--hourly",
            paramLabel = "USD",
            converter = Values.Positive.class,
            description = "The rent of the whole configuration, instead of prices.")
    double hourly;

    /** Takes the hardware options that follow {@code --vs} as another configuration. */
    static final class Versus implements IParameterConsumer {
        @Override
        @SuppressWarnings("JdkObsolete") // Picocli's signature.
        public void consumeParameters(Stack<String> args, ArgSpec option, CommandSpec command) {
            var other = new HardwareOptions();
            CommandLine parser = new CommandLine(other).setExpandAtFiles(false).setOverwrittenOptionsAllowed(true);
            List<String> own = new ArrayList<>();
            while (!args.isEmpty()
                    && parser.getCommandSpec()
                            .optionsMap()
                            .containsKey(args.peek().replaceFirst("=.*", ""))) {
                own.add(args.pop());
                if (!own.getLast().contains("=") && !args.isEmpty()) {
                    own.add(args.pop());
                }
            }
            if (own.isEmpty()) {
                throw new ParameterException(
                        command.commandLine(), "--vs needs hardware after it, as in --vs --hbm h100");
            }
            try {
                parser.parseArgs(own.toArray(String[]::new));
            } catch (ParameterException e) {
                throw new ParameterException(command.commandLine(), e.getMessage(), e);
            }
            option.<List<HardwareOptions>>getValue().add(other);
        }
    }

    /** Returns the configuration. A host that was measured gives whatever the options leave out. */
    Hardware hardware(@Nullable Hardware host) {
        Map<Tier, Profile> tiers = new EnumMap<>(Tier.class);
        if (host != null) {
            tiers.putAll(host.tiers());
        }
        put(tiers, Tier.HBM, hbm);
        put(tiers, Tier.DRAM, dram);
        put(tiers, Tier.CXL, cxl);
        put(tiers, Tier.NVME, nvme);
        if (hbm == null && (gpus > 1 || link != null)) {
            throw badInput("--gpus and --link need a GPU; add --hbm");
        } else if (gpus > 4096) {
            throw badInput("cannot split a layer among " + gpus + " GPUs; give up to 4096");
        }
        Optional<Catalog.Gpu> named = named();
        double hostFlops = host == null ? Hardware.HOST_FLOPS : host.flops();
        double peak = hbm == null ? hostFlops : named.orElse(Catalog.H100).flops();
        return new Hardware(
                tiers,
                gpus,
                link != null ? Catalog.link(link) : named.map(Catalog.Gpu::link).orElse(null),
                tflops > 0 ? tflops * 1e12 : peak,
                measured());
    }

    private static void put(Map<Tier, Profile> tiers, Tier tier, @Nullable String text) {
        if (text != null) {
            Profile given = Catalog.tier(tier, text);
            Profile measured = tiers.get(tier);
            boolean sizeAlone = text.matches("\\s*[\\d.][^@]*");
            tiers.put(tier, measured != null && sizeAlone ? measured.withCapacity(given.capacity()) : given);
        }
    }

    private Optional<Catalog.Gpu> named() {
        return Optional.ofNullable(hbm).flatMap(text -> Catalog.gpu(Catalog.tier(Tier.HBM, text)));
    }

    private @Nullable Measured measured() {
        if (contended == null) {
            return stepSeconds > 0 ? Measured.alone(stepSeconds) : null;
        }
        String[] parts = contended.split("s?@", -1);
        if (parts.length != 2 || stepSeconds == 0) {
            throw badInput("--contended goes with --step-seconds, as in --step-seconds 0.6 --contended 0.96@2.3GB/s");
        }
        try {
            return new Measured(stepSeconds, new Values.Positive().convert(parts[0]), Units.bandwidth(parts[1]));
        } catch (TypeConversionException e) {
            throw badInput("in --contended, " + e.getMessage());
        }
    }

    /** Completes the prices that all configurations share. A GPU with other memory than its model's pays the difference. */
    Prices prices(Prices shared, double hbmPerGb) {
        Catalog.Gpu like = named().orElse(Catalog.H100);
        // Sizes within a tenth count as the same, as 80 GB and 80 GiB are in data sheets.
        double more = hbm == null
                ? 0
                : (double) Catalog.tier(Tier.HBM, hbm).capacity()
                        - like.memory().capacity();
        double extra = Math.abs(more) < like.memory().capacity() / 10.0 ? 0 : more / 1e9 * hbmPerGb;
        double gpu = Objects.requireNonNullElse(gpuPrice, Math.max(0, like.price() + extra));
        return new Prices(gpu, hostPrice, shared.dram(), shared.cxl(), shared.nvme(), shared.years(), hourly);
    }

    private static TierMemException badInput(String message) {
        return new TierMemException(TierMemException.Reason.BAD_INPUT, message);
    }
}

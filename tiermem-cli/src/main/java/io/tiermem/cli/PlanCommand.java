package io.tiermem.cli;

import io.tiermem.api.TierMemException;
import io.tiermem.planner.Conversation;
import io.tiermem.planner.Hardware;
import io.tiermem.planner.Model;
import io.tiermem.planner.ModelShapes;
import io.tiermem.planner.Planner;
import io.tiermem.planner.Prices;
import io.tiermem.planner.Reuse;
import io.tiermem.planner.Traffic;
import io.tiermem.planner.Units;
import io.tiermem.planner.Workload;
import io.tiermem.trace.RoutingFile;
import io.tiermem.trace.TraceFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Says what a model would do on hardware that is not here. */
@Command(
        name = "plan",
        description = "Estimate a model's speed and cost on given tiers, by emulation.",
        sortOptions = false,
        abbreviateSynopsis = true,
        footer = {
            "",
            "Try: ./tiermem plan MODEL --here",
            "     ./tiermem plan --weights 140GB --layers 80 --hbm 80GB@3500GB/s --cxl 4TB@128GB/s"
        })
final class PlanCommand implements Runnable {
    private final Terminal terminal;
    private final ModelLocator models;

    @Spec
    @SuppressWarnings("NullAway.Init") // Picocli sets it.
    CommandSpec spec;

    @Parameters(
            arity = "0..1",
            paramLabel = "MODEL",
            description = "A folder, a config.json, a file of weights, a hub name that is in the cache, or demo.")
    @Nullable
    String path;

    @Option(names = "--model", paramLabel = "MODEL", description = "The same, as an option.")
    @Nullable
    String modelOption;

    @Option(
            names = "--weights",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "Instead of a model: the size of a dense one.")
    @Nullable
    Long weights;

    @Option(names = "--layers", paramLabel = "N", converter = Values.Count.class, description = "Its layers.")
    int layers;

    @Option(
            names = "--bits",
            paramLabel = "N",
            converter = Values.Positive.class,
            description = "Bits of each weight. Default: the model's, or 16.")
    double bits;

    @Option(
            names = "--kv-per-token",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "KV of a token, over all layers. Default: the model's, or none.")
    @Nullable
    Long kvPerToken;

    @Option(
            names = "--routing",
            paramLabel = "FILE",
            description = "A CSV trace of the experts that tokens choose. Default: a seeded, skewed routing.")
    @Nullable
    String routing;

    @Option(names = "--here", description = "Measure this machine's memory and drive; other options override them.")
    boolean here;

    @Mixin
    HardwareOptions hardware = new HardwareOptions();

    @Option(
            names = "--vs",
            paramLabel = "HARDWARE",
            parameterConsumer = HardwareOptions.Versus.class,
            description = "Compare with another configuration: the options from --hbm to --hourly that follow.")
    List<HardwareOptions> others = new ArrayList<>();

    @Option(
            names = "--batch",
            paramLabel = "N",
            split = ",",
            converter = Values.Count.class,
            description = "Sequences decoded together; one size or a list. Default: 1.")
    List<Integer> batches = new ArrayList<>();

    @Option(names = "--sweep", description = "Add the batch sizes 1, 2, 4 and so on to 4096.")
    boolean sweep;

    @Option(
            names = "--context",
            paramLabel = "TOKENS",
            converter = Values.Count.class,
            description = "The length of a prompt. Default: the trace's mean, or 1024.")
    int context;

    @Option(
            names = "--output",
            paramLabel = "TOKENS",
            converter = Values.Count.class,
            description = "The length of an answer. With it or a trace, tokens/s and cost include the prompts.")
    int output;

    @Option(
            names = "--trace",
            paramLabel = "FILE",
            description = "Requests in Mooncake's format, for their lengths and the hits of a prefix cache.")
    @Nullable
    String trace;

    @Option(
            names = "--block-tokens",
            paramLabel = "N",
            converter = Values.Count.class,
            description = "Of each id in the trace. Default: 512, unless its lengths say otherwise.")
    int blockTokens;

    @Option(
            names = "--hit-rate",
            paramLabel = "SHARE",
            converter = Values.Share.class,
            description = "Instead of a trace: the share of each prompt that the slowest tier has cached.")
    double hitRate;

    @Option(
            names = "--hbm-price",
            paramLabel = "USD",
            converter = Values.Amount.class,
            description = "A GB more or less than a GPU usually has. Default: 17.5.")
    double hbmPrice = 17.5;

    @Option(
            names = "--dram-price",
            paramLabel = "USD",
            converter = Values.Amount.class,
            description = "A GB. Default: 6.5.")
    double dramPrice = Prices.DEFAULT.dram();

    @Option(
            names = "--cxl-price",
            paramLabel = "USD",
            converter = Values.Amount.class,
            description = "A GB. Default: 6.5.")
    double cxlPrice = Prices.DEFAULT.cxl();

    @Option(
            names = "--nvme-price",
            paramLabel = "USD",
            converter = Values.Amount.class,
            description = "A GB. Default: 0.1.")
    double nvmePrice = Prices.DEFAULT.nvme();

    @Option(
            names = "--years",
            paramLabel = "N",
            converter = Values.Positive.class,
            description = "The life of the hardware. Default: 3.")
    double years = Prices.DEFAULT.years();

    @Option(
            names = "--page-size",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "Of the emulation: 2MiB is the runtime's own, and slow. Default: by the model's size.")
    long pageSize;

    @Mixin
    JsonOption json = new JsonOption();

    @Mixin
    ReportOption html = new ReportOption();

    PlanCommand(Terminal terminal, ModelLocator models) {
        this.terminal = terminal;
        this.models = models;
    }

    @Override
    public void run() {
        html.check();
        Model model = model();
        List<String> notes = new ArrayList<>();
        Workload workload = routed(workload(model, notes), model);
        Hardware host = here ? measureHost(notes) : null;
        var shared = new Prices(0, 0, dramPrice, cxlPrice, nvmePrice, years, 0);
        List<Planner> planners = asUsage(() -> Stream.concat(Stream.of(hardware), others.stream())
                .map(each -> new Planner(
                        model,
                        each.hardware(each.equals(hardware) ? host : null),
                        each.prices(shared, hbmPrice),
                        workload,
                        pageSize))
                .toList());
        List<Integer> sizes = Stream.concat(batches.stream(), sweep ? Planner.DOUBLING.stream() : Stream.of())
                .distinct()
                .toList();
        var report = PlanReport.of(planners, sizes.isEmpty() ? List.of(1) : sizes, notes);
        html.write(() -> new PlanPage(report).build(path != null ? path : modelOption));
        if (json.on) {
            terminal.printJson(report.toJson());
        } else {
            report.print(terminal.out());
        }
    }

    private Model model() {
        String name = path != null ? path : modelOption;
        if ((path != null && modelOption != null)
                || (name == null ? weights == null || layers == 0 : weights != null || layers > 0)) {
            throw usage("give one model: a folder, a config.json, or --weights SIZE with --layers N");
        } else if (bits != 0 && (bits < 1 || bits > 64)) {
            throw usage("a weight cannot have " + Units.number(bits) + " bits; give from 1 to 64");
        }
        Model model = name != null
                ? ModelShapes.read(models.findShape(name), bits)
                : asUsage(() -> Model.dense(Objects.requireNonNull(weights), layers, bits > 0 ? bits : 16));
        return kvPerToken == null ? model : model.withKvBytesPerToken(kvPerToken);
    }

    /** Measures the drive that holds the model, or else that of the cache, where a model would be downloaded. */
    private Hardware measureHost(List<String> notes) {
        Path folder = Optional.ofNullable(path != null ? path : modelOption)
                .map(name -> models.findShape(name).toAbsolutePath())
                .map(found -> Files.isDirectory(found) ? found : found.getParent())
                .filter(Files::isWritable)
                .orElseGet(models.environment()::createOwnCache);
        notes.add("--here measured the memory and the drive of " + folder + ", but no engine: what each processor"
                + " can compute is assumed. Give --step-seconds or --tflops if you know yours, and --hbm for a GPU.");
        return ThisMachine.measure(folder);
    }

    private Workload routed(Workload workload, Model model) {
        return routing == null
                ? workload
                : workload.withRouting(Conversation.recorded(
                        RoutingFile.read(models.environment().expand(routing)), model));
    }

    private Workload workload(Model model, List<String> notes) {
        if (trace != null) {
            return traced(model, models.environment().expand(trace), notes);
        } else if (blockTokens > 0) {
            throw usage("--block-tokens describes a trace; add --trace");
        }
        int prompt = context > 0 ? context : Workload.DEFAULT_CONTEXT;
        if (hitRate == 0) {
            return Workload.of(prompt, output);
        }
        requireKv(model);
        notes.add("Where there is a tier below the fastest, the slowest has " + Units.percent(hitRate)
                + " of each prompt cached. That KV is loaded before the rest is computed.");
        return new Workload(prompt, output, new Reuse.Given(hitRate), null);
    }

    private Workload traced(Model model, Path file, List<String> notes) {
        if (hitRate > 0) {
            throw usage("--hit-rate stands in for a trace; give one of the two");
        }
        var traffic = new Traffic(TraceFile.read(file), blockTokens);
        notes.add(
                model.kv().bytes(1) > 0
                        ? traffic.assumption()
                        : "Only the trace's lengths are used. A prefix cache needs --kv-per-token.");
        return new Workload(
                context > 0 ? context : traffic.context(),
                output > 0 ? output : traffic.output(),
                model.kv().bytes(1) > 0 ? traffic : Reuse.NONE,
                null);
    }

    private void requireKv(Model model) {
        if (model.kv().bytes(1) == 0) {
            throw usage("a prefix cache needs the size of a token's KV; give --kv-per-token, or a config.json");
        }
    }

    /** Reports what an option's value is refused for as a bad command line. */
    private <T> T asUsage(Supplier<T> parse) {
        try {
            return parse.get();
        } catch (TierMemException e) {
            throw usage(String.valueOf(e.getMessage()));
        }
    }

    private ParameterException usage(String message) {
        return new ParameterException(spec.commandLine(), message);
    }
}

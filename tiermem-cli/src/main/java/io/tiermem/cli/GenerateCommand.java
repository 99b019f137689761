package io.tiermem.cli;

import io.tiermem.api.KvCache;
import io.tiermem.api.Stats;
import io.tiermem.api.TieredMemory;
import io.tiermem.chat.TextStream;
import io.tiermem.cli.report.Sampler;
import io.tiermem.jlama.internal.Baselines;
import io.tiermem.jlama.internal.LoadedModel;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.weights.ExpertCounts;
import io.tiermem.models.ModelFiles;
import io.tiermem.planner.Timeline;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Streams a model's answer, then reports what it cost. */
@Command(name = "generate", description = "Answer a prompt, and report where the bytes were.", sortOptions = false)
final class GenerateCommand implements Runnable {
    private final Terminal terminal;
    private final ModelLocator models;
    private final Timeline timeline = new Timeline();

    @Option(names = "--prompt", paramLabel = "TEXT", description = "Default: ${DEFAULT-VALUE}")
    String prompt = "Why is the sky blue?";

    @Mixin
    ModelOption model = new ModelOption();

    @Mixin
    RuntimeOptions runtime = new RuntimeOptions();

    @Mixin
    KvOptions kv = new KvOptions();

    @Option(
            names = "--tokens",
            paramLabel = "N",
            converter = Values.Count.class,
            description = "The most tokens to generate. Default: ${DEFAULT-VALUE}")
    int tokens = 128;

    @Option(
            names = "--temperature",
            paramLabel = "T",
            converter = Values.Temperature.class,
            description = "Higher values sample more freely. Default: 0, which is greedy.")
    float temperature;

    @Option(names = "--seed", paramLabel = "N", description = "Fixes the samples. Default: a random one.")
    long seed = ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE);

    @Option(
            names = "--baseline",
            paramLabel = "mmap",
            converter = Values.Baseline.class,
            description = "Run on the engine's own mmap instead of tiermem, to compare. No budget applies.")
    @Nullable
    String baseline;

    @Mixin
    JsonOption json = new JsonOption();

    @Mixin
    ReportOption html = new ReportOption();

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    GenerateCommand(Terminal terminal, ModelLocator models) {
        this.terminal = terminal;
        this.models = models;
    }

    @Override
    public void run() {
        kv.check(spec, baseline != null);
        html.check();
        GenerateReport report = baseline == null ? onTiermem() : onMmap();
        html.write(() -> GeneratePage.of(model.name, prompt, report, timeline));
        if (json.on) {
            terminal.printJson(report.toJson()
                    .put("model", model.name)
                    .put("baseline", baseline)
                    .put("seed", seed));
        } else {
            terminal.out().println();
            report.toTable().print(terminal.out());
        }
    }

    private Engines engines() {
        return new Engines(terminal, models, runtime);
    }

    private GenerateReport onTiermem() {
        try (TieredMemory memory = engines().startRuntime(model.name);
                Generator loaded = load(memory, models.fetch(model.name));
                Sampler _ = html.wanted() ? new Sampler(timeline, memory::stats) : null) {
            return generate(loaded, memory::stats);
        }
    }

    private Generator load(TieredMemory memory, Path path) {
        Consumer<KvCache.Builder> cache = kv.settings(models.environment());
        return ModelLocator.isGguf(path)
                ? new Generator.OnLlama(engines().loadGguf(memory, path, cache, false))
                : new Generator.OnJlama(LoadedModel.load(memory, path, cache));
    }

    private GenerateReport onMmap() {
        Path path = models.fetch(model.name);
        try (TieredMemory memory = InspectCommand.runtimeForHeaders();
                Generator loaded = loadBaseline(memory, path)) {
            return generate(loaded, () -> null);
        }
    }

    private Generator loadBaseline(TieredMemory headers, Path path) {
        if (ModelLocator.isGguf(path)) {
            return new Generator.OnLlama(GgufModel.loadStock(engines().library(headers, path), headers, path, false)
                    .prepare(GgufModel::requireGenerator));
        }
        // Jlama's own reader does not name what is wrong with a file, and trusts a header of up to 1 GiB.
        ModelFiles.open(headers, path).close();
        return new Generator.OnJlama(Baselines.mmap(path));
    }

    private GenerateReport generate(Generator loaded, Supplier<@Nullable Stats> stats) {
        PrintWriter screen = json.on ? terminal.err() : terminal.out();
        TextStream text = loaded.textStream();
        var meter = new TokenMeter(System::nanoTime, stats);
        int[] input = loaded.encode(prompt);
        Map<Integer, ExpertCounts> expertsAtFirst = new HashMap<>();
        Generator.Answer answer;
        try {
            answer = loaded.generate(input, tokens, temperature, seed, token -> {
                meter.tick();
                if (meter.tokens() == 1) {
                    expertsAtFirst.putAll(loaded.experts());
                }
                screen.print(text.add(token));
                screen.flush();
                terminal.requireReader();
            });
        } finally {
            if (meter.tokens() > 0) {
                screen.println(text.finish());
            }
        }
        return new GenerateReport(
                input,
                answer,
                decode(loaded, answer.tokens()),
                answer.tokens().length == tokens,
                loaded.byteSize(),
                meter,
                ExpertFigures.between(meter.tokens() == 0 ? loaded.experts() : expertsAtFirst, loaded.experts()));
    }

    private static String decode(Generator loaded, int[] tokens) {
        TextStream text = loaded.textStream();
        return IntStream.of(tokens).mapToObj(text::add).collect(Collectors.joining()) + text.finish();
    }
}

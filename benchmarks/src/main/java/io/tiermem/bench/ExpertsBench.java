package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.TierMem;
import io.tiermem.api.Sizes;
import io.tiermem.api.TieredMemory;
import io.tiermem.bench.GgufRun.Side;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.trace.RoutingFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** GGUF models larger than memory. Every side has the same libllama, the same threads and the same total memory. */
@Command(
        name = "experts",
        description = "A mixture of experts, a dense model and a table, each larger than memory, on llama.cpp.")
final class ExpertsBench extends Bench {
    static final int LAYERS = 24;
    static final int ROUNDS = 2;
    private static final int FIRST_ANSWER_TOKENS = 48;

    @Option(
            names = "--routing",
            paramLabel = "FILE",
            description = "A CSV trace of routing to follow. Default: a seeded one.")
    private @Nullable Path routing;

    @Option(names = "--layers", description = "Layers of the generated model. Default: 24.")
    private int layers = LAYERS;

    @Option(
            names = "--model",
            paramLabel = "FILE",
            description = "Measure this GGUF model instead, which routes for itself.")
    private @Nullable Path realModel;

    @Option(
            names = "--memory",
            paramLabel = "SIZE",
            description = "What the balloon leaves. Default: the model's size over 2.8.")
    private @Nullable String memory;

    /** A model, and the tokens that every side runs. */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    record Work(Libllama library, Path file, int[] prompt, int[] answer, int warmUp, int[] firstAnswer) {
        JsonNode run(Side side, long budget) throws IOException, InterruptedException {
            return new GgufRun(side, budget, file, prompt, answer, warmUp, firstAnswer).measure(library);
        }
    }

    @Override
    void measure(Path folder, Report report) throws Exception {
        if (layers < 4 || (realModel != null && routing != null)) {
            throw new IOException("give at least 4 --layers, and no --routing with a --model, which routes for itself");
        }
        var routed = new RoutedModel(layers, routing == null ? null : RoutingFile.read(routing));
        Libllama library = GgufRun.tunedLibrary();
        report.put("libllama", library.release() + " " + String.join(" ", library.cpuFeatures()));
        if (realModel != null) {
            var _ = measureExperts(ownAnswer(library, realModel), 0, report);
            return;
        }
        Work work = scripted(library, routed, folder);
        long leave = measureExperts(work, routed.routingHash(), report);
        new RowLookups(work.file).measure(report);
        Files.delete(work.file);
        measureDense(library, folder, leave, report);
    }

    /** Writes a model whose routers follow a script, and returns it with that script's tokens. */
    static Work scripted(Libllama library, RoutedModel routed, Path folder) throws IOException {
        requireDisk(folder, routed.byteSize());
        say("Writing the mixture of experts");
        return new Work(
                library,
                routed.write(folder.resolve("experts.gguf")),
                IntStream.range(0, RoutedModel.PROMPT_TOKENS)
                        .map(i -> RoutedModel.FIRST_PROMPT_TOKEN + i)
                        .toArray(),
                IntStream.range(0, routed.answerTokens).toArray(),
                RoutedModel.WARM_UP_TOKENS,
                IntStream.range(0, FIRST_ANSWER_TOKENS)
                        .map(i -> RoutedModel.FIRST_PROMPT_TOKEN - 1 - i)
                        .sorted()
                        .toArray());
    }

    /** Has a model write a story, whose start becomes the prompt and whose rest becomes the answers. */
    private static Work ownAnswer(Libllama library, Path file) {
        int answerStart = RoutedModel.PROMPT_TOKENS + FIRST_ANSWER_TOKENS;
        int length = answerStart + 128;
        try (TieredMemory memory = TierMem.builder().build();
                GgufModel model = GgufModel.load(library, memory, file)) {
            int[] story = model.encode("Write a very long story about a lighthouse keeper.");
            for (int seed = 0; story.length < length && seed < 100; seed++) {
                int[] more = model.generate(story, length - story.length, 0.8f, seed, _ -> {});
                story = IntStream.concat(IntStream.of(story), IntStream.of(more))
                        .toArray();
            }
            if (story.length < length) {
                throw new IllegalStateException(file + " wrote too short a story; try another model");
            }
            return new Work(
                    library,
                    file,
                    Arrays.copyOf(story, RoutedModel.PROMPT_TOKENS),
                    Arrays.copyOfRange(story, answerStart, length),
                    RoutedModel.WARM_UP_TOKENS,
                    Arrays.copyOfRange(story, RoutedModel.PROMPT_TOKENS, answerStart));
        }
    }

    /** Returns the memory that the balloon was to leave. */
    private long measureExperts(Work work, long routingHash, Report report) throws Exception {
        long modelBytes = Files.size(work.file);
        long leave = memory == null ? (long) (modelBytes / RoutedModel.OVER_MEMORY) : Sizes.parse(memory);
        if (Balloon.available() < 2 * modelBytes + (1L << 30)) {
            throw new IOException("stock llama.cpp needs twice the model's size to repack it; use fewer --layers");
        }
        say("With everything in memory");
        List<JsonNode> fitting = new ArrayList<>(List.of(work.run(Side.MMAP, 0)));
        JsonNode repacked = work.run(Side.REPACKED, 0);
        JsonNode fits = work.run(Side.TIERMEM, modelBytes + modelBytes / 8);
        List<JsonNode> ours = new ArrayList<>();
        List<JsonNode> advised = new ArrayList<>();
        JsonNode mmap;
        long budget;
        try (var balloon = new Balloon(leave)) {
            budget = budget(balloon, fitting.getFirst());
            report.put("memory_bytes", balloon.left);
            mmap = work.run(Side.MMAP, 0);
            for (int round = 0; round < ROUNDS; round++) {
                advised.add(work.run(Side.ADVISE, 0));
                ours.add(work.run(Side.TIERMEM, budget));
            }
        }
        fitting.add(work.run(Side.MMAP, 0));
        requireSameLogits(
                fitting.getFirst(),
                Stream.of(List.of(mmap, fits), advised, ours)
                        .flatMap(List::stream)
                        .toList());
        if (routingHash != 0 && advised.getFirst().required("routing").asLong() != routingHash) {
            throw new IllegalStateException("the model did not follow the routing");
        }
        double token = median(ours, "token");
        report.atLeast("speedup_over_mmap", get(mmap, "token") / token, 4);
        report.atLeast("speedup_over_advise", median(advised, "token") / token, 1.4);
        report.atLeast("share_of_fitting", median(fitting, "token") / token, 0.7);
        report.atLeast("prefill_share_of_fitting", median(fitting, "prompt") / median(ours, "prompt"), 0.8);
        report.atMost("fits_time_over_stock", conversation(work, fits) / conversation(work, repacked), 1.05);
        report.atMost("load_read_over_model", median(ours, "load_read") / modelBytes, 0.15);
        report.atMost(
                "resident_over_budget",
                ours.stream().mapToDouble(run -> get(run, "resident")).max().orElseThrow() / budget,
                1.03);
        report.put("first_prefill_share_of_fitting", median(fitting, "first_prompt") / median(ours, "first_prompt"));
        report.put("fits_decode_time_over_stock", get(fits, "token") / get(repacked, "token"));
        report.put("stalled_seconds_per_token", median(ours, "stalled"));
        report.put("bytes_read_per_token", (long) median(ours, "read"));
        report.put("model_bytes", modelBytes);
        report.put("budget_bytes", budget);
        putTimes(report, "", ours);
        putTimes(report, "mmap_", List.of(mmap));
        putTimes(report, "advise_", advised);
        putTimes(report, "fitting_", fitting);
        putTimes(report, "repacked_", List.of(repacked));
        putTimes(report, "fits_", List.of(fits));
        return leave;
    }

    private static void measureDense(Libllama library, Path folder, long leave, Report report) throws Exception {
        Path file = DenseModel.write(folder, leave);
        var work = new Work(
                library,
                file,
                new int[] {1, 300, 400, 500},
                IntStream.range(300, 320).toArray(),
                4,
                new int[0]);
        List<JsonNode> mmap = new ArrayList<>();
        List<JsonNode> ours = new ArrayList<>();
        try (var balloon = new Balloon(leave)) {
            report.put("dense_model_over_memory", (double) Files.size(file) / balloon.left);
            for (int round = 0; round < ROUNDS; round++) {
                mmap.add(work.run(Side.MMAP, 0));
                ours.add(work.run(Side.TIERMEM, budget(balloon, mmap.getFirst())));
            }
        }
        requireSameLogits(mmap.getFirst(), ours);
        report.atLeast("dense_speedup_over_mmap", median(mmap, "token") / median(ours, "token"), 2);
        report.put("dense_seconds_per_token", median(ours, "token"));
        report.put("dense_mmap_seconds_per_token", median(mmap, "token"));
    }

    static long budget(Balloon balloon, JsonNode stock) {
        return balloon.left - stock.required("anonymous").asLong() - Balloon.SLACK;
    }

    private static void requireSameLogits(JsonNode stock, List<JsonNode> runs) {
        if (runs.stream().anyMatch(run -> !run.required("logits").equals(stock.required("logits")))) {
            throw new IllegalStateException("the sides gave different logits");
        }
    }

    private static void putTimes(Report report, String prefix, List<JsonNode> runs) {
        report.put(prefix + "seconds_per_token", median(runs, "token"));
        report.put(prefix + "prompt_seconds", median(runs, "prompt"));
        report.put(prefix + "first_seconds_per_token", median(runs, "first_token"));
        report.put(prefix + "first_prompt_seconds", median(runs, "first_prompt"));
        report.put(prefix + "load_seconds", median(runs, "load"));
    }

    private static double conversation(Work work, JsonNode run) {
        return get(run, "prompt") + work.answer.length * get(run, "token");
    }

    static double get(JsonNode run, String key) {
        return run.required(key).asDouble();
    }

    static double median(List<JsonNode> runs, String key) {
        return Report.median(runs.stream().mapToDouble(run -> get(run, key)).toArray());
    }
}

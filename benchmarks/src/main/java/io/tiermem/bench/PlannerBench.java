package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.bench.Decode.Side;
import io.tiermem.trace.RoutingFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The parts of {@link WeightsBench} and {@link ExpertsBench} that the planner predicts, without their peers. */
@Command(name = "planner", description = "The planner's predictions of two benchmarks, against their results.")
final class PlannerBench extends WeightsBench {
    private static final int SMALL_LAYERS = 6;
    private static final int TOKENS = 10;

    @Option(names = "--small", description = "A quick trial: 6 layers, and no balloon.")
    private boolean small;

    @Option(names = "--only", description = "Predict one benchmark: weights or experts. Default: both.")
    private @Nullable Part only;

    @Option(
            names = "--routing",
            paramLabel = "FILE",
            description = "A CSV trace for the experts to follow. Default: a seeded one.")
    private @Nullable Path routing;

    private enum Part {
        WEIGHTS,
        EXPERTS
    }

    @Override
    void measure(Path folder, Report report) throws Exception {
        Fio.require();
        // A smaller --layers suits a smaller machine, so it holds for both models.
        var routed = new RoutedModel(
                small ? SMALL_LAYERS : Math.min(layers, ExpertsBench.LAYERS),
                routing == null ? null : RoutingFile.read(routing));
        if (only != Part.WEIGHTS) {
            ExpertPrediction.measure(routed, folder, !small, report);
        }
        if (only != Part.EXPERTS) {
            measureWeights(folder, report);
        }
    }

    private void measureWeights(Path folder, Report report) throws Exception {
        layers = small ? SMALL_LAYERS : layers;
        BenchModel model = prepare(folder);
        JsonNode fits = inMemory(model, TOKENS);
        double drive;
        List<JsonNode> streamed = new ArrayList<>();
        long budget;
        try (Balloon balloon = small ? null : model.balloon()) {
            budget = balloon == null ? model.bytes() / 100 * 64 : budget(balloon, fits);
            drive = Fio.bandwidth("read", BenchModel.files(model.folder()));
            for (int round = 0; round < ROUNDS; round++) {
                streamed.add(decode(model, Side.TIERMEM, budget, TOKENS));
            }
        }
        new Prediction(model, budget, drive, fits).report(seconds(median(streamed), 0), report);
    }
}

package io.tiermem.bench;

import static io.tiermem.bench.ExpertsBench.get;
import static io.tiermem.bench.ExpertsBench.median;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.api.Tier;
import io.tiermem.bench.GgufRun.Side;
import io.tiermem.cli.ThisMachine;
import io.tiermem.planner.Conversation;
import io.tiermem.planner.Estimate;
import io.tiermem.planner.Hardware;
import io.tiermem.planner.Measured;
import io.tiermem.planner.Model;
import io.tiermem.planner.ModelShapes;
import io.tiermem.planner.Planner;
import io.tiermem.planner.Prices;
import io.tiermem.planner.Workload;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the planner expects of tiermem's side of {@link ExpertsBench}. None of its inputs comes from such a run.
 *
 * @param host as {@code plan --here} measures it, with the run's budget
 */
record ExpertPrediction(Model model, Workload workload, Hardware host) {
    /** Measures the planner's inputs, and then the run. Without a balloon, the budget is what one would leave. */
    static void measure(RoutedModel routed, Path folder, boolean withBalloon, Report report) throws Exception {
        var work = ExpertsBench.scripted(GgufRun.tunedLibrary(), routed, folder);
        JsonNode inMemory = work.run(Side.MMAP_AND_FIO, 0);
        Hardware host = ThisMachine.measure(folder);
        long leave = (long) (Files.size(work.file()) / RoutedModel.OVER_MEMORY);
        List<JsonNode> runs = new ArrayList<>();
        long budget;
        try (Balloon balloon = withBalloon ? new Balloon(leave) : null) {
            budget = balloon == null ? leave : ExpertsBench.budget(balloon, inMemory);
            for (int round = 0; round < (withBalloon ? ExpertsBench.ROUNDS : 1); round++) {
                runs.add(work.run(Side.TIERMEM, budget));
            }
        }
        Model model = ModelShapes.read(work.file(), 0);
        Workload workload = Workload.of(work.prompt().length, work.answer().length)
                .withRouting(Conversation.recorded(routed.answerRouting(), model));
        new ExpertPrediction(model, workload, host.withCapacity(Tier.DRAM, (double) budget))
                .report(inMemory, runs, report);
        Files.delete(work.file());
    }

    private void report(JsonNode inMemory, List<JsonNode> runs, Report report) {
        var speeds = new Measured(get(inMemory, "token"), get(inMemory, "beside_fio"), get(inMemory, "fio_beside"));
        double measured = median(runs, "token");
        Estimate predicted = estimate(speeds);
        double fromAlone = estimate(Measured.alone(speeds.seconds())).secondsPerStep();
        double here = estimate(null).secondsPerStep();
        report.atMost("expert_prediction_error", Math.abs(predicted.secondsPerStep() / measured - 1), 0.25);
        report.put("expert_prediction_error_from_speeds_alone", Math.abs(fromAlone / measured - 1));
        report.put("expert_prediction_error_here", Math.abs(here / measured - 1));
        report.put("expert_seconds_per_token", measured);
        report.put("expert_predicted_seconds_per_token", predicted.secondsPerStep());
        report.put("expert_predicted_from_speeds_alone", fromAlone);
        report.put("expert_predicted_here", here);
        report.put("expert_bytes_read_per_token", (long) median(runs, "read"));
        report.put(
                "expert_predicted_bytes_read_per_token",
                predicted.placement().getLast().readPerStep());
        report.put("expert_fits_seconds_per_token", speeds.seconds());
        report.put("expert_fio_beside_decoding_bytes_per_second", (long) speeds.driveBesideCompute());
        report.put("expert_drive_bytes_per_second", (long) host.bandwidth(Tier.NVME));
        report.put("expert_memory_bytes_per_second", (long) host.bandwidth(Tier.DRAM));
        report.put("expert_model_bytes", model.bytes());
        report.put("expert_budget_bytes", (long) host.capacity(Tier.DRAM));
    }

    private Estimate estimate(@Nullable Measured speeds) {
        var hardware = new Hardware(host.tiers(), 1, null, host.flops(), speeds);
        return new Planner(model, hardware, Prices.DEFAULT, workload, 0).estimate(1);
    }
}

package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.api.Tier;
import io.tiermem.planner.Hardware;
import io.tiermem.planner.Measured;
import io.tiermem.planner.ModelShapes;
import io.tiermem.planner.Planner;
import io.tiermem.planner.Prices;
import io.tiermem.planner.Workload;
import io.tiermem.sim.Profile;
import java.util.Map;

/**
 * What the planner expects of a streamed run on this host. None of its inputs comes from such a run.
 *
 * @param drive fio's bytes a second, with nothing else running
 * @param inMemory the result of {@link WeightsBench#inMemory}
 */
record Prediction(BenchModel model, long budget, double drive, JsonNode inMemory) {
    /** Reports the prediction and its inputs, beside the seconds that a streamed token took. */
    void report(double measured, Report report) {
        var speeds = new Measured(
                WeightsBench.seconds(inMemory, 1),
                inMemory.required("beside_fio").asDouble(),
                inMemory.required("fio_beside").asDouble());
        double predicted = seconds(speeds);
        double fromAlone = seconds(Measured.alone(speeds.seconds()));
        report.atMost("prediction_error", Math.abs(predicted / measured - 1), 0.2);
        report.put("prediction_error_from_speeds_alone", Math.abs(fromAlone / measured - 1));
        report.put("seconds_per_token", measured);
        report.put("predicted_seconds_per_token", predicted);
        report.put("predicted_from_speeds_alone", fromAlone);
        report.put("fits_seconds_per_token", speeds.seconds());
        report.put("fits_beside_fio_seconds_per_token", speeds.secondsBesideDrive());
        report.put("fio_bytes_per_second", (long) drive);
        report.put("fio_beside_decoding_bytes_per_second", (long) speeds.driveBesideCompute());
        report.put("model_bytes", model.bytes());
        report.put("budget_bytes", budget);
    }

    private double seconds(Measured speeds) {
        Map<Tier, Profile> tiers =
                Map.of(Tier.DRAM, Profile.DDR5.withCapacity(budget), Tier.NVME, Profile.NVME_GEN5.withBandwidth(drive));
        var host = new Hardware(tiers, 1, null, Hardware.HOST_FLOPS, speeds);
        return new Planner(ModelShapes.read(model.folder(), 0), host, Prices.DEFAULT, Workload.of(Decode.WARM_UP, 0), 0)
                .estimate(1)
                .secondsPerStep();
    }
}

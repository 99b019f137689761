package io.tiermem.bench;

import static io.tiermem.bench.OversizedModel.LAYERS;
import static io.tiermem.bench.OversizedModel.WEIGHTS;

import io.tiermem.api.Device;
import io.tiermem.sim.Profile;
import java.nio.file.Path;
import java.time.Duration;
import picocli.CommandLine.Command;

/** How near a stream, a plan and a cache of experts come to their floors on an emulated GPU, and what a demand fetch suffers. */
@Command(name = "device", description = "A model larger than HBM on an emulated GPU, in virtual time.")
final class DeviceBench extends Bench {
    private static final double BOTTLENECK = Math.min(Profile.CXL_3_X16.bandwidth(), Profile.PCIE_5_X16.bandwidth());
    private static final double TRANSFER_SECONDS = (WEIGHTS - OversizedModel.HBM) / BOTTLENECK;
    /** One token reads each weight once, at the speed of HBM. */
    private static final double DECODE_SECONDS = WEIGHTS / Profile.H100_HBM.bandwidth();

    @Override
    void measure(Path folder, Report report) {
        report.put("machine", "emulated");
        report.put("floor_seconds", TRANSFER_SECONDS);
        try (var model = new OversizedModel(Device::stream)) {
            report.put("first_pass_seconds", model.secondsForFirstPass(perLayer(DECODE_SECONDS)));
            double share = reportShares(model, "share_of_floor", report);
            // The emulator has no other way to charge for mapping, so this is the same run.
            report.atLeast("share_of_floor_if_mapping_is_serial", share, 0.95);
            reportDemand(model, "", report);
        }
        try (var model = new OversizedModel(Device::plan)) {
            report.put("stable_first_pass_seconds", model.secondsForFirstPass(perLayer(DECODE_SECONDS)));
            var _ = reportShares(model, "stable_share_of_floor", report);
            reportDemand(model, "stable_", report);
        }
        DeviceExperts.Result published = DeviceExperts.measure(16);
        report.atLeast("expert_share_of_floor", published.shareOfFloor(), 0.85);
        report.put("expert_miss_rate", published.missRate());
        report.put("expert_share_of_floor_q4_k", DeviceExperts.measure(4.5).shareOfFloor());
    }

    /** Reports and returns the worse of two loads: decoding, and as much computing as there is transfer. */
    private static double reportShares(OversizedModel model, String key, Report report) {
        double decode = shareOfFloor(model, DECODE_SECONDS);
        double balanced = shareOfFloor(model, TRANSFER_SECONDS);
        double worse = Math.min(decode, balanced);
        report.atLeast(key, worse, 0.95);
        report.put(key + "_decoding", decode);
        report.put(key + "_compute_equal_to_transfer", balanced);
        return worse;
    }

    private static void reportDemand(OversizedModel model, String prefix, Report report) {
        double idle = model.demandMicros(1, false);
        double loaded = model.demandMicros(1, true);
        report.atMost(prefix + "demand_delay_under_load", loaded / idle, 2);
        report.put(prefix + "demand_p99_idle_microseconds", idle);
        report.put(prefix + "demand_p99_loaded_microseconds", loaded);
        report.put(
                prefix + "demand_delay_under_load_16_mib", model.demandMicros(8, true) / model.demandMicros(8, false));
    }

    private static double shareOfFloor(OversizedModel model, double computeSeconds) {
        return Math.max(computeSeconds, TRANSFER_SECONDS) / model.secondsPerPass(perLayer(computeSeconds));
    }

    private static Duration perLayer(double secondsPerPass) {
        return Duration.ofNanos(Math.round(secondsPerPass * 1e9 / LAYERS));
    }
}

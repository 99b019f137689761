package io.tiermem.planner;

import io.tiermem.api.Tier;
import java.util.List;

/**
 * What one configuration does at one batch size, on the emulated backend.
 *
 * @param secondsPerStep one token for each sequence of the batch
 * @param computeSeconds the part of that in which the engine is not waiting for pages
 * @param firstTokenSeconds when the prompts of the whole batch arrive together
 * @param tokensPerSecond generated; it counts the time of the prompts if the workload has an output length
 * @param bottleneck {@code compute}, a tier's name in lower case, {@code link} or {@code transfer_overhead}
 * @param kvBytes of the batch's own sequences
 * @param hitRate the share of the prompts that the prefix cache serves
 * @param pageSize of the emulation
 */
public record Estimate(
        int batch,
        double secondsPerStep,
        double computeSeconds,
        double firstTokenSeconds,
        double tokensPerSecond,
        String bottleneck,
        List<Placed> placement,
        long kvBytes,
        double hitRate,
        double costPerHour,
        long pageSize) {
    /** The weights and KV in a tier, over all GPUs, and what transfers take from it in each step. */
    public record Placed(Tier tier, long bytes, long capacity, long readPerStep) {}

    public double stalledSeconds() {
        return Math.max(0, secondsPerStep - computeSeconds);
    }

    public double costPerMillionTokens() {
        return costPerHour / 3600 / tokensPerSecond * 1e6;
    }
}

package io.tiermem.llama.internal.batch;

import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.weights.RepackedWeights;
import io.tiermem.llama.internal.weights.TieredWeights;
import io.tiermem.llama.internal.weights.Weights;

/**
 * How a budget is divided. These are limits: the weights use whatever the KV cache and the running conversations have
 * not taken yet.
 *
 * @param spare the budget beyond the least that the weights run in
 * @param surplus the budget beyond all the weights, which is negative if they do not fit
 * @param dram the part of the budget that llama.cpp's own allocations can be charged to
 */
record MemoryShares(long spare, long surplus, long dram) {
    static MemoryShares of(TieredMemory memory, Weights weights) {
        Stats stats = memory.stats();
        long budget = TieredWeights.hostBudget(stats);
        long dram = stats.budget(Tier.DRAM) - (weights instanceof RepackedWeights ? weights.minimumBudget() : 0);
        return new MemoryShares(budget - weights.minimumBudget(), budget - weights.wholeFootprint(), dram);
    }

    /** Returns the KV cache's memory, unless the user sets it. */
    long defaultCache() {
        return Math.max(surplus / 2, spare / 8);
    }

    /** Returns the most that the running conversations may take, beside a KV cache of some bytes. */
    long ceiling(long cache) {
        return Math.min(dram, spare - cache) / TieredMemory.PAGE_SIZE * TieredMemory.PAGE_SIZE;
    }

    /**
     * Returns what all conversations but the oldest may take. More would make batches larger, but leave less for the
     * weights, so that each step reads more.
     */
    long shared(long cache) {
        return Math.max(surplus - cache, spare / 4);
    }
}

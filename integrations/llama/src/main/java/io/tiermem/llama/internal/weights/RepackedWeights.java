package io.tiermem.llama.internal.weights;

import io.tiermem.api.Reservation;
import io.tiermem.api.Tier;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.ffi.ThreadPool;
import io.tiermem.models.ModelFiles;
import java.util.Set;

/** Weights that llama.cpp reads into its own memory, in the order that its fastest kernels want. The budget pays for them. */
public final class RepackedWeights implements Weights {
    /** The types that llama.cpp repacks on both x86-64 and arm64. */
    private static final Set<String> REPACKED_TYPES = Set.of("Q4_0", "Q4_K", "IQ4_NL", "MXFP4");

    /** A smaller model decodes faster than anyone reads, so it keeps the answers that every other budget gives. */
    private static final long LEAST_BYTES = 512 << 20;

    private final Reservation reservation;

    /** Takes the budget for a model that is about to be loaded. */
    public RepackedWeights(TieredMemory memory, ModelFiles files) {
        reservation = memory.reserve(footprint(files));
    }

    /** A model without a head uses its embedding table as one, and llama.cpp repacks a second copy of that. */
    private static long footprint(ModelFiles files) {
        boolean tied = files.findTensor("output.weight").isEmpty();
        return files.byteSize()
                + files.findTensor("token_embd.weight")
                        .filter(_ -> tied)
                        .map(table -> table.range().byteSize())
                        .orElse(0L);
    }

    /** Returns whether repacking would pay, and leave an eighth of the DRAM budget for conversations. */
    public static boolean suit(TieredMemory memory, ModelFiles files) {
        long repacked = files.tensors().stream()
                .filter(tensor -> REPACKED_TYPES.contains(tensor.dtype()))
                .mapToLong(tensor -> tensor.range().byteSize())
                .sum();
        return repacked >= Math.max(LEAST_BYTES, files.byteSize() / 4)
                && footprint(files) <= memory.stats().budget(Tier.DRAM) / 8 * 7;
    }

    @Override
    public long minimumBudget() {
        return reservation.byteSize();
    }

    @Override
    public long wholeFootprint() {
        return reservation.byteSize();
    }

    @Override
    public Feeder open(ThreadPool pool, long unpinned) {
        return new Feeder() {};
    }

    @Override
    public void close() {
        reservation.close();
    }
}

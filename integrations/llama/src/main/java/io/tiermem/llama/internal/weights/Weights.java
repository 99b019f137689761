package io.tiermem.llama.internal.weights;

import io.tiermem.llama.internal.ffi.ThreadPool;

/** A loaded model's weights, as a batch sees them. */
public interface Weights extends AutoCloseable {
    /** Returns the smallest budget that runs the model. */
    long minimumBudget();

    /** Returns the budget in which no weight has to be read twice. */
    long wholeFootprint();

    /**
     * Splits the budget as it is now between dense weights and experts, and brings in those that stay.
     *
     * @param unpinned bytes of the budget that must stay free for others to take
     */
    Feeder open(ThreadPool pool, long unpinned);

    @Override
    void close();
}

package io.tiermem.llama.internal.weights;

import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.models.Tensor;
import org.jspecify.annotations.Nullable;

/** A tensor of the loaded model, and its bytes in the file. */
record Weight(GgmlTensor loaded, Tensor stored, Kind kind) {
    /** How a pass uses a weight. It is told from the name, and a wrong guess costs speed only. */
    enum Kind {
        /** One matrix for each expert, of which a token uses a few. */
        EXPERTS,
        /** A table, of which a token uses one row. */
        TABLE,
        /** Used whole by every token. */
        DENSE,
        /** Dense, and too small to be worth streaming. */
        SMALL
    }

    /** The loaded tensor alone tells weights apart, which is much quicker to compare than all the components. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Weight weight && loaded.address() == weight.loaded.address();
    }

    @Override
    public int hashCode() {
        return Long.hashCode(loaded.address());
    }

    int layer() {
        return stored.layer().orElse(0);
    }
}

package io.tiermem.llama.internal.weights;

import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.models.Tensor;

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

    long byteSize() {
        return stored.range().byteSize();
    }

    int layer() {
        return stored.layer().orElse(0);
    }
}

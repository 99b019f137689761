package io.tiermem.jlama.internal;

/** Says how much memory a request of one model takes besides the weights. */
record Footprint(ModelConfig config, KvPages.Size pages) {
    /**
     * Some bytes.
     *
     * @param own those that a request holds from pass to pass
     * @param work those that it holds only during its pass, and so one request at a time
     */
    record Need(long own, long work) {
        static final Need NOTHING = new Need(0, 0);
    }

    /** Returns what a request of some length needs for a pass over a batch of its tokens. */
    Need of(int tokens, int batch) {
        long logits = (long) Float.BYTES * (config.vocabulary() + config.hidden());
        return new Need(
                pages.bytesFor(tokens + WholeTiles.MAX_PADDING) + logits,
                batch > 1 ? WorkBuffers.bytesFor(config, WholeTiles.padded(batch)) : 0);
    }

    /** Returns what a request needs to start, if nothing of it is cached. */
    Need toStart(int tokens) {
        return of(tokens, Math.min(tokens, Continuation.SHARED_CHUNK));
    }
}

package io.tiermem.core.kv.memory;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.block.Load;

/** One KV block on its way into memory. It refers to its frame until it ends. */
public final class BlockLoad extends Load {
    public final BlockKey key;
    public final Frame frame;
    public final Source source;
    final int depth;
    boolean started;

    /** Whether its tenant's data has been deleted since, so that it must not be cached. */
    boolean deleted;

    BlockLoad(BlockKey key, int depth, Frame frame, Source source) {
        this.key = key;
        this.depth = depth;
        this.frame = frame;
        this.source = source;
    }
}

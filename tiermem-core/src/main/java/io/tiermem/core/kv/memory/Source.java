package io.tiermem.core.kv.memory;

import io.tiermem.api.extension.BlockKey;
import io.tiermem.core.transfer.Transfer;
import io.tiermem.core.transfer.TransferQueue;
import java.util.List;
import java.util.function.BiConsumer;

/** A place that blocks are loaded from: the folder or the pool. Needs the lock. */
public interface Source {
    /** Returns the queue of its reads. */
    TransferQueue<BlockLoad> reads();

    /** Returns whether it can take another read while this many blocks are on their way from it. */
    boolean hasRoom(int blocksInFlight);

    /** Returns whether a block can join a read of others. */
    default boolean joins(List<BlockLoad> run, BlockLoad next) {
        return false;
    }

    /** Returns whether a block that was queued can still be read. */
    boolean has(BlockKey key);

    /** Returns the read of some blocks. Its ending says of each whether its frame now holds it, checked. */
    Transfer<?> read(List<BlockLoad> run, BiConsumer<BlockLoad, Boolean> ending);

    /** Notes that a read was not there by its deadline. */
    void late();

    /** Returns whether requests should leave it alone for now. */
    boolean stuck();
}

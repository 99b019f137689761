package io.tiermem.core.kv.store;

import io.tiermem.core.kv.memory.Frame;

/** A place that blocks are written to in the background: the folder or the pool. Needs the lock. */
public interface Sink {
    /** Returns whether it is working, and has a place for a block at this position in its chain. */
    boolean takes(int depth);

    /** Returns whether it is working, and has yet to finish the write of a cached frame. */
    boolean owes(Frame frame);

    /** Returns the place, in the order of offers, of the oldest write that has not ended. */
    long oldestOpen();

    /** Returns how many blocks it has stored. */
    long written();

    /** Notes that its writes have stood still for the deadline. */
    void writesStalled();
}

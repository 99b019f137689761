package io.tiermem.core.kv;

import io.tiermem.core.kv.memory.Frame;
import io.tiermem.core.page.Guard;
import io.tiermem.core.page.PageRange;
import io.tiermem.core.sync.Monitor;

/** One block of one sequence. A lease on it refers to its frame, so the frame outlives the sequence if need be. */
final class BlockRange extends PageRange implements Guard {

    private final Sequence sequence;
    private final int index;
    private final Frame frame;

    BlockRange(Sequence sequence, int index, Frame frame, PageRange whole, long blockBytes) {
        super(whole.region, whole.offset, blockBytes, whole.access);
        this.sequence = sequence;
        this.index = index;
        this.frame = frame;
    }

    @Override
    public Guard guard() {
        return this;
    }

    @Override
    public boolean mustFetch() {
        return true;
    }

    @Override
    public Monitor monitor() {
        return sequence.monitor;
    }

    @Override
    public void enter(boolean write) {
        sequence.monitor.run(() -> sequence.beginLease(index, frame, write));
    }

    @Override
    public void exit(boolean write) {
        sequence.monitor.run(() -> sequence.endLease(frame, write));
    }
}

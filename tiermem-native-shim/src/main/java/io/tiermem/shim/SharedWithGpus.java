package io.tiermem.shim;

import io.tiermem.api.Tier;
import io.tiermem.shim.cuda.Gpus;
import java.lang.foreign.MemorySegment;

/** DRAM frames that GPUs may have pinned, in which case a frame must not lose its pages yet. */
record SharedWithGpus(SharedFrames frames, Gpus gpus) implements Frames {
    @Override
    public Tier tier() {
        return frames.tier();
    }

    @Override
    public int capacity() {
        return frames.capacity();
    }

    @Override
    public String capacityRemedy() {
        return frames.capacityRemedy();
    }

    @Override
    public MemorySegment frame(int frame) {
        gpus.pinnedDram().keep(frame);
        MemorySegment bytes = frames.frame(frame);
        gpus.pinnedDram().noteMemory(frame, bytes.address());
        return bytes;
    }

    @Override
    public void install(int frame, Addresses addresses, long page, int protection) {
        gpus.pinnedDram().keep(frame);
        frames.install(frame, addresses, page, protection);
    }

    @Override
    public void release(int frame) {
        gpus.pinnedDram().release(frame, frames::release);
    }

    @Override
    public void close() {
        gpus.close();
        frames.close();
    }
}

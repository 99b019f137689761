package io.tiermem.sim;

import io.tiermem.api.Tier;
import io.tiermem.api.spi.FrameStore;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/**
 * Emulated frames, on the Java heap. They start as junk, and misuse that real memory would turn into wrong bytes throws.
 * While a frame is behind a writable page, the page's own memory stands in for it.
 */
final class EmulatedFrames implements FrameStore, Endpoint {
    static final byte JUNK = (byte) 0xdb;

    private final Tier tier;
    private final Part part;
    private final EmulatedHost machine;
    private final Map<Integer, MemorySegment> frames = new HashMap<>();
    private final Map<Integer, MemorySegment> installed = new HashMap<>();

    EmulatedFrames(Tier tier, Part part, EmulatedHost machine) {
        this.tier = tier;
        this.part = part;
        this.machine = machine;
    }

    @Override
    public Part part() {
        return part;
    }

    @Override
    public Tier tier() {
        return tier;
    }

    @Override
    public int capacity() {
        return machine.frames(part);
    }

    @Override
    public synchronized MemorySegment frame(int frame) {
        MemorySegment shown = installed.get(frame);
        if (shown == null && !frames.containsKey(frame)) {
            machine.faults.mayBeFull(this);
        }
        return shown != null ? shown : own(frame);
    }

    private MemorySegment own(int frame) {
        return frames.computeIfAbsent(
                frame,
                _ -> MemorySegment.ofArray(new byte[machine.countOnly ? 0 : (int) machine.pageSize])
                        .fill(JUNK));
    }

    /** Puts a frame behind a page, whose memory then holds its bytes. */
    synchronized void attach(int frame, MemorySegment page) {
        machine.faults.mayFail(this, "a mapping", () -> {});
        if (installed.putIfAbsent(frame, page) != null) {
            throw new IllegalStateException(tier + " frame " + frame + " is behind two pages");
        }
        page.copyFrom(own(frame));
    }

    synchronized void detach(int frame) {
        MemorySegment page = installed.remove(frame);
        if (page != null) {
            own(frame).copyFrom(page);
        }
    }

    @Override
    public synchronized void release(int frame) {
        if (installed.containsKey(frame)) {
            throw new IllegalStateException(tier + " frame " + frame + " was released while it was behind a page");
        }
        frames.remove(frame);
    }

    synchronized void close() {
        frames.clear();
    }
}

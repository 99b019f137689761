package io.tiermem.sim;

import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Space;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/**
 * Emulated writable addresses. Pure Java cannot remap, so installing copies the frame in, and vacating copies it out and
 * leaves junk.
 */
final class EmulatedSpace implements Space {
    private record Installed(EmulatedFrames store, int frame) {}

    private final long byteSize;
    private final Addresses bytes;
    private final Map<Long, Installed> pages = new HashMap<>();

    EmulatedSpace(long byteSize, EmulatedHost machine) {
        this.byteSize = byteSize;
        bytes = new Addresses(byteSize, machine);
    }

    @Override
    public long byteSize() {
        return byteSize;
    }

    @Override
    public MemorySegment view(long offset, long byteSize, Arena arena) {
        return bytes.view(offset, byteSize, arena);
    }

    @Override
    public synchronized void install(long page, FrameStore store, int frame) {
        vacate(page);
        ((EmulatedFrames) store).attach(frame, bytes.page(page));
        pages.put(page, new Installed((EmulatedFrames) store, frame));
    }

    @Override
    public synchronized void vacate(long page) {
        Installed old = pages.remove(page);
        if (old != null) {
            old.store.detach(old.frame);
            bytes.page(page).fill(EmulatedFrames.JUNK);
        }
    }

    @Override
    public synchronized void close() {
        pages.values().forEach(old -> old.store.detach(old.frame));
        pages.clear();
        bytes.close();
    }
}

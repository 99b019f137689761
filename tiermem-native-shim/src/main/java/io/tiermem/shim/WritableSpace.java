package io.tiermem.shim;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.FrameStore;
import io.tiermem.api.spi.Space;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** The addresses of writable memory. A vacant page allows no access, and costs neither memory nor page tables. */
final class WritableSpace implements Space {
    private final long byteSize;
    private final Addresses addresses;

    WritableSpace(long byteSize) {
        this.byteSize = byteSize;
        addresses = new Addresses(byteSize);
    }

    @Override
    public long byteSize() {
        return byteSize;
    }

    @Override
    public MemorySegment view(long offset, long byteSize, Arena arena) {
        return Libc.segment(addresses.of(0) + offset, byteSize, arena);
    }

    @Override
    public void zero(long offset, long byteSize) {
        Libc.zero(addresses.of(0) + offset, byteSize);
    }

    @Override
    public void install(long page, FrameStore store, int frame) {
        try {
            ((Frames) store).install(frame, addresses, page, Libc.PROT_READ_WRITE);
        } catch (TierMemException e) {
            vacate(page);
            throw e;
        }
    }

    @Override
    public void vacate(long page) {
        addresses.map(page, 1, Libc.PROT_NONE, Libc.MAP_RESERVE, -1, 0);
    }

    @Override
    public void close() {
        addresses.release();
    }
}

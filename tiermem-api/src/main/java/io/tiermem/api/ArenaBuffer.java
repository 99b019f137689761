package io.tiermem.api;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A pinned buffer in an arena of its own, for allocators that have no quicker way to make one. */
final class ArenaBuffer implements PinnedBuffer {
    private final Arena arena;
    private final MemorySegment bytes;

    ArenaBuffer(Arena arena, long byteSize) {
        this.arena = arena;
        try {
            bytes = arena.allocate(byteSize, 64);
        } catch (RuntimeException | Error e) {
            arena.close();
            throw e;
        }
    }

    @Override
    public long address() {
        if (!arena.scope().isAlive()) {
            throw new IllegalStateException("The pinned buffer is closed");
        }
        return bytes.address();
    }

    @Override
    public long byteSize() {
        return bytes.byteSize();
    }

    @Override
    public synchronized void close() {
        if (arena.scope().isAlive()) {
            arena.close();
        }
    }
}

package io.tiermem.core.allocator;

import io.tiermem.api.PinnedBuffer;
import java.util.concurrent.atomic.AtomicBoolean;

/** One use of a slot of a pinned heap. It has no segment, so closing it needs no handshake with other threads. */
final class PinnedSlot implements PinnedBuffer {
    private final Shard shard;
    private final Slot slot;
    private final long byteSize;
    private final AtomicBoolean closed = new AtomicBoolean();

    PinnedSlot(Shard shard, long byteSize) {
        this.shard = shard;
        this.byteSize = byteSize;
        slot = shard.take(byteSize);
        if (slot.dirty) {
            shard.zeroPinned(slot, byteSize);
        }
        slot.dirty = true;
    }

    @Override
    public long address() {
        shard.heap.requireOpen();
        if (closed.get()) {
            throw new IllegalStateException("The pinned buffer is closed");
        }
        return slot.chunk.pinnedBytes.address() + slot.offset;
    }

    @Override
    public long byteSize() {
        return byteSize;
    }

    @Override
    public void close() {
        if (closed.compareAndSet(false, true)) {
            shard.free(slot, true);
        }
    }
}

package io.tiermem.arrow;

import io.tiermem.api.Allocator;
import io.tiermem.api.PinnedBuffer;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import org.apache.arrow.memory.AllocationManager;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.OutOfMemoryException;
import org.apache.arrow.memory.ReferenceManager;

/** Gives each of Arrow's allocations a pinned buffer, which takes no scratch space. */
final class PinnedAllocations implements AllocationManager.Factory {
    /** What Arrow's format recommends, for both address and length. */
    private static final long ALIGNMENT = 64;

    private final Allocator allocator;
    private final Tier preferred;
    private final ArrowBuf empty = new ArrowBuf(ReferenceManager.NO_OP, null, 0, 0);

    PinnedAllocations(Allocator allocator, Tier preferred) {
        this.allocator = allocator;
        this.preferred = preferred;
    }

    /** Replaces Arrow's rounding to a power of two, which suits Netty's pool and would waste the budget. */
    static long rounded(long size) {
        return Math.max(size, (size + ALIGNMENT - 1) & -ALIGNMENT);
    }

    @Override
    public AllocationManager create(BufferAllocator accountant, long size) {
        try {
            return new Allocation(accountant, allocator.allocatePinned(size, preferred));
        } catch (TierMemException e) {
            if (e.reason() == Reason.NO_CAPACITY || e.reason() == Reason.TIMEOUT) {
                throw new OutOfMemoryException(e.getMessage(), e);
            }
            throw e;
        }
    }

    @Override
    public ArrowBuf empty() {
        return empty;
    }

    private static final class Allocation extends AllocationManager {
        private final PinnedBuffer bytes;

        Allocation(BufferAllocator accountant, PinnedBuffer bytes) {
            super(accountant);
            this.bytes = bytes;
        }

        @Override
        public long getSize() {
            return bytes.byteSize();
        }

        @Override
        protected long memoryAddress() {
            return bytes.address();
        }

        @Override
        protected void release0() {
            bytes.close();
        }
    }
}

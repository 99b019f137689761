package io.tiermem.core.slice;

import io.tiermem.core.page.DeviceCopies;
import io.tiermem.core.page.PageRange;
import java.util.Collection;

/**
 * How a slice lies in its frame. A large slice is read straight into it, in whole sectors, and so keeps its offset
 * within a sector. For a small one that padding would waste much, so it is copied to the frame's start.
 */
final class FrameSizes {
    private static final int SECTOR = 4096;
    private static final int CACHE_LINE = 64;
    private static final int CLASSES_PER_DOUBLING = 8;

    private final long sector;
    private final long smallestPadded;
    private final long batchBytes;

    /** Emulated machines may have tiny pages, and the sizes shrink with them. */
    FrameSizes(long pageSize) {
        smallestPadded = Math.max(1, pageSize / 8);
        sector = Math.min(SECTOR, smallestPadded);
        batchBytes = DeviceCopies.BATCH_PAGES * pageSize;
    }

    /** Returns the most bytes of slices that go to a device in one copy. */
    long batchBytes() {
        return batchBytes;
    }

    /** Returns the part of a frame that holds its slice. */
    PageRange bytes(Frame frame) {
        return (PageRange) frame.memory.slice(lead(frame.slice), frame.slice.byteSize());
    }

    private boolean padded(long sliceBytes) {
        return sliceBytes >= smallestPadded;
    }

    long alignment(SliceKey slice) {
        return padded(slice.byteSize()) ? sector : Math.min(CACHE_LINE, sector);
    }

    /** Returns the size of a frame that holds any slice of this one's size, at whatever offset. */
    long frameBytes(SliceKey slice) {
        return roundUp(slice.byteSize(), alignment(slice)) + (padded(slice.byteSize()) ? sector : 0);
    }

    /** Returns how many bytes of the frame come before the slice. */
    long lead(SliceKey slice) {
        return padded(slice.byteSize()) ? slice.offset() % sector : 0;
    }

    /** Returns how many bytes of the frame a read fills. */
    long readBytes(SliceKey slice) {
        return padded(slice.byteSize()) ? roundUp(lead(slice) + slice.byteSize(), sector) : slice.byteSize();
    }

    /** Returns a number that slices of nearly the same size and the same alignment share. They reuse frames. */
    int sizeClass(SliceKey slice) {
        return (int)
                Math.floor(CLASSES_PER_DOUBLING * Math.log((double) slice.byteSize() / smallestPadded) / Math.log(2));
    }

    /** Returns the bytes that the frames of some slices take in a row, in this order. */
    long packedBytes(Collection<SliceKey> slices) {
        long end = 0;
        for (SliceKey slice : slices) {
            end = roundUp(end, alignment(slice)) + frameBytes(slice);
        }
        return end;
    }

    static long roundUp(long value, long unit) {
        return Math.ceilDiv(value, unit) * unit;
    }
}

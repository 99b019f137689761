package io.tiermem.api.spi;

import io.tiermem.api.TierMemException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** A mapped file. It is read-only, and a vacant page reads from the file itself. */
public interface FileSpace extends Space, Place {
    /** Fills a frame with a page of the file, and with zeros past its end. Throws if the file has changed. */
    void read(long page, MemorySegment frame);

    /**
     * Fills some memory from any offset of the file, up to the file's end, and returns how many bytes the drive read for
     * that. It is quickest if the offset, the address and the size are multiples of 4 KiB. Throws if the file has changed.
     */
    long readAt(long offset, MemorySegment target);

    /** Returns how many small reads are quicker in one call of {@link #readAll} than on a thread each. */
    default int readsAtOnce() {
        return 1;
    }

    /** Does what {@link #readAt} does for each offset and its target. After a failure, any target may hold anything. */
    default long[] readAll(long[] offsets, List<MemorySegment> targets) {
        long[] bytes = new long[offsets.length];
        Arrays.setAll(bytes, i -> readAt(offsets[i], targets.get(i)));
        return bytes;
    }

    /** Returns the error for a file that has changed. */
    static TierMemException changed(Path file) {
        return new TierMemException(
                TierMemException.Reason.FILE_CHANGED,
                file
                        + " changed while it was mapped; open it again, and replace such files by renaming a new one over them");
    }
}

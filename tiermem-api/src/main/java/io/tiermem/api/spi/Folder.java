package io.tiermem.api.spi;

import java.lang.foreign.MemorySegment;
import java.util.List;

/** A folder of files that outlive the process, locked against other users. Its {@code toString} names it. */
public interface Folder extends AutoCloseable {
    /** The alignment of offsets, lengths and addresses in a direct file. */
    int ALIGNMENT = 4096;

    /** The most jobs of one urgency that the core keeps in flight. */
    int QUEUE_DEPTH = 16;

    /** The most segments in one call. */
    int MOST_SEGMENTS = 128;

    /** An open file. */
    interface File {
        long size();

        /** Grows it with zeros for which space is reserved, or cuts it. A failure leaves the size as it was. */
        void resize(long byteSize);

        /** Fills a native segment, or throws. */
        void read(long offset, MemorySegment into);

        /** Writes a native segment. It then survives the process, though not the host. */
        void write(long offset, MemorySegment from);

        /** Reads consecutive bytes into several segments. */
        default void scatter(long offset, List<MemorySegment> into) {
            for (MemorySegment segment : into) {
                read(offset, segment);
                offset += segment.byteSize();
            }
        }

        /** Returns how many small reads are quicker in one call of {@link #readAll} than on a thread each. */
        default int readsAtOnce() {
            return 1;
        }

        /** Fills each segment from an offset of its own, or throws. */
        default void readAll(long[] offsets, List<MemorySegment> into) {
            for (int i = 0; i < offsets.length; i++) {
                read(offsets[i], into.get(i));
            }
        }

        /** Writes several segments one after another. */
        default void gather(long offset, List<MemorySegment> from) {
            for (MemorySegment segment : from) {
                write(offset, segment);
                offset += segment.byteSize();
            }
        }

        /** Replaces some bytes with zeros. */
        void erase(long offset, long byteSize);

        /** Makes what was written survive the host. If the file is no longer at its path, the reason is {@code FILE_CHANGED}. */
        void sync();

        void close();
    }

    List<String> names();

    /** Returns false if its direct files count bytes without storing them, so that what is read cannot be checked. */
    default boolean keepsBytes() {
        return true;
    }

    /** Opens a file, making an empty one that is private to the user if need be. A direct file bypasses the page cache. */
    File open(String name, boolean direct);

    /** Deletes a file if it exists. */
    void delete(String name);

    /**
     * Runs a job later, on threads that serve this folder alone, so that its stalls reach nothing else. The other
     * arguments say what it moves, so that an emulated machine can charge the time.
     */
    void submit(long byteSize, boolean write, Runnable job);

    /** Closes its files, and unlocks it once no call is left in them. */
    @Override
    void close();
}

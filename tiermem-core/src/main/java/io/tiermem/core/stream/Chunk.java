package io.tiermem.core.stream;

import java.util.Map;
import java.util.NavigableMap;

/** What one copy moves: some bytes of a file, and their position on the stage. */
record Chunk(Extent bytes, long position) {
    long end() {
        return position + bytes.byteSize();
    }

    /** Returns a view of the entries that touch some positions, in a map of disjoint chunks by their position. */
    static NavigableMap<Long, Chunk> within(NavigableMap<Long, Chunk> chunks, long start, long end) {
        Map.Entry<Long, Chunk> before = chunks.lowerEntry(start);
        return chunks.subMap(
                before != null && before.getValue().end() > start ? before.getKey() : start, true, end, false);
    }
}

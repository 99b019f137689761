package io.tiermem.models;

import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;

/** The tensors of one file, by offset. They have distinct names, lie inside the file and do not overlap. */
record Header(Path file, long fileSize, List<Entry> entries, Map<String, Object> metadata) {
    /** A tensor, at an offset from the start of its file. */
    record Entry(String name, String dtype, List<Long> shape, long offset, long byteSize) {
        long end() {
            return offset + byteSize;
        }
    }

    /** Checks entries whose offsets, which are not negative, count from {@code dataStart}. */
    static Header of(Path file, long fileSize, long dataStart, List<Entry> entries) {
        List<Entry> placed = entries.stream()
                .map(entry -> place(file, dataStart, entry))
                .sorted(Comparator.comparingLong(Entry::offset).thenComparingLong(Entry::byteSize))
                .toList();
        long needed = placed.stream().mapToLong(Entry::end).max().orElse(0);
        if (needed > fileSize) {
            throw Errors.truncated(file, "it has " + fileSize + " bytes and its tensors need " + needed);
        }
        var names = new HashSet<String>();
        Entry previous = null;
        for (Entry entry : placed) {
            if (!names.add(entry.name())) {
                throw Errors.damaged(file, "tensor " + Errors.quote(entry.name()) + " appears twice");
            }
            if (entry.byteSize() > 0) {
                if (previous != null && entry.offset() < previous.end()) {
                    throw Errors.damaged(
                            file,
                            "tensors " + Errors.quote(previous.name()) + " and " + Errors.quote(entry.name())
                                    + " overlap");
                }
                previous = entry;
            }
        }
        return new Header(file, fileSize, placed, Map.of());
    }

    Header withMetadata(Map<String, Object> values) {
        return new Header(file, fileSize, entries, Map.copyOf(values));
    }

    private static Entry place(Path file, long dataStart, Entry entry) {
        if (entry.offset() > Long.MAX_VALUE - dataStart - entry.byteSize()) {
            throw Errors.damaged(file, "the offset of tensor " + Errors.quote(entry.name()) + " overflows");
        }
        return new Entry(entry.name(), entry.dtype(), entry.shape(), dataStart + entry.offset(), entry.byteSize());
    }
}

package io.tiermem.models;

import io.tiermem.api.Range;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.OptionalInt;

/** A tensor whose file is mapped. */
record MappedTensor(
        String name, String dtype, List<Long> shape, OptionalInt layer, Range range, Path file, long fileOffset)
        implements Tensor {
    @Override
    public Range row(long index) {
        if (shape.size() < 2 || range.byteSize() % Math.max(1, shape.getFirst()) != 0) {
            throw new UnsupportedOperationException(this + " has no rows of whole bytes; use its whole range");
        }
        Objects.checkIndex(index, shape.getFirst());
        long rowBytes = range.byteSize() / shape.getFirst();
        return range.slice(index * rowBytes, rowBytes);
    }

    @Override
    public MemorySegment segment() {
        return range.segment();
    }

    @Override
    public String toString() {
        return name + " " + dtype + " " + shape;
    }
}

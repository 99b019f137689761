package io.tiermem.models;

import io.tiermem.api.Range;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalInt;

/** A named array in a model file. Users do not implement this interface: releases add methods to it. */
public interface Tensor {
    /** Returns the name in the file, such as {@code model.layers.0.mlp.up_proj.weight}. */
    String name();

    /** Returns the format's own name for the element type, such as {@code BF16} or {@code Q4_K}. */
    String dtype();

    /**
     * Returns the number of elements along each dimension, outermost first, as NumPy and PyTorch do. This is the
     * reverse of the order in a GGUF header. A scalar has no dimensions.
     */
    List<Long> shape();

    /**
     * Returns the layer number in the name, or nothing for a tensor outside the numbered layers. An encoder and a
     * decoder each count from zero.
     */
    OptionalInt layer();

    /** Returns the bytes as a range, to lease or prefetch. */
    Range range();

    /**
     * Returns the bytes at one index of the outermost dimension, to lease from a {@link io.tiermem.api.SliceCache}: a
     * row of a table, or one expert of a stack of them.
     *
     * @throws IndexOutOfBoundsException if there is no such index
     * @throws UnsupportedOperationException if the tensor has fewer than two dimensions, or its rows share bytes
     */
    Range row(long index);

    /** Returns the file that holds the bytes, which is one of {@link ModelFiles#files()}. */
    Path file();

    /** Returns where in its file the bytes begin. */
    long fileOffset();

    /**
     * Returns the bytes, little-endian and read-only, at an address that holds until the model closes. A file need not
     * align its tensors, so read them with layouts such as {@link java.lang.foreign.ValueLayout#JAVA_FLOAT_UNALIGNED}.
     */
    MemorySegment segment();
}

package io.tiermem.llama.internal.ffi;

import static io.tiermem.llama.internal.ffi.Native.MEMORY;
import static io.tiermem.llama.internal.ffi.Release.TENSOR;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.MemorySegment;

/** A {@code ggml_tensor}: a weight, or a node of a graph. Dimension 0 is the innermost. */
public record GgmlTensor(long address) {
    public static final int SOURCES = 10;
    public static final int OP_NONE = 0;
    public static final int TYPE_I32 = 26;
    public static final int FLAG_COMPUTE = 16;
    public static final long BYTES = TENSOR.layout().byteSize();

    private static final long TYPE = TENSOR.offset("type");
    private static final long BUFFER = TENSOR.offset("buffer");
    private static final long LENGTHS = TENSOR.offset("ne");
    private static final long STRIDES = TENSOR.offset("nb");
    private static final long OP = TENSOR.offset("op");
    private static final long FLAGS = TENSOR.offset("flags");
    private static final long SOURCE = TENSOR.offset("src");
    private static final long VIEWED = TENSOR.offset("view_src");
    private static final long DATA = TENSOR.offset("data");
    private static final long NAME = TENSOR.offset("name");

    public String name() {
        return Native.string(address + NAME);
    }

    public int type() {
        return MEMORY.get(JAVA_INT, address + TYPE);
    }

    public long buffer() {
        return MEMORY.get(JAVA_LONG, address + BUFFER);
    }

    public long length(int dimension) {
        return MEMORY.get(JAVA_LONG, address + LENGTHS + (long) Long.BYTES * dimension);
    }

    public long stride(int dimension) {
        return MEMORY.get(JAVA_LONG, address + STRIDES + (long) Long.BYTES * dimension);
    }

    public int op() {
        return MEMORY.get(JAVA_INT, address + OP);
    }

    public void op(int op) {
        MEMORY.set(JAVA_INT, address + OP, op);
    }

    /** Returns whether the graph would compute it: it has elements, and is on a branch that was taken. */
    public boolean runs() {
        return (MEMORY.get(JAVA_INT, address + FLAGS) & FLAG_COMPUTE) != 0
                && length(0) * length(1) * length(2) * length(3) > 0;
    }

    /** Returns one of its operands, whose address is zero if there is none. */
    public GgmlTensor source(int index) {
        return new GgmlTensor(MEMORY.get(JAVA_LONG, address + SOURCE + (long) Long.BYTES * index));
    }

    public void source(int index, GgmlTensor source) {
        MEMORY.set(JAVA_LONG, address + SOURCE + (long) Long.BYTES * index, source.address);
    }

    /** Returns the tensor that owns its bytes: the one that it is a view of, or else itself. */
    public GgmlTensor owner() {
        long viewed = MEMORY.get(JAVA_LONG, address + VIEWED);
        return viewed == 0 ? this : new GgmlTensor(viewed);
    }

    public long data() {
        return MEMORY.get(JAVA_LONG, address + DATA);
    }

    public void data(long data) {
        MEMORY.set(JAVA_LONG, address + DATA, data);
    }

    /** Makes it a copy of another tensor's description, over other bytes. */
    public GgmlTensor copy(GgmlTensor model, long data) {
        MemorySegment.copy(MEMORY, model.address, MEMORY, address, BYTES);
        data(data);
        return this;
    }

    /** Gives it three dimensions without gaps. The size of the innermost is given in bytes too, for quantized types. */
    public GgmlTensor reshape(long columns, long rowBytes, long rows, long planes) {
        long[] lengths = {columns, rows, planes, 1};
        long[] strides = {stride(0), rowBytes, rowBytes * rows, rowBytes * rows * planes};
        MemorySegment.copy(lengths, 0, MEMORY, JAVA_LONG, address + LENGTHS, lengths.length);
        MemorySegment.copy(strides, 0, MEMORY, JAVA_LONG, address + STRIDES, strides.length);
        return this;
    }

    /** Returns an element of a tensor of 32-bit integers with up to two dimensions. */
    public int intAt(long column, long row) {
        return MEMORY.get(JAVA_INT, data() + column * stride(0) + row * stride(1));
    }
}

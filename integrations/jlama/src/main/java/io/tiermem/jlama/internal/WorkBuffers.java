package io.tiermem.jlama.internal;

import com.github.tjake.jlama.safetensors.DType;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.BFloat16BufferTensor;
import com.github.tjake.jlama.tensor.FloatBufferTensor;
import com.github.tjake.jlama.tensor.TensorShape;
import java.lang.foreign.Arena;
import java.lang.foreign.SegmentAllocator;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;

/**
 * The tensors of one pass over a batch, which are freed when it ends. Jlama's own pool would keep a set for each size of
 * batch, for good. All layers ask for the same tensors in the same order, so they share them.
 */
final class WorkBuffers implements AutoCloseable {
    private final Arena arena = Arena.ofShared();
    private final List<AbstractTensor> ofLayer = new ArrayList<>();
    private int taken;
    private long bytes;

    /** Returns the most that a pass over some tokens takes. */
    static long bytesFor(ModelConfig config, int tokens) {
        long widths =
                8L * config.hidden() + 3L * config.queryWidth() + 2L * config.kvWidth() + 3L * config.intermediate();
        return tokens * widths * Float.BYTES;
    }

    /** Returns a tensor in F32 or BF16 that lies in an allocator's memory. Closing it does nothing. */
    static AbstractTensor allocate(SegmentAllocator allocator, DType type, TensorShape shape) {
        ByteBuffer memory =
                allocator.allocate(shape.size() * type.size()).asByteBuffer().order(ByteOrder.nativeOrder());
        if (type == DType.BF16) {
            return new BFloat16BufferTensor("work", memory.asShortBuffer(), shape, true);
        }
        return new FloatBufferTensor("work", memory.asFloatBuffer(), shape, true);
    }

    /** Returns a tensor of zeros that lasts for the whole pass. */
    AbstractTensor forPass(DType type, TensorShape shape) {
        bytes += shape.size() * type.size();
        return allocate((size, _) -> SystemMemory.allocate(arena, size), type, shape);
    }

    /** Returns an F32 tensor of zeros that lasts until the {@link #nextLayer}. */
    AbstractTensor forLayer(TensorShape shape) {
        if (taken < ofLayer.size() && ofLayer.get(taken).shape().equals(shape)) {
            ofLayer.get(taken).clear();
        } else {
            ofLayer.add(taken, forPass(DType.F32, shape));
        }
        return ofLayer.get(taken++);
    }

    void nextLayer() {
        taken = 0;
    }

    long byteSize() {
        return bytes;
    }

    @Override
    public void close() {
        arena.close();
    }
}

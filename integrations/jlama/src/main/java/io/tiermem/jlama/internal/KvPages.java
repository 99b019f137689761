package io.tiermem.jlama.internal;

import com.github.tjake.jlama.model.AbstractModel;
import com.github.tjake.jlama.tensor.AbstractTensor;
import com.github.tjake.jlama.tensor.KvBufferCache;
import com.github.tjake.jlama.tensor.KvBufferCache.KvBuffer;
import com.github.tjake.jlama.tensor.TensorShape;
import java.lang.foreign.Arena;
import java.lang.foreign.SegmentAllocator;
import java.lang.reflect.Field;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * One sequence's keys and values, in memory that is freed when it closes.
 *
 * <p>Jlama takes its pages from a pool that never shrinks, or as direct buffers that only a garbage collection frees, and
 * has no hook for them. So each new page's tensor is exchanged, by reflection, for one of ours. If that is refused, the
 * pages stay Jlama's.
 */
final class KvPages implements AutoCloseable {
    /**
     * The step in which the memory grows.
     *
     * @param tokens how many positions a page holds
     * @param bytes the size of those positions in all layers
     */
    record Size(int tokens, long bytes) {
        static Size of(AbstractModel engine) {
            try (KvBuffer probe = new KvBufferCache(engine).getEphemeralKvBuffer()) {
                AbstractTensor keys = probe.getKeyTensorsUptoPosition(0, 0)[0];
                long layerBytes = 2 * keys.size() * keys.dType().size();
                return new Size(keys.shape().first(), layerBytes * engine.getConfig().numberOfLayers);
            }
        }

        long bytesFor(int length) {
            return Math.ceilDiv(length, tokens) * bytes;
        }
    }

    /** A buffer's table of pages, by layers and then by positions, and a page's tensor. */
    private record Fields(Field pages, Field tensor) {}

    private static final @Nullable Fields FIELDS = findFields();

    final KvBuffer buffer;
    private final int layers;
    private final Size size;
    private final Arena arena = Arena.ofShared();

    /** How many pages of positions have been made. */
    private int made;

    KvPages(AbstractModel engine) {
        buffer = new KvBufferCache(engine).getEphemeralKvBuffer();
        layers = engine.getConfig().numberOfLayers;
        size = Size.of(engine);
    }

    private static @Nullable Fields findFields() {
        try {
            Field pages = KvBuffer.class.getDeclaredField("pages");
            Field tensor = pages.getType().componentType().componentType().getDeclaredField("tensor");
            pages.setAccessible(true);
            tensor.setAccessible(true);
            return new Fields(pages, tensor);
        } catch (NoSuchFieldException | RuntimeException e) {
            LoggerFactory.getLogger("io.tiermem")
                    .warn("This Jlama keeps the memory of finished requests ({}); use version 0.8.4", e.toString());
            return null;
        }
    }

    /** Makes the pages for a number of tokens. Call it before anything is written there. */
    void extendTo(int length) {
        long bytes = size.bytesFor(length) - made * size.bytes();
        if (FIELDS == null || bytes <= 0) {
            return;
        }
        // One mapping for all the new pages can have huge pages, which are several times quicker to fill.
        var memory = SegmentAllocator.slicingAllocator(SystemMemory.allocate(arena, bytes));
        for (; made * size.tokens() < length; made++) {
            try {
                Object[][] pages = (Object[][]) FIELDS.pages().get(buffer);
                for (int layer = 0, row = 0; layer < layers && row < pages.length; layer++) {
                    buffer.getKeyTensorForPosition(layer, made * size.tokens());
                    if (pages[row][made] != null) {
                        exchange(FIELDS.tensor(), pages[row++][made], layers - layer, memory);
                    }
                }
            } catch (IllegalAccessException e) {
                LoggerFactory.getLogger("io.tiermem").debug("A page of keys and values stays Jlama's", e);
            }
        }
    }

    /** A page holds several layers. The last one gets room only for those that are left. */
    private static void exchange(Field tensor, Object page, int layersLeft, SegmentAllocator memory)
            throws IllegalAccessException {
        var pooled = (AbstractTensor) tensor.get(page);
        int[] shape = IntStream.range(0, pooled.dims()).map(pooled.shape()::dim).toArray();
        shape[0] = Math.min(shape[0], layersLeft);
        tensor.set(page, WorkBuffers.allocate(memory, pooled.dType(), TensorShape.of(shape)));
        pooled.close();
    }

    @Override
    public void close() {
        buffer.close();
        arena.close();
    }
}

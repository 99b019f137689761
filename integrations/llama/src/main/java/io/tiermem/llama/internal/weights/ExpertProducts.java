package io.tiermem.llama.internal.weights;

import static io.tiermem.llama.internal.ffi.Native.MEMORY;

import io.tiermem.api.SliceCache;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.weights.ExpertWindow.Part;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Computes a {@code MUL_MAT_ID} node, which multiplies each token by the matrices of its chosen experts.
 *
 * <p>ggml finds an expert at a fixed stride from the first, and cached experts lie anywhere. So each expert gets a node
 * of its own, as the only expert of a stack. Its kernel sees the same rows in the same order as in the whole node, and
 * gives the same bits. The experts that are in memory go first, while the others are read.
 */
final class ExpertProducts implements AutoCloseable {
    /** A batch with more tokens than this, besides those of decoding sequences, is a prompt. */
    private static final int MOST_EXTRA_TOKENS = 8;

    /** Where one use of an expert takes its input and puts its output. */
    private record Row(long input, long output) {}

    private final SliceCache cache;
    private final WeightLayout layout;
    private final SideGraph graph;
    private final int room;
    private int decoding;
    private @Nullable ExpertWindow window;

    ExpertProducts(SliceCache cache, WeightLayout layout, SideGraph graph, int room) {
        this.cache = cache;
        this.layout = layout;
        this.graph = graph;
        this.room = room;
    }

    void expectDecoding(int sequences) {
        decoding = sequences;
    }

    void compute(GgmlTensor node, Weight matrix) {
        Map<Integer, List<Row>> rows = rowsByExpert(node);
        int[] experts = rows.keySet().stream().mapToInt(Integer::intValue).toArray();
        if (window == null || !window.serves(matrix, experts)) {
            close();
            window = new ExpertWindow(
                    cache,
                    layout.withLaterMatrices(matrix),
                    experts,
                    node.source(2).length(1) > decoding + MOST_EXTRA_TOKENS,
                    room);
        }
        for (List<Part> parts = window.advance(matrix); !parts.isEmpty(); parts = window.advance(matrix)) {
            List<Part> batch = new ArrayList<>();
            for (Part part : parts) {
                if (part.ready() && batch.size() < SideGraph.MOST_NODES) {
                    batch.add(part);
                }
            }
            if (batch.isEmpty()) {
                batch.add(parts.getFirst());
            }
            for (Part part : batch) {
                multiply(node, part.address(), Objects.requireNonNull(rows.get(part.expert)));
            }
            graph.run();
            batch.forEach(window::used);
        }
    }

    private static Map<Integer, List<Row>> rowsByExpert(GgmlTensor node) {
        GgmlTensor input = node.source(1);
        GgmlTensor ids = node.source(2);
        Map<Integer, List<Row>> rows = new TreeMap<>();
        for (long token = 0; token < ids.length(1); token++) {
            for (long slot = 0; slot < ids.length(0); slot++) {
                int expert = ids.intAt(slot, token);
                var row = new Row(
                        input.data() + slot % input.length(1) * input.stride(1) + token * input.stride(2),
                        node.data() + slot * node.stride(1) + token * node.stride(2));
                if (expert == -1) { // ggml gives zeros for a slot without an expert.
                    MEMORY.asSlice(row.output, node.length(0) * Float.BYTES).fill((byte) 0);
                } else {
                    rows.computeIfAbsent(expert, _ -> new ArrayList<>()).add(row);
                }
            }
        }
        return rows;
    }

    /** Multiplies some rows by one expert. A single row is used in place, and may wait for the graph's next run. */
    private void multiply(GgmlTensor node, long expert, List<Row> rows) {
        long inputBytes = node.source(1).length(0) * node.source(1).stride(0);
        long outputBytes = node.length(0) * Float.BYTES;
        int count = rows.size();
        if (count == 1) {
            add(node, expert, rows.getFirst(), 1);
            return;
        }
        long inputs = graph.scratch(count * (inputBytes + outputBytes)).address();
        long outputs = inputs + count * inputBytes;
        for (int i = 0; i < count; i++) {
            MemorySegment.copy(MEMORY, rows.get(i).input, MEMORY, inputs + i * inputBytes, inputBytes);
        }
        add(node, expert, new Row(inputs, outputs), count);
        graph.run();
        for (int i = 0; i < count; i++) {
            MemorySegment.copy(MEMORY, outputs + i * outputBytes, MEMORY, rows.get(i).output, outputBytes);
        }
    }

    /** Adds a node for some rows that lie one after another. */
    private void add(GgmlTensor node, long expert, Row first, int count) {
        GgmlTensor stack = node.source(0);
        GgmlTensor input = node.source(1);
        graph.add(
                graph.like(node, first.output).reshape(node.length(0), node.length(0) * Float.BYTES, 1, count),
                graph.like(stack, expert).reshape(stack.length(0), stack.stride(1), stack.length(1), 1),
                graph.like(input, first.input).reshape(input.length(0), input.length(0) * input.stride(0), 1, count),
                // With a stride of zero, every row finds the same id: expert 0.
                graph.like(node.source(2), graph.zero()).reshape(1, 0, count, 1));
    }

    /** Lets go of the experts that are leased. It can be used again afterwards. */
    @Override
    public void close() {
        if (window != null) {
            window.close();
            window = null;
        }
    }
}

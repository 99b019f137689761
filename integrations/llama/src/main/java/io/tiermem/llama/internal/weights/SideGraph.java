package io.tiermem.llama.internal.weights;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.ThreadPool;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.StructLayout;

/** Runs a few nodes of our own making, with llama.cpp's kernels and threads, while its graph waits. */
final class SideGraph implements AutoCloseable {
    static final int MOST_NODES = 64;

    /** A node and its operands. */
    private static final int TENSORS_PER_NODE = 4;

    private static final long CONTEXT_BYTES = 64 << 10;

    private final Libllama library;
    private final Arena arena = Arena.ofShared();
    private final MemorySegment tensors = arena.allocate(MOST_NODES * TENSORS_PER_NODE * GgmlTensor.BYTES, 64);
    private final MemorySegment zero = arena.allocate(JAVA_INT);
    private final long backend;
    private final long context;
    private final long graph;
    private MemorySegment scratch = MemorySegment.NULL;
    private int tensorCount;
    private int nodeCount;

    SideGraph(Libllama library, ThreadPool pool) {
        this.library = library;
        backend = library.newCpuBackend();
        library.callCpu("ggml_backend_set_n_threads", backend, pool.threads());
        library.callCpu("ggml_backend_cpu_set_threadpool", backend, pool.pointer());
        // These are the fields of ggml_init_params: a size, no buffer, and no memory for tensors.
        StructLayout params = MemoryLayout.structLayout(JAVA_LONG, JAVA_LONG, JAVA_LONG);
        context = (long) library.call(
                "ggml_init",
                FunctionDescriptor.of(JAVA_LONG, params),
                arena.allocateFrom(JAVA_LONG, CONTEXT_BYTES, 0, 1));
        graph = library.call("ggml_new_graph_custom", context, MOST_NODES, 0);
    }

    /** Returns a tensor that is like another but has other bytes. It lives until the graph has run. */
    GgmlTensor like(GgmlTensor model, long data) {
        MemorySegment memory = tensors.asSlice(tensorCount++ * GgmlTensor.BYTES, GgmlTensor.BYTES);
        return new GgmlTensor(memory.address()).copy(model, data);
    }

    /** Returns the address of a 32-bit zero. */
    long zero() {
        return zero.address();
    }

    void add(GgmlTensor node, GgmlTensor... operands) {
        for (int i = 0; i < operands.length; i++) {
            node.source(i, operands[i]);
        }
        library.call("ggml_graph_add_node", graph, node.address());
        nodeCount++;
    }

    /** Runs the nodes that were added, and forgets them. */
    void run() {
        int status = nodeCount == 0 ? 0 : (int) library.call("ggml_backend_graph_compute", backend, graph);
        clear();
        if (status != 0) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "llama.cpp found no memory to compute in (status " + status + "); lower the budget");
        }
    }

    void clear() {
        library.call("ggml_graph_clear", graph);
        tensorCount = 0;
        nodeCount = 0;
    }

    /** Returns working memory, which holds what it held last unless it has to grow. */
    MemorySegment scratch(long byteSize) {
        if (scratch.byteSize() < byteSize) {
            scratch = arena.allocate(Math.max(byteSize, 2 * scratch.byteSize()), 64);
        }
        return scratch;
    }

    @Override
    public void close() {
        library.call("ggml_free", context);
        library.call("ggml_backend_free", backend);
        arena.close();
    }
}

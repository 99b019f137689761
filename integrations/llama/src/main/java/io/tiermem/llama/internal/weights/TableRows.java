package io.tiermem.llama.internal.weights;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import java.util.List;
import java.util.stream.LongStream;

/** Computes a {@code GET_ROWS} node from just the rows that it names, each as the only row of a table. */
final class TableRows {
    private TableRows() {}

    /** Returns whether a node looks up a plain list of rows in a plain table. */
    static boolean canCompute(GgmlTensor node, Weight table) {
        return table.stored().shape().size() == 2
                && node.source(1).type() == GgmlTensor.TYPE_I32
                && node.length(2) * node.length(3) == 1;
    }

    /** @param room how many rows may be leased at once */
    static void compute(GgmlTensor node, Weight table, SliceCache cache, SideGraph graph, int room) {
        GgmlTensor source = node.source(0);
        GgmlTensor ids = node.source(1);
        int rowsPerLease = Math.min(room, SideGraph.MOST_NODES);
        for (long first = 0; first < ids.length(0); first += rowsPerLease) {
            List<Range> rows = LongStream.range(first, Math.min(first + rowsPerLease, ids.length(0)))
                    .mapToObj(i -> table.stored().row(ids.intAt(i, 0)))
                    .toList();
            try (SliceLease lease = cache.lease(rows)) {
                for (int i = 0; i < rows.size(); i++) {
                    graph.add(
                            graph.like(node, node.data() + (first + i) * node.stride(1))
                                    .reshape(node.length(0), node.stride(1), 1, 1),
                            graph.like(source, lease.address(i)).reshape(source.length(0), source.stride(1), 1, 1),
                            graph.like(ids, graph.zero()).reshape(1, Integer.BYTES, 1, 1));
                }
                graph.run();
            }
        }
    }
}

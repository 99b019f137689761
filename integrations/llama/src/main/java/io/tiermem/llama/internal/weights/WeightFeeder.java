package io.tiermem.llama.internal.weights;

import io.tiermem.api.SliceStats;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.Native;
import io.tiermem.llama.internal.weights.Weight.Kind;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Sees that each node of a graph has its weights.
 *
 * <p>A node that streams a weight gets a lease and ends a segment, so that the lease can go after it. A node that picks
 * experts or rows cannot say which until the nodes before it have run. It is therefore switched off and ends a segment,
 * and we compute it in the pause that follows.
 *
 * <p>After a failure every node is switched off, so nothing computes on bytes that did not come.
 */
final class WeightFeeder implements Feeder {
    private final TieredWeights weights;
    private final DenseWeights dense;
    private final SideGraph graph;
    private final ExpertProducts experts;
    private final @Nullable ResidentExperts residentExperts;
    private final int room;
    private final int multiplyExperts;
    private final int getRows;
    private final Map<GgmlTensor, Weight> notResident = new HashMap<>();

    /** The operation of the node that is switched off, if one is. */
    private int hiddenOp = GgmlTensor.OP_NONE;

    private @Nullable Throwable failure;

    WeightFeeder(
            Libllama library,
            TieredWeights weights,
            DenseWeights dense,
            @Nullable ResidentExperts residentExperts,
            SideGraph graph,
            int room) {
        this.residentExperts = residentExperts;
        this.weights = weights;
        this.dense = dense;
        this.graph = graph;
        this.room = room;
        experts = new ExpertProducts(weights.expertCache(), weights.layout(), graph, room);
        multiplyExperts = library.op("MUL_MAT_ID");
        getRows = library.op("GET_ROWS");
        weights.layout().all.stream()
                .filter(weight -> !dense.resident(weight))
                .forEach(weight -> notResident.put(weight.loaded(), weight));
    }

    @Override
    public void expectDecoding(int sequences) {
        experts.expectDecoding(sequences);
    }

    @Override
    public boolean before(GgmlTensor node) {
        try {
            if (failure == null) {
                List<Weight> needed = needed(node);
                if (needed.isEmpty()) {
                    return false;
                } else if (residentExperts != null && needed.stream().allMatch(WeightFeeder::isExperts)) {
                    return attach(residentExperts, node, needed);
                } else if (needed.size() > 1 || !picks(node, needed.getFirst())) {
                    dense.lease(needed);
                    return true;
                }
            }
        } catch (RuntimeException | Error e) {
            failure = e;
        }
        hiddenOp = node.op();
        node.op(GgmlTensor.OP_NONE);
        return true;
    }

    private static boolean isExperts(Weight weight) {
        return weight.kind() == Kind.EXPERTS;
    }

    /** Returns whether the node should end a segment. It does at a stack's first use, so that it runs beside later reads. */
    private boolean attach(ResidentExperts resident, GgmlTensor node, List<Weight> stacks) {
        boolean firstUse = false;
        for (Weight stack : stacks) {
            long uses = node.op() == multiplyExperts ? ResidentExperts.uses(node) : 0;
            boolean hit = resident.ready(stack);
            long start = System.nanoTime();
            firstUse |= resident.attach(stack);
            weights.count(
                    stack.layer(),
                    hit ? new ExpertCounts(uses, 0, 0) : new ExpertCounts(0, uses, System.nanoTime() - start));
        }
        return firstUse;
    }

    /** Returns the weights that a node reads and that are not resident. A view of a weight reads nothing. */
    private List<Weight> needed(GgmlTensor node) {
        List<Weight> needed = new ArrayList<>();
        for (int i = 0; i < GgmlTensor.SOURCES; i++) {
            GgmlTensor source = node.source(i);
            Weight weight = source.address() == 0 ? null : notResident.get(source.owner());
            if (weight != null && node.runs() && !node.owner().equals(weight.loaded())) {
                needed.add(weight);
            }
        }
        return needed;
    }

    /** Returns whether a node uses only some experts or rows of a weight. */
    private boolean picks(GgmlTensor node, Weight weight) {
        return node.source(0).equals(weight.loaded())
                && ((node.op() == multiplyExperts && weight.kind() == Kind.EXPERTS)
                        || (node.op() == getRows && TableRows.canCompute(node, weight)));
    }

    @Override
    public boolean after(GgmlTensor node) {
        if (hiddenOp != GgmlTensor.OP_NONE) {
            node.op(hiddenOp);
            hiddenOp = GgmlTensor.OP_NONE;
            try {
                if (failure == null) {
                    compute(node, Objects.requireNonNull(notResident.get(node.source(0))));
                }
            } catch (RuntimeException | Error e) {
                failure = e;
            }
        }
        return failure == null;
    }

    private void compute(GgmlTensor node, Weight weight) {
        if (node.op() == getRows) {
            experts.close();
            TableRows.compute(node, weight, weights.denseCache(), graph, room);
            return;
        }
        ExpertCounts before = counts();
        experts.compute(node, weight);
        weights.count(weight.layer(), counts().minus(before));
    }

    private ExpertCounts counts() {
        SliceStats stats = weights.expertCache().stats();
        return new ExpertCounts(stats.hits(), stats.misses(), stats.stalled().toNanos());
    }

    @Override
    public void finish() {
        experts.close();
        dense.release();
        graph.clear();
        if (failure != null) {
            throw Native.unchecked(failure);
        }
    }

    @Override
    public void close() {
        graph.close();
        dense.close();
        if (residentExperts != null) {
            residentExperts.close();
        }
    }
}

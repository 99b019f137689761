package io.tiermem.llama.internal.weights;

import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * All the experts of a model that fits in the budget, for one generation. Each stack of matrices is one slice, so
 * llama.cpp computes its nodes itself, without a pause. The reads run ahead of the first batch, in the order of layers.
 */
final class ResidentExperts implements AutoCloseable {
    private final SliceLease lease;

    /** The stacks that no node has used yet, each with its place in the lease. */
    private final Map<Weight, Integer> unused = new HashMap<>();

    ResidentExperts(SliceCache cache, List<Weight> stacks) {
        lease = cache.lease(WeightLayout.ranges(stacks));
        for (Weight stack : stacks) {
            unused.put(stack, unused.size());
        }
    }

    /** Returns whether a stack is in memory, so that {@link #attach} would not wait. */
    boolean ready(Weight stack) {
        Integer index = unused.get(stack);
        return index == null || lease.ready(index);
    }

    /** Points a stack's tensor at its bytes, once they have come, and returns whether this is its first use. */
    boolean attach(Weight stack) {
        Integer index = unused.get(stack);
        if (index != null) {
            stack.loaded().data(lease.address(index));
            unused.remove(stack);
        }
        return index != null;
    }

    /** Returns how many matrices a node multiplies by, counting each once for every token that chose it. */
    static long uses(GgmlTensor node) {
        return node.source(2).length(0) * node.source(2).length(1);
    }

    @Override
    public void close() {
        lease.close();
    }
}

package io.tiermem.llama.internal.weights;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.weights.Weight.Kind;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The dense weights during one generation. They stay resident if they fit, since each is used by every token and so
 * saves more reads than any expert. Otherwise only the small ones stay, and the rest stream through a plan.
 */
final class DenseWeights implements AutoCloseable {
    private final TieredMemory memory;
    private final WeightLayout layout;
    private final Set<Weight> resident = new HashSet<>();
    private final List<SliceLease> residentLeases = new ArrayList<>();
    private final @Nullable Plan plan;
    private final List<Lease> leases = new ArrayList<>();
    private int heldStep = -1;

    DenseWeights(
            TieredMemory memory, SliceCache smallCache, SliceCache denseCache, WeightLayout layout, boolean stream) {
        this.memory = memory;
        this.layout = layout;
        layout.all.forEach(
                weight -> weight.loaded().data(weight.stored().segment().address()));
        try {
            keep(smallCache, layout.of(Kind.SMALL).toList());
            if (!stream) {
                keep(denseCache, layout.of(Kind.DENSE).toList());
            }
            plan = stream ? memory.plan(layout.steps) : null;
        } catch (RuntimeException e) {
            residentLeases.forEach(SliceLease::close);
            throw e;
        }
    }

    private void keep(SliceCache cache, List<Weight> staying) {
        SliceLease lease = cache.lease(WeightLayout.ranges(staying));
        residentLeases.add(lease);
        for (int i = 0; i < staying.size(); i++) {
            staying.get(i).loaded().data(lease.address(i));
        }
        resident.addAll(staying);
    }

    boolean resident(Weight weight) {
        return resident.contains(weight);
    }

    /** Leases the weights of one node, at their addresses in the mapped file. All earlier nodes with weights have run. */
    void lease(List<Weight> weights) {
        int step = plan == null ? -1 : layout.stepOf.getOrDefault(weights.getFirst(), -1);
        if (step != heldStep || step < 0 || leases.size() > 1) {
            release();
            if (plan != null && step >= 0) {
                leases.add(plan.acquire(step));
                heldStep = step;
            }
        }
        List<Weight> others = weights.stream()
                .filter(weight -> step < 0 || layout.stepOf.getOrDefault(weight, -1) != step)
                .toList();
        if (!others.isEmpty()) {
            leases.add(memory.lease(WeightLayout.ranges(others)));
        }
    }

    /** Lets go of what {@link #lease} took. */
    void release() {
        leases.forEach(Lease::close);
        leases.clear();
        heldStep = -1;
    }

    @Override
    public void close() {
        release();
        if (plan != null) {
            plan.close();
        }
        residentLeases.forEach(SliceLease::close);
    }
}

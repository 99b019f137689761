package io.tiermem.llama.internal.weights;

import io.tiermem.api.Lease;
import io.tiermem.api.Plan;
import io.tiermem.api.SliceCache;
import io.tiermem.api.SliceLease;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.weights.Weight.Kind;
import java.util.ArrayList;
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
    private final Set<Weight> resident;
    private final SliceLease residentLease;
    private final @Nullable Plan plan;
    private final List<Lease> leases = new ArrayList<>();
    private int heldStep = -1;

    DenseWeights(TieredMemory memory, SliceCache cache, WeightLayout layout, boolean stream) {
        this.memory = memory;
        this.layout = layout;
        List<Weight> staying = (stream ? layout.of(Kind.SMALL) : layout.of(Kind.DENSE, Kind.SMALL)).toList();
        resident = Set.copyOf(staying);
        layout.all.forEach(
                weight -> weight.loaded().data(weight.stored().segment().address()));
        residentLease = cache.lease(WeightLayout.ranges(staying));
        try {
            for (int i = 0; i < staying.size(); i++) {
                staying.get(i).loaded().data(residentLease.address(i));
            }
            plan = stream ? memory.plan(layout.steps) : null;
        } catch (RuntimeException e) {
            residentLease.close();
            throw e;
        }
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
        residentLease.close();
    }
}

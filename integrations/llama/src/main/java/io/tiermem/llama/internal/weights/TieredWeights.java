package io.tiermem.llama.internal.weights;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Sizes;
import io.tiermem.api.SliceCache;
import io.tiermem.api.Stats;
import io.tiermem.api.Tier;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.Native;
import io.tiermem.llama.internal.ffi.ThreadPool;
import io.tiermem.models.ModelFiles;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;

/** The weights of a loaded model in tiered memory. Between generations it pins nothing. */
public final class TieredWeights implements Weights {
    private final Libllama library;
    private final TieredMemory memory;
    private final WeightLayout layout;

    /** Dense weights and rows have a cache apart from the experts, so that each cache's counters mean one thing. */
    private final SliceCache denseCache;

    /** The small weights always stay. Among the dense ones they would pin pages that streaming needs. */
    private final SliceCache smallCache;

    private final SliceCache expertCache;
    private final NavigableMap<Integer, ExpertCounts> countsByLayer = new ConcurrentSkipListMap<>();

    /** Takes over the tensors of a model that was loaded from a twin of these files. */
    public TieredWeights(Libllama library, long model, ModelFiles files, TieredMemory memory) {
        this.library = library;
        this.memory = memory;
        List<GgmlTensor> tensors = library.tensors(model);
        tensors.forEach(tensor -> requireKnown(tensor, files));
        denseCache = memory.sliceCache();
        smallCache = memory.sliceCache();
        expertCache = memory.sliceCache();
        layout = new WeightLayout(tensors, files, memory, denseCache);
    }

    /** A tensor that kept pointing into the twin would read zeros, so each must be found whole in the real file. */
    private void requireKnown(GgmlTensor tensor, ModelFiles files) {
        boolean known = files.findTensor(tensor.name())
                .map(stored -> stored.range().byteSize() == library.call("ggml_nbytes", tensor.address()))
                .orElseGet(() -> tensor.buffer() == 0
                        || !Native.string(library.call("ggml_backend_buffer_name", tensor.buffer()))
                                .endsWith("Mapped"));
        if (!known) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "llama.cpp loads the tensor " + tensor.name() + " otherwise than "
                            + files.files().getFirst() + " stores it; use another export of the model");
        }
    }

    @Override
    public long minimumBudget() {
        return layout.minimumBudget();
    }

    @Override
    public long wholeFootprint() {
        return layout.residentFootprint + layout.expertsFootprint + layout.sliceFootprint;
    }

    /** Returns the DRAM and CXL that leases can use. The runtime holds one page of CXL back, for moving pages. */
    public static long hostBudget(Stats stats) {
        return stats.budget(Tier.DRAM) + Math.max(0, stats.budget(Tier.CXL) - PAGE_SIZE);
    }

    /** Returns the memory that is free to take now, or throws if the model cannot run in that. */
    public long requireBudget() {
        long budget = hostBudget(memory.stats());
        if (budget < minimumBudget()) {
            throw new TierMemException(
                    Reason.NO_CAPACITY,
                    "The budget of " + Sizes.format(budget) + " is too small for this model; the minimum is "
                            + (minimumBudget() >> 20) + " MiB");
        }
        // What others pin may be free soon, and a lease waits for that.
        return Math.max(minimumBudget(), free());
    }

    /** Returns the budget that nobody has pinned or reserved. */
    private long free() {
        Stats stats = memory.stats();
        return hostBudget(stats) - stats.pinned(Tier.DRAM) - stats.pinned(Tier.CXL) - stats.reserved(Tier.DRAM);
    }

    @Override
    public Feeder open(ThreadPool pool, long unpinned) {
        long budget = Math.max(minimumBudget(), requireBudget() - unpinned);
        boolean mayStream = layout.streamedFootprint < layout.residentFootprint;
        if (layout.residentFootprint + layout.sliceFootprint <= budget) {
            try {
                var dense = new DenseWeights(memory, smallCache, denseCache, layout, false);
                // Weights that evictions have scattered pin more than their footprint.
                long left = free() - unpinned;
                if (left >= layout.sliceFootprint || !mayStream) {
                    return feed(pool, dense, left, layout.expertsFootprint + layout.sliceFootprint <= left, unpinned);
                }
                dense.close();
            } catch (TierMemException e) {
                if (e.reason() != Reason.NO_CAPACITY) {
                    throw e;
                }
                budget = 0; // Allocations hold a part that the counters do not show, so take as little as can be.
            }
        }
        var streamed = new DenseWeights(memory, smallCache, denseCache, layout, true);
        return feed(pool, streamed, budget - layout.streamedFootprint, false, unpinned);
    }

    /** @param left the bytes in which experts and rows may be leased */
    private Feeder feed(ThreadPool pool, DenseWeights dense, long left, boolean expertsFit, long unpinned) {
        ResidentExperts experts = null;
        try {
            experts = expertsFit ? leaseAllExperts() : null;
            if (experts != null && free() - unpinned < layout.sliceFootprint) {
                experts.close();
                experts = null;
            }
            int room = Math.clamp(left / layout.sliceFootprint, 1, Integer.MAX_VALUE);
            return new WeightFeeder(library, this, dense, experts, new SideGraph(library, pool), room);
        } catch (RuntimeException e) {
            if (experts != null) {
                experts.close();
            }
            dense.close();
            throw e;
        }
    }

    /** Returns null if allocations hold a part of the budget that the counters do not show, so that they do not fit. */
    private @Nullable ResidentExperts leaseAllExperts() {
        try {
            return new ResidentExperts(expertCache, layout.expertStacks);
        } catch (TierMemException e) {
            if (e.reason() != Reason.NO_CAPACITY) {
                throw e;
            }
            return null;
        }
    }

    WeightLayout layout() {
        return layout;
    }

    SliceCache denseCache() {
        return denseCache;
    }

    public SliceCache expertCache() {
        return expertCache;
    }

    void count(int layer, ExpertCounts counts) {
        countsByLayer.merge(layer, counts, ExpertCounts::plus);
    }

    /** Returns the totals since loading, for each layer that has experts. */
    public NavigableMap<Integer, ExpertCounts> countsByLayer() {
        return new TreeMap<>(countsByLayer);
    }

    @Override
    public void close() {
        denseCache.close();
        smallCache.close();
        expertCache.close();
    }
}

package io.tiermem.llama.internal.weights;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.api.Range;
import io.tiermem.api.SliceCache;
import io.tiermem.api.TieredMemory;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.weights.Weight.Kind;
import io.tiermem.models.ModelFiles;
import io.tiermem.models.Tensor;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A model's weights by kind, and the memory that each way of running it needs. */
final class WeightLayout {
    private static final long LARGEST_SMALL = 64 << 10;
    private static final Pattern EXPERTS = Pattern.compile("_(?:ch)?exps\\.weight$");
    private static final Pattern TABLE = Pattern.compile("(?:token|position|value)_embd\\.weight$");

    final List<Weight> all = new ArrayList<>();

    /** The dense weights as the steps of a plan, and each one's step. */
    final List<List<Range>> steps = new ArrayList<>();

    final Map<Weight, Integer> stepOf = new HashMap<>();

    /** The most memory that one expert's matrix or one row can pin, wherever in a cache it lies. */
    final long sliceFootprint;

    /** The memory of all dense weights, or else of the small ones and of the largest step. */
    final long residentFootprint;

    final long streamedFootprint;

    /** The stacks of experts in the order of their use, and the memory of them all. */
    final List<Weight> expertStacks;

    final long expertsFootprint;

    /** Each layer's matrices, in the order gate, up, down. */
    private final Map<Integer, List<Weight>> expertsByLayer = new HashMap<>();

    private final Map<Weight, List<Weight>> laterMatrices = new HashMap<>();

    /** Takes the tensors that llama.cpp has loaded, which leaves out those that it has no use for. */
    WeightLayout(List<GgmlTensor> loaded, ModelFiles files, TieredMemory memory, SliceCache cache) {
        boolean tied = files.findTensor("output.weight").isEmpty();
        for (GgmlTensor tensor : loaded) {
            files.findTensor(tensor.name())
                    .ifPresent(stored -> all.add(new Weight(tensor, stored, kind(stored, tied))));
        }
        Map<Range, List<Weight>> denseByRange = of(Kind.DENSE)
                .collect(Collectors.groupingBy(weight -> weight.stored().range()));
        for (List<Range> layer : files.layers()) {
            List<Range> step = layer.stream().filter(denseByRange::containsKey).toList();
            step.forEach(range ->
                    denseByRange.getOrDefault(range, List.of()).forEach(weight -> stepOf.put(weight, steps.size())));
            if (!step.isEmpty()) {
                steps.add(step);
            }
        }
        of(Kind.EXPERTS)
                .sorted(Comparator.comparing(
                                (Weight weight) -> weight.stored().name().contains("down"))
                        .thenComparing(weight -> weight.stored().name()))
                .forEach(weight -> expertsByLayer
                        .computeIfAbsent(weight.layer(), _ -> new ArrayList<>())
                        .add(weight));
        sliceFootprint = PAGE_SIZE
                + of(Kind.EXPERTS, Kind.TABLE)
                        .mapToLong(weight ->
                                cache.footprint(List.of(weight.stored().row(0))))
                        .max()
                        .orElse(PAGE_SIZE);
        expertStacks = expertsByLayer.keySet().stream()
                .sorted()
                .flatMap(layer -> expertsByLayer.getOrDefault(layer, List.of()).stream())
                .toList();
        expertsFootprint = cache.footprint(ranges(expertStacks));
        long smallFootprint = cache.footprint(ranges(of(Kind.SMALL).toList()));
        residentFootprint =
                smallFootprint + cache.footprint(ranges(of(Kind.DENSE).toList()));
        streamedFootprint = smallFootprint
                + steps.stream().mapToLong(memory::footprint).max().orElse(0);
    }

    private static Kind kind(Tensor tensor, boolean tied) {
        String name = tensor.name();
        long byteSize = tensor.range().byteSize();
        if (tensor.shape().size() == 3 && EXPERTS.matcher(name).find() && byteSize > 0) {
            return Kind.EXPERTS;
        } else if (byteSize <= LARGEST_SMALL) {
            return Kind.SMALL;
        }
        boolean alsoTheHead = tied && name.equals("token_embd.weight");
        return tensor.shape().size() == 2 && TABLE.matcher(name).find() && !alsoTheHead ? Kind.TABLE : Kind.DENSE;
    }

    Stream<Weight> of(Kind... kinds) {
        return all.stream().filter(weight -> List.of(kinds).contains(weight.kind()));
    }

    static List<Range> ranges(List<Weight> weights) {
        return weights.stream().map(weight -> weight.stored().range()).toList();
    }

    /** Returns some experts' matrices, and after them those that the same choice will be used with, in that order. */
    List<Weight> withLaterMatrices(Weight first) {
        return laterMatrices.computeIfAbsent(first, this::findLaterMatrices);
    }

    private List<Weight> findLaterMatrices(Weight first) {
        String name = first.stored().name();
        String family = name.substring(name.lastIndexOf('_'));
        Stream<Weight> later = expertsByLayer.getOrDefault(first.layer(), List.of()).stream()
                .filter(other -> !other.equals(first)
                        && name.contains(".ffn_")
                        && !name.contains("down")
                        && other.stored().name().contains(".ffn_")
                        && other.stored().name().endsWith(family)
                        && other.loaded().length(2) == first.loaded().length(2));
        return Stream.concat(Stream.of(first), later).toList();
    }

    long minimumBudget() {
        return Math.min(residentFootprint, streamedFootprint) + sliceFootprint;
    }
}

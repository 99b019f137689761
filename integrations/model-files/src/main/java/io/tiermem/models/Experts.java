package io.tiermem.models;

import io.tiermem.api.Range;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;

/** Tells from tensor names which bytes belong to each expert; {@link ModelFiles#experts} has the rule. */
final class Experts {
    /** A tensor of one expert, such as {@code mlp.experts.3.up_proj.weight}. */
    private static final Pattern SINGLE =
            Pattern.compile("(?:(?<!shared_)experts\\.(?:expert_)?|ffn_(?:gate|up|down)\\.)(\\d{1,6})\\.");

    /** A tensor whose outermost dimension counts the experts, such as {@code ffn_up_exps.weight}. */
    private static final Pattern STACKED = Pattern.compile(
            "ffn_(?:gate|up|gate_up|down)_exps\\.|\\.(?:experts|switch_mlp)\\.|_moe\\.(?:input|output)_linear\\.");

    private static final Pattern SHARED = Pattern.compile("shared");
    private static final Pattern DOWN = Pattern.compile("down|output_linear|\\.w2\\b|\\.wo\\b");
    private static final Pattern GATE = Pattern.compile("gate|\\.w1\\b");

    private Experts() {}

    /** Returns the ranges of each expert among the tensors of one layer. */
    static List<List<Range>> of(List<Tensor> layer) {
        NavigableMap<Long, List<Range>> experts = new TreeMap<>();
        for (Tensor tensor : layer.stream()
                .filter(each -> !SHARED.matcher(each.name()).find())
                .sorted(Comparator.comparingInt(Experts::stage).thenComparing(Tensor::name))
                .toList()) {
            Matcher single = SINGLE.matcher(tensor.name());
            if (single.find()) {
                experts.computeIfAbsent(Long.valueOf(single.group(1)), _ -> new ArrayList<>())
                        .add(tensor.range());
            } else if (STACKED.matcher(tensor.name()).find()
                    && tensor.shape().size() >= 2
                    && tensor.range().byteSize() > 0) {
                for (long expert = 0; expert < tensor.shape().getFirst(); expert++) {
                    experts.computeIfAbsent(expert, _ -> new ArrayList<>()).add(tensor.row(expert));
                }
            }
        }
        return LongStream.range(0, experts.isEmpty() ? 0 : experts.lastKey() + 1)
                .mapToObj(expert -> List.copyOf(experts.getOrDefault(expert, List.of())))
                .toList();
    }

    /** Orders an expert's tensors as they are used: gate, up, down. */
    private static int stage(Tensor tensor) {
        return DOWN.matcher(tensor.name()).find()
                ? 2
                : GATE.matcher(tensor.name()).find() ? 0 : 1;
    }
}

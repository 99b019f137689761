package io.tiermem.cli.selftest;

import static io.tiermem.api.TieredMemory.PAGE_SIZE;

import io.tiermem.trace.Routing;
import io.tiermem.trace.Routing.Choice;
import io.tiermem.trace.Routing.Expert;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * What an engine reads in one pass, step by step, from weights that hold the probe's pattern.
 *
 * @param byteSize that of the weights
 * @param budget the HBM that each contender may use
 */
record Schedule(long byteSize, long budget, List<List<Span>> steps) implements Serializable {
    /** A model has this many layers, of which {@link #LAYERS_IN_BUDGET} fit: it is 1.75 times its budget. */
    static final int LAYERS = 56;

    static final int LAYERS_IN_BUDGET = 32;

    private static final int MOST_STEPS = 10_000;
    /** A pass over experts ends once it has asked for this many times the room. */
    private static final int MOST_ROOMS_READ = 8;

    private static final int SMALLEST_SLICE = 512;

    /** Some whole words of the weights. */
    record Span(long offset, long byteSize) implements Serializable {
        long seed() {
            return offset / Long.BYTES;
        }
    }

    static Schedule model(long layerBytes) {
        return new Schedule(
                LAYERS * layerBytes,
                LAYERS_IN_BUDGET * layerBytes,
                IntStream.range(0, LAYERS)
                        .mapToObj(layer -> List.of(new Span(layer * layerBytes, layerBytes)))
                        .toList());
    }

    /** Returns 128 tokens that each choose 8 of 128 experts in 8 layers, by Zipf's law. Together they fill some room. */
    static Routing skewedRouting(long room) {
        var random = new SplittableRandom(1);
        List<Choice> choices = new ArrayList<>();
        for (int step = 0; step < 128 * 8; step++) {
            int layer = step % 8;
            // A power of 129 whose exponent is uniform falls on n about in proportion to 1 / n.
            List<Expert> chosen = IntStream.generate(() -> (int) Math.pow(129, random.nextDouble()) - 1)
                    .distinct()
                    .limit(8)
                    .mapToObj(number -> new Expert(layer, number, room / (128 * 8)))
                    .toList();
            choices.add(new Choice(step / 8, layer, chosen));
        }
        return new Routing(choices);
    }

    /**
     * Lays out the experts of a trace in some room, with a quarter of them as the budget. It keeps the first layers that
     * fit, at their true sizes. Experts are shrunk only if one layer does not fit, or one step takes an eighth of the room.
     */
    static Schedule experts(Routing routing, long room) {
        List<Choice> choices = routing.choices().stream().limit(MOST_STEPS).toList();
        Map<Integer, List<Expert>> layers = new TreeMap<>();
        choices.stream()
                .flatMap(choice -> choice.experts().stream())
                .distinct()
                .sorted(Comparator.comparingInt(Expert::number))
                .forEach(expert -> layers.computeIfAbsent(expert.layer(), _ -> new ArrayList<>())
                        .add(expert));
        double largestStep = choices.stream()
                .mapToDouble(choice -> bytes(choice.experts()))
                .max()
                .orElseThrow();
        double scale =
                Math.min(1, room / Math.max(bytes(layers.values().iterator().next()), 8 * largestStep));

        Map<Expert, Span> places = new HashMap<>();
        long end = 0;
        for (List<Expert> layer : layers.values()) {
            if (end > 0 && end + bytes(layer) * scale > room) {
                break;
            }
            for (Expert expert : layer) {
                long size = Math.max(SMALLEST_SLICE, (long) (expert.byteSize() * scale) & -Long.BYTES);
                if (end + size <= room) {
                    places.put(expert, new Span(end, size));
                    end += size;
                }
            }
        }
        long pages = Math.max(end / 4, (long) (2 * largestStep * scale) + 8 * PAGE_SIZE) / PAGE_SIZE;
        return new Schedule(end, pages * PAGE_SIZE, steps(choices, places, MOST_ROOMS_READ * room));
    }

    private static double bytes(List<Expert> experts) {
        return experts.stream()
                .mapToDouble(expert -> (double) Math.max(SMALLEST_SLICE, expert.byteSize()))
                .sum();
    }

    private static List<List<Span>> steps(List<Choice> choices, Map<Expert, Span> places, long mostBytes) {
        List<List<Span>> steps = new ArrayList<>();
        long asked = 0;
        for (Choice choice : choices) {
            List<Span> step = choice.experts().stream()
                    .filter(places::containsKey)
                    .map(places::get)
                    .toList();
            if (!step.isEmpty() && asked < mostBytes) {
                steps.add(step);
                asked += step.stream().mapToLong(Span::byteSize).sum();
            }
        }
        return steps;
    }
}

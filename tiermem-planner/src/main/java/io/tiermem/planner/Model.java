package io.tiermem.planner;

import java.util.List;
import java.util.stream.LongStream;

/**
 * What the planner knows of a model.
 *
 * @param bytes all its weights, those that no step reads included
 * @param steps what one pass reads, in order
 * @param activeParameters those that one token is multiplied by
 * @param kvBytesPerToken over all layers, or 0 if unknown
 * @param attentionWidth heads times their size, summed over the layers, or 0 if unknown
 * @param routedShare the share of a layer's experts that one token uses; 1 for a dense model
 */
public record Model(
        long bytes,
        List<Step> steps,
        double activeParameters,
        long kvBytesPerToken,
        double attentionWidth,
        double routedShare) {
    static final int MOST_LAYERS = 2048;

    /** The bytes of a step that every token reads, and those of its routed experts. */
    public record Step(long shared, long experts) {}

    public Model {
        steps = List.copyOf(steps);
    }

    /** Returns a dense model of equal layers. */
    public static Model dense(long bytes, int layers, double bitsPerWeight) {
        if (layers > MOST_LAYERS || bytes < layers) {
            throw Errors.badInput("cannot split " + Units.size((double) bytes) + " into " + layers
                    + " layers; give up to " + MOST_LAYERS + " layers, and a size with its unit, such as 140GB");
        }
        List<Step> steps = LongStream.range(0, layers)
                .mapToObj(layer -> new Step(bytes / layers + (layer < bytes % layers ? 1 : 0), 0))
                .toList();
        return new Model(bytes, steps, bytes / bitsPerWeight * 8, 0, 0, 1);
    }

    public Model withKvBytesPerToken(long kvBytes) {
        return new Model(bytes, steps, activeParameters, kvBytes, attentionWidth, routedShare);
    }

    /** Returns the share of the experts that some tokens use between them, if each chooses at random. */
    double expertsUsed(double tokens) {
        return 1 - Math.pow(1 - routedShare, tokens);
    }

    /** Returns the bytes of weights that a pass reads, if it uses a share of the experts. */
    double bytesRead(double expertsUsed) {
        return steps.stream()
                .mapToDouble(step -> step.shared + step.experts * expertsUsed)
                .sum();
    }
}

package io.tiermem.planner;

import java.util.List;
import java.util.stream.LongStream;

/**
 * What the planner knows of a model.
 *
 * @param bytes all its weights, those that no step reads included
 * @param steps what one pass reads, in order
 * @param parameters all of them, however they are packed
 * @param activeParameters those that one token is multiplied by: the output head, but not the embedding lookup
 * @param expertsPerLayer the routed experts of each step that has any; 0 for a dense model
 * @param expertsChosen those of a layer that one token uses; 0 for a dense model
 */
public record Model(
        long bytes,
        List<Step> steps,
        long parameters,
        double activeParameters,
        Kv kv,
        int expertsPerLayer,
        int expertsChosen) {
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
        double parameters = bytes / bitsPerWeight * 8;
        return new Model(bytes, steps, Math.round(parameters), parameters, Kv.NONE, 0, 0);
    }

    /** Returns the model with KV that grows by so much for each token, without windows. Its recurrent state stays. */
    public Model withKvBytesPerToken(long kvBytes) {
        var given = new Kv(List.of(new Kv.Layer(Kv.WHOLE_CONTEXT, kvBytes, attentionWidth())), kv.stateBytes());
        return new Model(bytes, steps, parameters, activeParameters, given, expertsPerLayer, expertsChosen);
    }

    /** A configuration may name experts that none of its layers has. */
    Model denseIfNoExperts() {
        return expertLayers() > 0 ? this : new Model(bytes, steps, parameters, activeParameters, kv, 0, 0);
    }

    /** Returns the KV of one token over all layers, within every window, or 0 if there is none or it is unknown. */
    public long kvBytesPerToken() {
        return kv.bytesPerToken();
    }

    /** Returns the heads times their size, summed over the layers, or 0 if unknown. */
    public double attentionWidth() {
        return kv.layers().stream().mapToDouble(Kv.Layer::width).sum();
    }

    /** Returns the share of a layer's experts that one token uses; 1 for a dense model. */
    public double routedShare() {
        return expertsPerLayer == 0 ? 1 : (double) expertsChosen / expertsPerLayer;
    }

    /** Returns the bytes that every token reads. */
    public long denseBytes() {
        return steps.stream().mapToLong(Step::shared).sum();
    }

    /** Returns the number of steps that have routed experts. */
    public int expertLayers() {
        return (int) steps.stream().filter(step -> step.experts > 0).count();
    }

    /** Returns the mean bytes of one routed expert, or 0 for a dense model. */
    public long bytesPerExpert() {
        return steps.stream().mapToLong(Step::experts).sum() / Math.max(1, (long) expertLayers() * expertsPerLayer);
    }

    /** Returns the share of the experts that some tokens use between them, if each chooses at random. */
    double expertsUsed(double tokens) {
        return 1 - Math.pow(1 - routedShare(), tokens);
    }

    /** Returns the bytes of weights that a pass reads, if it uses a share of the experts. */
    double bytesRead(double expertsUsed) {
        return steps.stream()
                .mapToDouble(step -> step.shared + step.experts * expertsUsed)
                .sum();
    }
}

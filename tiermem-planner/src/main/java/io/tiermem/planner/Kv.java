package io.tiermem.planner;

import java.util.List;

/**
 * What a model keeps for each sequence: the keys and values of its attention layers, and the state of its recurrent ones.
 *
 * @param layers the attention layers; empty if there are none, or if they are unknown
 * @param stateBytes the state of the Mamba, linear-attention and convolution layers, which does not grow with the context
 */
public record Kv(List<Layer> layers, long stateBytes) {
    public static final Kv NONE = new Kv(List.of(), 0);

    /** The window of a layer that attends to the whole context. */
    public static final long WHOLE_CONTEXT = Long.MAX_VALUE;

    static final int ELEMENT_BYTES = 2;

    /** Engines keep a recurrence's state in 32 bits, since its rounding errors add up. */
    static final int STATE_ELEMENT_BYTES = 4;

    /**
     * An attention layer.
     *
     * @param window the most tokens that it keeps and attends to
     * @param width its heads times their size
     */
    public record Layer(long window, long bytesPerToken, double width) {
        static Layer of(long window, double elementsPerToken, double width) {
            return new Layer(window, (long) (elementsPerToken * ELEMENT_BYTES), width);
        }
    }

    public Kv {
        layers = List.copyOf(layers);
    }

    /** Returns all that a sequence of so many tokens holds, its recurrent state included. */
    public double bytes(double tokens) {
        return stateBytes
                + layers.stream()
                        .mapToDouble(layer -> layer.bytesPerToken * Math.min(tokens, (double) layer.window))
                        .sum();
    }

    /** Returns what a token adds to a sequence that is shorter than every window. */
    public long bytesPerToken() {
        return layers.stream().mapToLong(Layer::bytesPerToken).sum();
    }

    /** Returns what a token adds to a sequence that is longer than every window. */
    public long bytesPerTokenPastWindow() {
        return layers.stream()
                .filter(layer -> layer.window == WHOLE_CONTEXT)
                .mapToLong(Layer::bytesPerToken)
                .sum();
    }

    /** Returns what the layers with a window hold once it is full. */
    public long windowBytes() {
        return layers.stream()
                .filter(layer -> layer.window != WHOLE_CONTEXT)
                .mapToLong(layer -> layer.window * layer.bytesPerToken)
                .sum();
    }

    /** Returns the arithmetic of attention for one token that follows so many others. */
    public double operations(double tokens) {
        return layers.stream()
                .mapToDouble(layer -> 4 * layer.width * Math.min(tokens, (double) layer.window))
                .sum();
    }
}

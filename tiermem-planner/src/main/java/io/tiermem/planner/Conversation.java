package io.tiermem.planner;

import io.tiermem.planner.trace.RoutingReplay;
import io.tiermem.trace.Routing;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** The experts that one sequence chooses, layer by layer and token by token: recorded, or drawn from a seed. */
public final class Conversation {
    /** A longer trace is cut here, so that the planner answers quickly. */
    private static final int MOST_TOKENS = 1024;

    private static final int SEEDED_TOKENS = 256;
    private static final int MOST_SEEDED_LAYERS = 16;

    /** The chance that a token keeps an expert of the token before it, whatever its popularity. */
    private static final double REPEAT_CHANCE = 0.15;

    private static final int[] NOTHING = {};

    private final int[][][] byLayerAndToken;
    private final boolean recorded;
    private final double meanChosen;

    private Conversation(int[][][] byLayerAndToken, boolean recorded) {
        this.byLayerAndToken = byLayerAndToken;
        this.recorded = recorded;
        meanChosen = Arrays.stream(byLayerAndToken)
                .flatMap(Arrays::stream)
                .mapToInt(experts -> experts.length)
                .average()
                .orElseThrow();
    }

    /** Returns a skewed routing for a mixture of experts, which is the same on every call. */
    static Conversation seeded(Model model) {
        var random = new SplittableRandom(1);
        return new Conversation(
                IntStream.range(0, Math.min(model.expertLayers(), MOST_SEEDED_LAYERS))
                        .mapToObj(_ -> seededLayer(model.expertsPerLayer(), model.expertsChosen(), random))
                        .toArray(int[][][]::new),
                false);
    }

    /**
     * A layer's experts are popular by a log-normal law, whose variance is the logarithm of their number over those
     * chosen. So the more choice a token has, the more a conversation keeps to its favourites.
     */
    private static int[][] seededLayer(int experts, int chosen, SplittableRandom random) {
        double spread = Math.sqrt(Math.log((double) experts / chosen));
        double[] popularity = DoubleStream.generate(() -> Math.exp(spread * random.nextGaussian()))
                .limit(experts)
                .toArray();
        int[][] tokens = new int[SEEDED_TOKENS][];
        for (int token = 0; token < tokens.length; token++) {
            int[] kept = IntStream.of(token == 0 ? NOTHING : tokens[token - 1])
                    .filter(_ -> random.nextDouble() < REPEAT_CHANCE)
                    .toArray();
            double[] left = popularity.clone();
            tokens[token] = new int[chosen];
            for (int slot = 0; slot < chosen; slot++) {
                tokens[token][slot] = slot < kept.length ? kept[slot] : draw(left, random);
                left[tokens[token][slot]] = 0;
            }
        }
        return tokens;
    }

    /** Returns an index, with a chance in proportion to its weight. */
    private static int draw(double[] weights, SplittableRandom random) {
        double sum = 0;
        for (double weight : weights) {
            sum += weight;
        }
        double rest = random.nextDouble(sum);
        int index = 0;
        for (; index < weights.length - 1 && rest >= weights[index]; index++) {
            rest -= weights[index];
        }
        return index;
    }

    /** Returns a trace's routing. Its layers stand for the model's, and its sizes are not used. */
    public static Conversation recorded(Routing trace, Model model) {
        if (model.expertLayers() == 0) {
            throw Errors.badInput(
                    "this model has no routed experts; leave out --routing, or give a mixture of experts");
        } else if (trace.tokens() <= RoutingReplay.WARM_UP_TOKENS) {
            throw Errors.badInput("the routing has only " + trace.tokens() + " tokens, and the first "
                    + RoutingReplay.WARM_UP_TOKENS + " are not counted; record a longer one");
        }
        List<Routing.Choice> choices = trace.choices().stream()
                .takeWhile(choice -> choice.token() < MOST_TOKENS)
                .toList();
        List<Integer> layers =
                choices.stream().map(Routing.Choice::layer).distinct().toList();
        int tokens = choices.getLast().token() + 1;
        List<int[][]> all = new ArrayList<>();
        layers.forEach(_ -> all.add(Collections.nCopies(tokens, NOTHING).toArray(int[][]::new)));
        for (Routing.Choice choice : choices) {
            int[] experts =
                    choice.experts().stream().mapToInt(Routing.Expert::number).toArray();
            int highest = IntStream.of(experts).max().orElseThrow();
            if (highest >= model.expertsPerLayer()) {
                throw Errors.badInput("the routing names expert " + highest + ", but a layer of this model has "
                        + model.expertsPerLayer() + ", numbered from 0; give a routing of this model");
            }
            all.get(layers.indexOf(choice.layer()))[choice.token()] = experts;
        }
        return new Conversation(all.toArray(int[][][]::new), true);
    }

    int layers() {
        return byLayerAndToken.length;
    }

    int tokens() {
        return byLayerAndToken[0].length;
    }

    int[] chosen(int layer, int token) {
        return byLayerAndToken[layer][token];
    }

    /** Returns how many experts a token chooses in a layer, on average. */
    double meanChosen() {
        return meanChosen;
    }

    /** Says where the choices come from, as the end of a sentence. */
    String origin() {
        return recorded
                ? "as in " + Units.number(tokens()) + " tokens of the routing trace"
                : "by a seeded, skewed routing (--routing)";
    }
}

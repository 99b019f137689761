package io.tiermem.planner;

import static io.tiermem.planner.trace.RoutingReplay.WARM_UP_TOKENS;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.SplittableRandom;

/**
 * What a batch misses in one cache of experts, in a mean pass.
 *
 * @param experts the share of all the model's experts that it reads from below
 * @param layers the share of the layers that miss at least one
 */
record ExpertMisses(double experts, double layers) {
    /** A batch's sequences differ from each other, so few tokens give a good mean. */
    private static final int TOKENS_OF_A_BATCH = 64;

    private static final int LEAST_LAYERS = 3;

    /**
     * Replays a batch through caches that lie one over another, so that each sees only the misses of the one above.
     *
     * <p>Each sequence follows the conversation from another token on, with the experts renumbered, since conversations
     * have different favourites. Where that would take long, a sample of the layers runs in its share of each cache.
     *
     * @param shares of all experts that each cache holds, from the top down
     * @param uses about how many uses of an expert to replay
     */
    static List<ExpertMisses> replay(Conversation conversation, Model model, int batch, List<Double> shares, int uses) {
        int expertsPerLayer = model.expertsPerLayer();
        int tokens = batch == 1 ? conversation.tokens() : Math.min(TOKENS_OF_A_BATCH, conversation.tokens());
        double usesInLayer = tokens * Math.min(expertsPerLayer, batch * conversation.meanChosen());
        int layers = Math.min(conversation.layers(), Math.max(LEAST_LAYERS, (int) (uses / usesInLayer)));
        List<int[]> sets = sets(conversation, expertsPerLayer, batch, layers, tokens);
        List<ExpertMisses> levels = new ArrayList<>();
        for (double share : shares) {
            // A cache that evicts has one layer's misses in flight, in room that gives no hits.
            double inFlight = share >= 1 ? 0 : used(sets, expertsPerLayer) * (1 - share) / model.expertLayers();
            sets.replaceAll(new PolicyCache(layers * expertsPerLayer, share - inFlight)::lease);
            List<int[]> counted = sets.subList(WARM_UP_TOKENS * layers, sets.size());
            levels.add(new ExpertMisses(
                    used(counted, expertsPerLayer),
                    (double) counted.stream().filter(set -> set.length > 0).count() / counted.size()));
        }
        return levels;
    }

    /** Returns the share of a layer's experts that a set has, on average. */
    private static double used(List<int[]> sets, int expertsPerLayer) {
        return sets.stream().mapToInt(set -> set.length).average().orElseThrow() / expertsPerLayer;
    }

    /** Returns the experts that the batch leases together, in order. Their numbers run on from layer to layer. */
    private static List<int[]> sets(Conversation conversation, int experts, int batch, int layers, int tokens) {
        var random = new SplittableRandom(1);
        int[] starts = random.ints(batch, 0, conversation.tokens()).toArray();
        starts[0] = 0;
        int[] shifts = random.ints((long) batch * layers, 0, experts).toArray();
        List<int[]> sets = new ArrayList<>();
        for (int token = 0; token < tokens; token++) {
            for (int layer = 0; layer < layers; layer++) {
                var used = new BitSet();
                for (int sequence = 0; sequence < batch; sequence++) {
                    int at = (starts[sequence] + token) % conversation.tokens();
                    for (int expert : conversation.chosen(layer * conversation.layers() / layers, at)) {
                        used.set(layer * experts + (expert + shifts[layer * batch + sequence]) % experts);
                    }
                }
                sets.add(used.stream().toArray());
            }
        }
        return sets;
    }
}

package io.tiermem.jlama.internal;

import io.tiermem.inference.Request;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Chooses the tokens of one answer, as {@link Request} describes. */
final class Sampler {
    private final Request request;
    private final SplittableRandom random;

    /** How often each token has been chosen. */
    private final Map<Integer, Integer> counts = new HashMap<>();

    Sampler(Request request, long seed) {
        this.request = request;
        random = new SplittableRandom(seed);
    }

    /** Returns whether it always chooses the largest logit, so that nobody need ask it. */
    boolean takesLikeliest() {
        return request.temperature() == 0
                && request.repetitionPenalty() == 1
                && request.frequencyPenalty() == 0
                && request.presencePenalty() == 0;
    }

    /** Returns the answer's next token. It changes the logits. */
    int choose(float[] logits) {
        counts.forEach((token, count) -> logits[token] = penalized(logits[token], count));
        int best = 0;
        for (int token = 1; token < logits.length; token++) {
            best = logits[token] > logits[best] ? token : best;
        }
        int token = request.temperature() == 0 ? best : draw(candidates(logits, logits[best]), logits, best);
        counts.merge(token, 1, Integer::sum);
        return token;
    }

    private float penalized(float logit, int count) {
        double scaled = logit > 0 ? logit / request.repetitionPenalty() : logit * request.repetitionPenalty();
        return (float) (scaled - count * request.frequencyPenalty() - request.presencePenalty());
    }

    /** Returns the tokens that top-k, top-p and min-p leave. The likeliest is always among them. */
    private int[] candidates(float[] logits, float largest) {
        IntStream tokens = IntStream.range(0, logits.length);
        if (request.topK() > 0 || request.topP() < 1) {
            int[] ranked = ranked(logits, request.topK() > 0 ? request.topK() : logits.length);
            double[] sums = cumulativeWeights(ranked, logits, largest, 1);
            double enough = request.topP() * sums[sums.length - 1];
            int count = 1;
            while (count < ranked.length && sums[count - 1] < enough) {
                count++;
            }
            tokens = Arrays.stream(ranked, 0, request.topP() < 1 ? count : ranked.length);
        }
        double least = largest + Math.log(request.minP());
        return tokens.filter(token -> logits[token] >= least).toArray();
    }

    /** Returns the likeliest tokens in order. It sorts longs that hold a logit and its token, and so boxes nothing. */
    private static int[] ranked(float[] logits, int limit) {
        long[] keys = new long[logits.length];
        for (int token = 0; token < keys.length; token++) {
            int bits = Float.floatToIntBits(-logits[token]);
            keys[token] = ((long) (bits < 0 ? bits ^ Integer.MAX_VALUE : bits) << Integer.SIZE) | token;
        }
        Arrays.sort(keys);
        return Arrays.stream(keys).limit(limit).mapToInt(key -> (int) key).toArray();
    }

    private int draw(int[] tokens, float[] logits, int best) {
        double[] sums = cumulativeWeights(tokens, logits, logits[best], request.temperature());
        double point = sums.length == 0 ? 0 : random.nextDouble() * sums[sums.length - 1];
        for (int i = 0; i < sums.length; i++) {
            if (point < sums[i]) {
                return tokens[i];
            }
        }
        return best; // Some logit is not finite.
    }

    private static double[] cumulativeWeights(int[] tokens, float[] logits, float largest, double temperature) {
        double[] sums = new double[tokens.length];
        double sum = 0;
        for (int i = 0; i < sums.length; i++) {
            sum += Math.exp((logits[tokens[i]] - largest) / temperature);
            sums[i] = sum;
        }
        return sums;
    }
}

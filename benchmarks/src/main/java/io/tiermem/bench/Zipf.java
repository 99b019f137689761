package io.tiermem.bench;

import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** Draws ranks from zero up, each with a chance that falls as a power of the rank. */
final class Zipf {
    private final double[] cumulative;

    Zipf(int ranks, double exponent) {
        cumulative = IntStream.rangeClosed(1, ranks)
                .mapToDouble(rank -> Math.pow(rank, -exponent))
                .toArray();
        Arrays.parallelPrefix(cumulative, Double::sum);
    }

    int next(SplittableRandom random) {
        int found = Arrays.binarySearch(cumulative, random.nextDouble(cumulative[cumulative.length - 1]));
        return found >= 0 ? found : -found - 1;
    }
}

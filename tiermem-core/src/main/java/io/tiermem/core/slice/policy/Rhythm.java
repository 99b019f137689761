package io.tiermem.core.slice.policy;

import java.util.Arrays;

/**
 * Finds how many sets make a round. An engine that leases each layer's experts in turn can use an expert again only
 * after a whole number of tokens, so the round is the shortest gap between uses that is common. Lookups without such an
 * order have a round of one set.
 */
final class Rhythm {
    private static final int LONGEST_ROUND = 1024;
    private static final int SETS_PER_REVIEW = 64;
    private static final double KEPT_PER_REVIEW = 0.9;

    /** A gap is common if it occurs at least this often, as a share of the most common one. */
    private static final double COMMON = 0.25;

    private final double[] gaps = new double[LONGEST_ROUND + 1];
    private int round = 1;

    /** Notes that a slice was used again after this many sets. */
    void noteGap(long sets) {
        if (sets <= LONGEST_ROUND) {
            gaps[(int) sets]++;
        }
    }

    /** Notes that the set of this number begins. */
    void advance(long set) {
        if (set % SETS_PER_REVIEW != 0) {
            return;
        }
        double most = Arrays.stream(gaps, 1, gaps.length).max().orElseThrow();
        round = 1;
        while (gaps[round] < most * COMMON) {
            round++;
        }
        Arrays.setAll(gaps, gap -> gaps[gap] * KEPT_PER_REVIEW);
    }

    /** Returns the number of sets in a round. */
    int round() {
        return round;
    }
}

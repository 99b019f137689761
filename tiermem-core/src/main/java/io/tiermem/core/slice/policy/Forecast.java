package io.tiermem.core.slice.policy;

import java.util.List;
import java.util.stream.DoubleStream;

/**
 * The eviction policy of slices. It estimates the hits that a slice would give for each round that it stays.
 *
 * <p>Time is counted in sets, one for each lease, and a {@link Rhythm} groups them into rounds, which for experts are
 * tokens. Estimates of a slice's chance at its next turn are mixed:
 *
 * <ul>
 *   <li>Its <em>frequency</em>, at several speeds of decay.
 *   <li>Its <em>echo</em>. Tokens that are alike choose like experts in every layer. If the latest sets repeat those of
 *       five rounds ago, then what was used five rounds before a slice's next turn is likely to be used at that turn.
 * </ul>
 *
 * Each use moves the mix toward the estimates that foresaw it best, so it is learned from the workload.
 */
public final class Forecast {
    static final int SPEEDS = 3;

    private static final int LAGS = Long.SIZE;

    /** The likeness of rounds is judged on the last few sets. */
    private static final double ECHO_HALF_LIFE_IN_ROUNDS = 0.25;

    /**
     * The slowest frequency halves when the cache's contents could have been asked for this often, or after 64 rounds.
     */
    private static final int FREQUENCY_HALF_LIFE_IN_TURNOVERS = 16;

    private static final int USES_IN_MIX = 4096;
    private static final double LEAST_WEIGHT = 0.02;

    private final Rhythm rhythm = new Rhythm();

    /** By lag, the recent uses of slices that were also used that many rounds earlier. */
    private final double[] repeats = new double[LAGS + 1];

    /** The squares of the repeats, scaled to a sum of one. Squaring favours the rounds that are most alike. */
    private final double[] likeness = new double[LAGS + 1];

    private long set;
    private double age;

    /** How much one set adds to the age. */
    private double aging;

    /** The number of sets so far, decayed as the slices' counts are. */
    private final double[] decayedSets = new double[SPEEDS];

    /** The weights of the frequencies, and last that of the echo. */
    private final double[] weights =
            DoubleStream.generate(() -> 1.0 / (SPEEDS + 1)).limit(SPEEDS + 1).toArray();

    private final double[] terms = new double[SPEEDS + 1];
    private int usesInMix = LAGS;

    /**
     * Notes that some slices are used together.
     *
     * @param cached how many slices the cache holds
     */
    public void use(List<Usage> slices, int cached) {
        rhythm.advance(++set);
        int round = rhythm.round();
        double turnover = (double) cached / Math.max(1, slices.size());
        aging = 1 / Math.max(LAGS * round, FREQUENCY_HALF_LIFE_IN_TURNOVERS * turnover);
        double kept = half(1 / (ECHO_HALF_LIFE_IN_ROUNDS * round));
        age += aging;
        double setsKept = half(aging);
        for (int speed = 0; speed < SPEEDS; speed++, setsKept = faster(setsKept)) {
            decayedSets[speed] = decayedSets[speed] * setsKept + 1;
        }
        for (int lag = 1; lag <= LAGS; lag++) {
            repeats[lag] *= kept;
        }
        for (Usage slice : slices) {
            use(slice);
        }
        double sum = Double.MIN_NORMAL;
        for (double repeat : repeats) {
            sum += repeat * repeat;
        }
        for (int lag = 1; lag <= LAGS; lag++) {
            likeness[lag] = repeats[lag] * repeats[lag] / sum;
        }
    }

    private void use(Usage slice) {
        if (slice.rounds != 0) {
            long gap = set - slice.lastSet;
            long rounds = Math.max(1, Math.round((double) gap / rhythm.round()));
            rhythm.noteGap(gap);
            learnMix(slice, rounds);
            long earlier = rounds > LAGS ? 0 : slice.rounds << (rounds - 1);
            for (long bits = earlier; bits != 0; bits &= bits - 1) {
                repeats[Long.numberOfTrailingZeros(bits) + 1]++;
            }
            slice.rounds = earlier << 1;
        }
        slice.rounds |= 1;
        double kept = half(age - slice.countedAt);
        for (int speed = 0; speed < SPEEDS; speed++, kept = faster(kept)) {
            slice.counts[speed] = (float) (slice.counts[speed] * kept + 1);
        }
        slice.countedAt = age;
        slice.lastSet = set;
    }

    /** Takes one step of expectation-maximization for the weights of the estimates. */
    private void learnMix(Usage slice, long rounds) {
        double chance = chance(slice, rounds);
        if (chance > 0) {
            usesInMix = Math.min(USES_IN_MIX, usesInMix + 1);
            for (int i = 0; i < weights.length; i++) {
                weights[i] = Math.max(LEAST_WEIGHT, weights[i] + (terms[i] / chance - weights[i]) / usesInMix);
            }
        }
    }

    /** Returns a slice's chance at the turn that comes this many rounds after its last use, and keeps its terms. */
    private double chance(Usage slice, long rounds) {
        terms[SPEEDS] = weights[SPEEDS] * echo(slice, rounds);
        double chance = terms[SPEEDS];
        double kept = half((rounds - 1) * rhythm.round() * aging);
        for (int speed = 0; speed < SPEEDS; speed++, kept = faster(kept)) {
            terms[speed] = weights[speed] * slice.counts[speed] * kept * rhythm.round() / decayedSets[speed];
            chance += terms[speed];
        }
        return chance;
    }

    /** Each speed of decay is four times the one before. */
    private static double faster(double kept) {
        return kept * kept * kept * kept;
    }

    /** Returns the echo for the turn that comes this many rounds after a slice's last use. */
    private double echo(Usage slice, long rounds) {
        double echo = 0;
        for (long bits = rounds > LAGS ? 0 : slice.rounds << (rounds - 1); bits != 0; bits &= bits - 1) {
            echo += likeness[Long.numberOfTrailingZeros(bits) + 1];
        }
        return echo;
    }

    private static double half(double times) {
        return Math.exp(-times * Math.log(2));
    }

    /** Returns the hits that a slice is expected to give for each round that it stays. */
    public double worth(Usage slice) {
        if (slice.rounds == 0) {
            return 0;
        }
        int round = rhythm.round();
        long idle = set - slice.lastSet;
        double chance = Math.min(1, chance(slice, idle / round + 1));
        double roundsToTurn = 1 - (double) (idle % round) / round;
        return chance / (1 - chance + chance * roundsToTurn);
    }
}

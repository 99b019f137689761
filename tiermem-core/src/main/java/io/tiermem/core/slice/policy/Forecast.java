package io.tiermem.core.slice.policy;

import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * The eviction policy of slices. It estimates the hits that a slice would give for each round that it stays.
 *
 * <p>Time is counted in sets, one for each lease, and a {@link Rhythm} groups them into rounds, which for experts are
 * tokens. Two estimates of a slice's chance at its next turn are mixed:
 *
 * <ul>
 *   <li>Its <em>frequency</em>, which decays slowly.
 *   <li>Its <em>echo</em>. Tokens that are alike choose like experts in every layer. If the latest sets repeat those of
 *       five rounds ago, then what was used five rounds before a slice's next turn is likely to be used at that turn.
 * </ul>
 *
 * Each use moves the mix toward the estimate that foresaw it better, so it is learned from the workload.
 */
public final class Forecast {
    private static final int LAGS = Long.SIZE;

    /** How many candidates are compared for each eviction. */
    private static final int SAMPLE = 128;

    /** The likeness of rounds is judged on the last few sets. */
    private static final double ECHO_HALF_LIFE_IN_ROUNDS = 0.25;

    /** A frequency halves when the cache's contents could have been asked for this often, or after 64 rounds. */
    private static final int FREQUENCY_HALF_LIFE_IN_TURNOVERS = 16;

    private static final int USES_IN_MIX = 4096;
    private static final double LEAST_SHARE = 0.02;

    private final SplittableRandom random = new SplittableRandom(0);
    private final Rhythm rhythm = new Rhythm();

    /** By lag, the recent uses of slices that were also used that many rounds earlier. */
    private final double[] repeats = new double[LAGS + 1];

    /** The squares of the repeats, scaled to a sum of one. Squaring favours the rounds that are most alike. */
    private final double[] likeness = new double[LAGS + 1];

    private long set;
    private double age;

    /** The number of sets so far, decayed as the slices' counts are. */
    private double decayedSets;

    private double echoShare = 0.5;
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
        double aging = 1 / Math.max(LAGS * round, FREQUENCY_HALF_LIFE_IN_TURNOVERS * turnover);
        double kept = half(1 / (ECHO_HALF_LIFE_IN_ROUNDS * round));
        age += aging;
        decayedSets = decayedSets * half(aging) + 1;
        Arrays.setAll(repeats, lag -> repeats[lag] * kept);
        slices.forEach(this::use);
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
            learnMix(echo(slice, rounds), frequency(slice));
            long earlier = rounds > LAGS ? 0 : slice.rounds << (rounds - 1);
            for (long bits = earlier; bits != 0; bits &= bits - 1) {
                repeats[Long.numberOfTrailingZeros(bits) + 1]++;
            }
            slice.rounds = earlier << 1;
        }
        slice.rounds |= 1;
        slice.count = slice.count * half(age - slice.countedAt) + 1;
        slice.countedAt = age;
        slice.lastSet = set;
    }

    /** Takes one step of expectation-maximization for the weights of the two estimates. */
    private void learnMix(double echo, double frequency) {
        double mixed = mix(echo, frequency);
        if (mixed > 0) {
            usesInMix = Math.min(USES_IN_MIX, usesInMix + 1);
            echoShare += (echoShare * echo / mixed - echoShare) / usesInMix;
            echoShare = Math.clamp(echoShare, LEAST_SHARE, 1 - LEAST_SHARE);
        }
    }

    private double mix(double echo, double frequency) {
        return echoShare * echo + (1 - echoShare) * frequency;
    }

    /** Returns the echo for the turn that comes this many rounds after a slice's last use. */
    private double echo(Usage slice, long rounds) {
        double echo = 0;
        for (long bits = rounds > LAGS ? 0 : slice.rounds << (rounds - 1); bits != 0; bits &= bits - 1) {
            echo += likeness[Long.numberOfTrailingZeros(bits) + 1];
        }
        return echo;
    }

    private double frequency(Usage slice) {
        return slice.count * half(age - slice.countedAt) * rhythm.round() / decayedSets;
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
        double chance = Math.min(1, mix(echo(slice, idle / round + 1), frequency(slice)));
        double roundsToTurn = 1 - (double) (idle % round) / round;
        return chance / (1 - chance + chance * roundsToTurn);
    }

    /**
     * Returns the candidate of the least worth in a random sample, or null if none may go.
     *
     * @param worth is infinite for a candidate that must stay
     */
    public <T> @Nullable T cheapest(List<T> candidates, ToDoubleFunction<T> worth) {
        T best = null;
        double least = Double.POSITIVE_INFINITY;
        int count = candidates.size();
        // If the sample finds nothing that may go, every candidate is tried in turn.
        for (int tried = count <= SAMPLE ? SAMPLE : 0; tried < SAMPLE + count && least > 0; tried++) {
            if (tried >= SAMPLE && count > SAMPLE && best != null) {
                break;
            }
            T candidate = candidates.get(tried < SAMPLE ? random.nextInt(count) : tried - SAMPLE);
            double value = worth.applyAsDouble(candidate);
            if (value < least) {
                best = candidate;
                least = value;
            }
        }
        return best;
    }
}

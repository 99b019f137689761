package io.tiermem.core.kv.policy;

import java.util.Arrays;

/**
 * Learns how soon each kind of block is used again, and from that what a block of a given kind and age is worth. Ages
 * are in requests, and fall into bands of half an octave.
 *
 * <p>A band's rate of reuse is its reuses over the time that blocks spent in it. A request brings many reuses at once,
 * so counts are noisy: a kind's rate starts from that of all kinds, and departs from it only as evidence builds up.
 */
final class ReuseModel {
    private static final int BANDS = 64;

    // The evidence, in requests, that moves a kind's scale, or its rate in one band, half way from that of all kinds.
    private static final double SCALE_PRIOR = 0.5;
    private static final double BAND_PRIOR = 8;

    private final double[][] reuses = new double[Kinds.COUNT][BANDS];
    private final double[][] waits = new double[Kinds.COUNT][BANDS];
    private final double[][] densities = new double[Kinds.COUNT][BANDS];

    /** How each kind's rate compares with the pooled one. */
    private final double[] scales = new double[Kinds.COUNT];

    private int bands = 1;

    ReuseModel() {
        Arrays.fill(scales, 1);
    }

    void reused(int kind, long age, double weight) {
        reuses[kind][band(age)] += weight;
    }

    void waited(int kind, long age, double time) {
        int band = band(age);
        waits[kind][band] += time;
        bands = Math.max(bands, band + 1);
    }

    /** Returns the hits to expect per request for which the block is kept, if it is kept for the best time. */
    double density(int kind, long age) {
        return densities[kind][band(age)];
    }

    /** Computes the densities anew, then multiplies the evidence by {@code fade}. */
    void refresh(double requestWeight, double fade) {
        double[] pooled = pooledRates();
        for (int kind = 0; kind < Kinds.COUNT; kind++) {
            fillDensities(densities[kind], rates(kind, pooled, requestWeight));
            for (int band = 0; band < bands; band++) {
                reuses[kind][band] *= fade;
                waits[kind][band] *= fade;
            }
        }
    }

    /** Divides out the scales, or the kinds that are never reused would make old age look worse than it is. */
    private double[] pooledRates() {
        double[] rates = new double[bands];
        for (int band = 0; band < bands; band++) {
            double reused = 0;
            double waited = 1;
            for (int kind = 0; kind < Kinds.COUNT; kind++) {
                reused += reuses[kind][band];
                waited += waits[kind][band] * scales[kind];
            }
            rates[band] = reused / waited;
        }
        return rates;
    }

    private double[] rates(int kind, double[] pooled, double requestWeight) {
        double seen = SCALE_PRIOR * requestWeight;
        double expected = seen;
        for (int band = 0; band < bands; band++) {
            seen += reuses[kind][band];
            expected += waits[kind][band] * pooled[band];
        }
        scales[kind] = seen / expected;
        double prior = BAND_PRIOR * requestWeight;
        double[] rates = new double[bands];
        for (int band = 0; band < bands; band++) {
            double rate = pooled[band] * scales[kind];
            rates[band] = rate * (reuses[kind][band] + prior) / (waits[kind][band] * rate + prior);
        }
        return rates;
    }

    private void fillDensities(double[] result, double[] rates) {
        double[] survivals = new double[bands];
        double[] stays = new double[bands];
        for (int band = 0; band < bands; band++) {
            double width = (double) (start(band + 1) - start(band));
            double reused = -StrictMath.expm1(-rates[band] * width);
            survivals[band] = 1 - reused;
            stays[band] = reused > 0 ? reused / rates[band] : width;
        }
        for (int from = 0; from < bands; from++) {
            double waiting = 1;
            double time = 0;
            double best = 0;
            for (int band = from; band < bands; band++) {
                time += waiting * stays[band];
                waiting *= survivals[band];
                best = Math.max(best, (1 - waiting) / time);
            }
            result[from] = best;
        }
    }

    /** The bands start at ages 0, 1, 2, 3, 4, 6, 8, 12, 16 and so on. */
    private static long start(int band) {
        return band < 2 ? band : (2L + band % 2) << (band / 2 - 1);
    }

    private static int band(long age) {
        int octave = 63 - Long.numberOfLeadingZeros(age);
        return age < 2 ? (int) age : Math.min(2 * octave + (int) (age >> (octave - 1) & 1), BANDS - 1);
    }
}

package io.tiermem.core.slice.policy;

/** What a {@link Forecast} remembers of one slice. It outlives the slice's stay in memory. */
public final class Usage {
    /** Bit n says whether the slice was used n rounds before its last use. It is zero before the first use. */
    long rounds;

    /** The number of the set that used it last. */
    long lastSet;

    /** Its uses, as they had decayed by the last one at each of the forecast's speeds. */
    final float[] counts = new float[Forecast.SPEEDS];

    /** The forecast's age at the last use, in the slowest half-lives. */
    double countedAt;
}

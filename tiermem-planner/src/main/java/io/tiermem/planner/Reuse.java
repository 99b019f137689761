package io.tiermem.planner;

/** How much of the prompts a prefix cache serves. */
public interface Reuse {
    /** Requests that share nothing. */
    Reuse NONE = new Given(0);

    /**
     * Returns the share of the prompts' tokens that some tiers serve.
     *
     * @param tokens how many they have room for
     * @param withPool whether they reach down to the slowest, and that is not the one that the engine computes from
     */
    double hitRate(double tokens, boolean withPool);

    /** A share that the slowest tier serves, whatever its size. */
    record Given(double share) implements Reuse {
        @Override
        public double hitRate(double tokens, boolean withPool) {
            return withPool ? share : 0;
        }
    }
}

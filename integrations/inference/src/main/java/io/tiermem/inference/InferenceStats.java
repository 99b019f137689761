package io.tiermem.inference;

/** The counters of a {@link LanguageModel} at one moment. Totals run from when it was loaded. */
public interface InferenceStats {
    /** Returns the tokens in the prompts of all requests that have started, whether or not a cache was asked. */
    long promptTokens();

    /** Returns how many of those were found in the KV cache. */
    long cachedTokens();

    /** Returns the tokens in all answers. */
    long generatedTokens();

    /** Returns how many requests are in the queue. */
    int waiting();

    /** Returns how many requests have started and not ended, parked ones included. */
    int running();

    /** Returns how often a running request was parked because memory was short. */
    long parked();

    /** Returns how many requests were refused because the queue was full. */
    long refused();

    /** Returns how many requests failed after they had started. */
    long failed();
}

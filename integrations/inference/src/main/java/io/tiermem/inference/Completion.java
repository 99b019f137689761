package io.tiermem.inference;

import java.time.Duration;
import java.util.Optional;

/** An answer that has ended, and what it used. */
public interface Completion {
    /** Returns the text, which ends before any stop string. */
    String text();

    /** Returns the new tokens. They include those of a stop string, but not the one with which the model ended. */
    int[] tokens();

    /** Returns why it ended. */
    FinishReason finishReason();

    /** Returns the length of the prompt. */
    int promptTokens();

    /** Returns how many of the prompt's tokens came from the KV cache. */
    int cachedTokens();

    /** Returns the time from its submission until the model chose a token, unless it was cancelled before. */
    Optional<Duration> timeToFirstToken();
}

package io.tiermem.inference;

/** Why an answer ended. Releases may add constants. */
public enum FinishReason {
    /** The model ended it, or wrote a stop string. */
    STOP,
    /** It reached the request's limit of tokens, or the end of the context. */
    LENGTH,
    /** It was cancelled, or the model was closed. */
    CANCELLED
}

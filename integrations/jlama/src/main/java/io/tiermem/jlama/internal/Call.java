package io.tiermem.jlama.internal;

import io.tiermem.inference.internal.Audience;

/** A request as its {@link Continuation} sees it: the tokens so far, how to choose the next, and who gets it. */
interface Call {
    Audience audience();

    int promptLength();

    /** Returns the length of the prompt and the answer so far. */
    int length();

    /** Returns a part of the prompt and the answer so far. */
    int[] tokens(int from, int to);

    /** Returns false once the answer is complete or cancelled. */
    boolean wantsMore();

    /** Hears, once, how many of the prompt's tokens need not be computed. */
    void foundInCache(int count);

    /** Appends the tokens that a sequence lacks, which may be none, and returns the one to follow them. */
    int choose(Sequence sequence, int[] lacking);

    void accept(int token);
}

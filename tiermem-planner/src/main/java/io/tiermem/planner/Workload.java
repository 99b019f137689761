package io.tiermem.planner;

import org.jspecify.annotations.Nullable;

/**
 * The requests, all of one size.
 *
 * @param context the tokens of a prompt
 * @param output the tokens of an answer, or 0 to count decoding alone
 * @param routing how a sequence chooses experts; null for a dense model, or for a seeded routing
 */
public record Workload(
        int context, int output, Reuse reuse, @Nullable Conversation routing) {
    public static final int DEFAULT_CONTEXT = 1024;

    /** Returns requests that share nothing. */
    public static Workload of(int context, int output) {
        return new Workload(context, output, Reuse.NONE, null);
    }

    public Workload withRouting(Conversation conversation) {
        return new Workload(context, output, reuse, conversation);
    }

    /** Returns the tokens that a sequence has, halfway through its answer. */
    double meanLength() {
        return context + output / 2.0;
    }
}

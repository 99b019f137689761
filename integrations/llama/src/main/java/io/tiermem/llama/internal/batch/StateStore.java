package io.tiermem.llama.internal.batch;

import io.tiermem.inference.internal.Job;
import io.tiermem.llama.internal.ffi.LlamaContext;
import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/** Moves conversations' state between a context and the KV cache. The defaults are those of a model without a cache. */
interface StateStore {
    StateStore NONE = new StateStore() {};

    /** Hints that a request has been queued. Any thread may call this. */
    default void prefetch(Job job) {}

    /**
     * Fills a conversation's empty sequence with as much as is cached, and returns the number of those tokens. It leaves
     * at least one to compute, unless it can pass the logits after the last.
     */
    default int restore(LlamaContext context, Conversation conversation, Consumer<MemorySegment> onLogits) {
        return 0;
    }

    /** Returns the next position at which a step must end, so that {@link #savePause} can run. */
    default int nextPause(Conversation conversation) {
        return Integer.MAX_VALUE;
    }

    default void savePause(LlamaContext context, Conversation conversation) {}

    /** Saves a prompt that has just been computed. */
    default void savePrompt(LlamaContext context, Conversation conversation, MemorySegment logits) {}

    /**
     * Saves a conversation that leaves the context.
     *
     * @param parked whether it will go on from just this position, and not with a new message
     */
    default void saveLeaving(LlamaContext context, Conversation conversation, boolean parked) {}
}

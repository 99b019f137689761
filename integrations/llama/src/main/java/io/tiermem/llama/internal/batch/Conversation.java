package io.tiermem.llama.internal.batch;

import io.tiermem.inference.internal.Job;
import io.tiermem.llama.internal.ffi.ModelFacts;
import io.tiermem.llama.internal.ffi.Sampler;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A request that has started, and how far the model has come with it. */
final class Conversation {
    static final int NO_SEQUENCE = -1;

    final Job job;
    private final ModelFacts model;
    private @Nullable Sampler sampler;

    /** Its number in the context, while that holds its state. */
    int sequence = NO_SEQUENCE;

    /** How many of its tokens the model has seen. For a parked one, this is where its state was saved. */
    int computed;

    /** How many of those came from the cache when it last got its place. */
    int restored;

    /** Whether it has had a place in the context before, so that its hits in the cache have been counted. */
    boolean begun;

    Conversation(Job job, ModelFacts model) {
        this.job = job;
        this.model = model;
    }

    boolean placed() {
        return sequence != NO_SEQUENCE;
    }

    /** Returns how many tokens the model must see before it can choose another. */
    int pending() {
        return job.length() - computed;
    }

    /** Returns whether it lacks more than the token that was chosen last. */
    boolean prefilling() {
        return computed < job.promptLength() || pending() > 1;
    }

    /** Samples the answer's next token. */
    void choose(MemorySegment logits) {
        if (sampler == null) {
            sampler = new Sampler(model, job.request(), job.seed(), job.mostTokens() - job.promptLength());
        }
        job.accept(sampler.sample(logits));
    }

    /** Ends the request, unless it has failed. */
    void close() {
        if (sampler != null) {
            sampler.close();
        }
        job.finish();
    }
}

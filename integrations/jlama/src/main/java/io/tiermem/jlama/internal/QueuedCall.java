package io.tiermem.jlama.internal;

import io.tiermem.inference.internal.Audience;
import io.tiermem.inference.internal.Job;

/** A request that came through {@code submit}. */
record QueuedCall(Job job, Sampler sampler, Runnable afterToken) implements Call {
    @Override
    public Audience audience() {
        return job.audience();
    }

    @Override
    public int promptLength() {
        return job.promptLength();
    }

    @Override
    public int length() {
        return job.length();
    }

    @Override
    public int[] tokens(int from, int to) {
        return job.tokens(from, to);
    }

    @Override
    public boolean wantsMore() {
        return job.wantsMore();
    }

    @Override
    public void foundInCache(int count) {
        job.foundInCache(count);
    }

    @Override
    public int choose(Sequence sequence, int[] lacking) {
        int likeliest = sequence.next(lacking, 0, 0);
        return sampler.takesLikeliest() ? likeliest : sampler.choose(sequence.logits());
    }

    @Override
    public void accept(int token) {
        var _ = job.accept(token);
        afterToken.run();
    }
}

package io.tiermem.jlama.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.inference.internal.Audience;
import io.tiermem.inference.internal.RequestQueue;
import java.util.Arrays;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.IntConsumer;

/** A call of {@code generate}. It runs on its caller's thread, samples as Jlama does, and ends at an interrupt. */
final class DirectCall implements Call {
    private final RequestQueue queue;
    private final Audience audience;
    private final int promptLength;

    /** The prompt, and room for the answer. */
    private final int[] tokens;

    private final float temperature;
    private final SplittableRandom random;
    private final Set<Integer> endTokens;
    private final IntConsumer onToken;

    /** The number that picks the next token. */
    private float uniform;

    private int length;
    private int cachedTokens;
    private boolean complete;

    DirectCall(
            RequestQueue queue,
            String tenant,
            int[] prompt,
            int maxTokens,
            float temperature,
            long seed,
            Set<Integer> endTokens,
            IntConsumer onToken) {
        this.queue = queue;
        this.temperature = temperature;
        this.endTokens = endTokens;
        this.onToken = onToken;
        audience = queue.audience(tenant, prompt);
        promptLength = prompt.length;
        length = prompt.length;
        tokens = Arrays.copyOf(prompt, prompt.length + maxTokens);
        random = new SplittableRandom(seed);
        uniform = random.nextFloat();
    }

    @Override
    public Audience audience() {
        return audience;
    }

    @Override
    public int promptLength() {
        return promptLength;
    }

    @Override
    public int length() {
        return length;
    }

    @Override
    public int[] tokens(int from, int to) {
        return Arrays.copyOfRange(tokens, from, to);
    }

    @Override
    public boolean wantsMore() {
        return !complete && !Thread.currentThread().isInterrupted();
    }

    @Override
    public void foundInCache(int count) {
        cachedTokens = count;
        queue.countUnqueued(promptLength, count, 0);
    }

    @Override
    public int choose(Sequence sequence, int[] lacking) {
        return sequence.next(lacking, temperature, uniform);
    }

    @Override
    public void accept(int token) {
        if (endTokens.contains(token)) {
            complete = true;
            return;
        }
        tokens[length++] = token;
        complete = length == tokens.length;
        uniform = random.nextFloat();
        queue.countUnqueued(0, 0, 1);
        onToken.accept(token);
    }

    /** Returns the answer once the call has ended, or throws if an interrupt ended it. */
    Generation result() {
        if (!complete) {
            throw new TierMemException(
                    TierMemException.Reason.CANCELLED, "the thread was interrupted while it generated an answer");
        }
        return new Generation(tokens(promptLength, length), cachedTokens);
    }
}

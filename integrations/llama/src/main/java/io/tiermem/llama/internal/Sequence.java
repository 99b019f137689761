package io.tiermem.llama.internal;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.llama.internal.ffi.Batch;
import io.tiermem.llama.internal.ffi.GraphHook;
import io.tiermem.llama.internal.ffi.LlamaContext;
import io.tiermem.llama.internal.ffi.ModelFacts;
import io.tiermem.llama.internal.ffi.Sampler;
import io.tiermem.llama.internal.ffi.ThreadPool;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One conversation in a llama.cpp context of its own. One thread uses it, and after a failure it can only be closed. */
public final class Sequence implements AutoCloseable {
    /** llama.cpp's default for the tokens of one call. It computes them in batches of 512. */
    private static final int MOST_TOKENS_PER_CALL = 2048;

    private final ModelFacts model;
    private final LlamaContext context;
    private final Runnable onClose;
    private int length;

    Sequence(ModelFacts model, int capacity, ThreadPool pool, @Nullable GraphHook hook, Runnable onClose) {
        this.model = model;
        this.onClose = onClose;
        // A context smaller than a batch would shrink the batch, and batches decide which kernels run.
        Map<String, Integer> settings = new HashMap<>(Map.of("n_ctx", Math.max(512, capacity)));
        if (model.hasEncoder()) { // An encoder takes its whole input at once.
            settings.put("n_batch", Math.max(MOST_TOKENS_PER_CALL, capacity));
            settings.put("n_ubatch", Math.max(512, capacity));
        }
        context = new LlamaContext(model, settings, pool, hook, _ -> {});
    }

    /** Runs some more tokens through the model. */
    public void feed(int... tokens) {
        for (int from = 0; from < tokens.length; from += MOST_TOKENS_PER_CALL) {
            int[] part = Arrays.copyOfRange(tokens, from, Math.min(tokens.length, from + MOST_TOKENS_PER_CALL));
            context.decode(batch(part));
            length += part.length;
        }
    }

    /** Continues a prompt, and returns the new tokens. */
    int[] answer(int[] prompt, int maxTokens, Vocabulary vocabulary, Sampler sampler, IntConsumer onToken) {
        int[] next = prompt;
        if (model.hasEncoder()) {
            context.encode(batch(prompt));
            int first = (int) model.library().call("llama_model_decoder_start_token", model.pointer());
            next = new int[] {first >= 0 ? first : vocabulary.beginToken()};
        }
        IntStream.Builder answer = IntStream.builder();
        for (int count = 0; count < maxTokens; count++) {
            feed(next);
            int token = sampler.sample(context.logits(-1));
            if (vocabulary.endsAnswer(token)) {
                break;
            }
            answer.add(token);
            onToken.accept(token);
            next = new int[] {token};
        }
        return answer.build().toArray();
    }

    private Batch batch(int[] tokens) {
        if (Thread.currentThread().isInterrupted()) {
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it generated");
        }
        var batch = new Batch();
        batch.add(0, length, tokens, true);
        return batch;
    }

    /** Returns the scores of the token after the last. */
    public float[] logits() {
        return context.logits(-1).toArray(JAVA_FLOAT);
    }

    @Override
    public void close() {
        context.close();
        onClose.run();
    }
}

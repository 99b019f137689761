package io.tiermem.llama.internal;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.llama.internal.ffi.GgmlTensor;
import io.tiermem.llama.internal.ffi.GraphHook;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.Native;
import io.tiermem.llama.internal.ffi.Release;
import io.tiermem.llama.internal.ffi.Struct;
import io.tiermem.llama.internal.ffi.ThreadPool;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** One conversation in a llama.cpp context of its own. One thread uses it, and after a failure it can only be closed. */
public final class Sequence implements AutoCloseable {
    /** llama.cpp's default for the tokens of one call. It computes them in batches of 512. */
    private static final int MOST_TOKENS_PER_CALL = 2048;

    private static final FunctionDescriptor RUN = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, Release.BATCH.layout());

    private final Libllama library;
    private final int vocabularySize;
    private final @Nullable GraphHook hook;
    private final Runnable onClose;
    private final Arena arena = Arena.ofAuto();
    private final long context;

    Sequence(
            Libllama library,
            long model,
            int vocabularySize,
            int capacity,
            ThreadPool pool,
            @Nullable GraphHook hook,
            Runnable onClose) {
        this.library = library;
        this.vocabularySize = vocabularySize;
        this.hook = hook;
        this.onClose = onClose;
        Struct struct = library.contextParams();
        var params = (MemorySegment)
                library.call("llama_context_default_params", FunctionDescriptor.of(struct.layout()), arena);
        // A context smaller than a batch would shrink the batch, and batches decide which kernels run.
        struct.set(params, "n_ctx", Math.max(512, capacity));
        struct.set(params, "n_threads", pool.threads());
        struct.set(params, "n_threads_batch", pool.threads());
        struct.set(params, "op_offload", 0);
        if (library.test("llama_model_has_encoder", model)) { // An encoder takes its whole input at once.
            struct.set(params, "n_batch", Math.max(MOST_TOKENS_PER_CALL, capacity));
            struct.set(params, "n_ubatch", Math.max(512, capacity));
        }
        if (hook != null) {
            Native.Callback callback = (node, asking) ->
                    (byte) asking != 0 ? hook.before(new GgmlTensor(node)) : hook.after(new GgmlTensor(node));
            struct.set(params, "cb_eval", Native.upcall(callback, arena));
        }
        var type = FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, struct.layout());
        context = library.messages()
                .make(
                        () -> (long) library.call("llama_init_from_model", type, model, params),
                        _ -> {},
                        reason -> new TierMemException(
                                reason.contains("alloc") ? Reason.NO_CAPACITY : Reason.BAD_INPUT,
                                "llama.cpp cannot run this model with a context of " + capacity + " tokens: " + reason
                                        + "; ask for fewer tokens, or use another export of the model"));
        // Only a model that predicts tokens has a KV cache or a state. Any other would abort on a long prompt.
        if (library.call("llama_get_memory", context) == 0) {
            library.call("llama_free", context);
            throw noNextToken();
        }
        library.call("llama_attach_threadpool", context, pool.pointer(), pool.pointer());
    }

    /** Runs some more tokens through the model. */
    public void feed(int... tokens) {
        for (int from = 0; from < tokens.length; from += MOST_TOKENS_PER_CALL) {
            run("llama_decode", Arrays.copyOfRange(tokens, from, Math.min(tokens.length, from + MOST_TOKENS_PER_CALL)));
        }
    }

    /** Gives an encoder and decoder model its input. */
    void feedEncoder(int[] tokens) {
        run("llama_encode", tokens);
    }

    private void run(String function, int[] tokens) {
        if (Thread.currentThread().isInterrupted()) {
            throw new TierMemException(Reason.CANCELLED, "The thread was interrupted while it generated");
        }
        int status;
        try (Arena call = Arena.ofConfined()) {
            MemorySegment batch = call.allocate(Release.BATCH.layout());
            Release.BATCH.set(batch, "n_tokens", tokens.length);
            Release.BATCH.set(
                    batch, "token", call.allocateFrom(JAVA_INT, tokens).address());
            status = (int) library.call(function, RUN, context, batch);
        }
        if (hook != null) {
            hook.finish();
        }
        if (status != 0) {
            throw new TierMemException(
                    status == -1 ? Reason.BAD_INPUT : Reason.NO_CAPACITY,
                    function + " failed with status " + status
                            + "; its reason is in the debug log of io.tiermem.llama");
        }
    }

    private long logitsAddress() {
        long logits = library.call("llama_get_logits_ith", context, -1);
        if (logits == 0) {
            throw noNextToken();
        }
        return logits;
    }

    private static TierMemException noNextToken() {
        return new TierMemException(
                Reason.BAD_INPUT, "This model gives embeddings and no next token; use one that generates text");
    }

    /** Returns the scores of the token after the last. */
    public float[] logits() {
        return Native.MEMORY
                .asSlice(logitsAddress(), (long) vocabularySize * Float.BYTES)
                .toArray(JAVA_FLOAT);
    }

    /** Has one of llama.cpp's samplers choose the next token. */
    int sample(long sampler) {
        var _ = logitsAddress(); // The sampler would abort without them.
        return (int) library.call("llama_sampler_sample", sampler, context, -1);
    }

    @Override
    public void close() {
        try {
            library.call("llama_free", context);
        } finally {
            Reference.reachabilityFence(arena); // It owns the callback that the context has used until now.
        }
        onClose.run();
    }
}

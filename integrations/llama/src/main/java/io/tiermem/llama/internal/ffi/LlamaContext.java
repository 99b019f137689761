package io.tiermem.llama.internal.ffi;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A {@code llama_context}: the state of some numbered sequences, and the buffers to compute them in. One thread uses it,
 * and after a failed step it can only be closed.
 */
public final class LlamaContext implements AutoCloseable {
    private static final FunctionDescriptor RUN = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, Release.BATCH.layout());

    private final Libllama library;
    private final int vocabularySize;
    private final @Nullable GraphHook hook;
    private final Arena arena = Arena.ofAuto();
    private final long pointer;
    private final long memory;

    /**
     * Makes a context.
     *
     * @param settings fields of {@code llama_context_params}, with {@code n_ctx} among them
     * @param onLog hears what llama.cpp logs meanwhile
     */
    public LlamaContext(
            ModelFacts model,
            Map<String, Integer> settings,
            ThreadPool pool,
            @Nullable GraphHook hook,
            Consumer<String> onLog) {
        library = model.library();
        this.hook = hook;
        vocabularySize = model.vocabularySize();
        Struct struct = library.contextParams();
        var params = (MemorySegment)
                library.call("llama_context_default_params", FunctionDescriptor.of(struct.layout()), arena);
        settings.forEach((field, value) -> struct.set(params, field, value));
        struct.set(params, "n_threads", pool.threads());
        struct.set(params, "n_threads_batch", pool.threads());
        struct.set(params, "op_offload", 0);
        if (hook != null) {
            Native.Callback callback = (node, asking) ->
                    (byte) asking != 0 ? hook.before(new GgmlTensor(node)) : hook.after(new GgmlTensor(node));
            struct.set(params, "cb_eval", Native.upcall(callback, arena));
        }
        var type = FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, struct.layout());
        pointer = library.messages()
                .make(
                        () -> (long) library.call("llama_init_from_model", type, model.pointer(), params),
                        onLog,
                        reason -> new TierMemException(
                                reason.contains("alloc") ? Reason.NO_CAPACITY : Reason.BAD_INPUT,
                                "llama.cpp cannot run this model with a context of " + settings.get("n_ctx")
                                        + " tokens: " + reason
                                        + "; ask for fewer tokens, or use another export of the model"));
        memory = library.call("llama_get_memory", pointer);
        // Only a model that predicts tokens has a KV cache or a state. Any other would abort on a long prompt.
        if (memory == 0) {
            library.call("llama_free", pointer);
            throw noNextToken();
        }
        library.call("llama_attach_threadpool", pointer, pool.pointer(), pool.pointer());
    }

    public void decode(Batch batch) {
        run("llama_decode", batch);
    }

    /** Gives an encoder and decoder model its input. */
    public void encode(Batch batch) {
        run("llama_encode", batch);
    }

    private void run(String function, Batch batch) {
        int status;
        try (Arena call = Arena.ofConfined()) {
            status = (int) library.call(function, RUN, pointer, batch.toStruct(call));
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

    /** Returns the scores after a token of the latest batch, or for -1 its last. They hold until the next step. */
    public MemorySegment logits(int index) {
        long logits = library.call("llama_get_logits_ith", pointer, index);
        if (logits == 0) {
            throw noNextToken();
        }
        return Native.MEMORY.asSlice(logits, logitsBytes());
    }

    public long logitsBytes() {
        return (long) vocabularySize * Float.BYTES;
    }

    private static TierMemException noNextToken() {
        return new TierMemException(
                Reason.BAD_INPUT, "This model gives embeddings and no next token; use one that generates text");
    }

    /** Returns the bytes that {@link #saveState} writes. */
    public long stateSize(int sequence) {
        return library.call("llama_state_seq_get_size", pointer, sequence);
    }

    /** Writes a sequence's state in llama.cpp's own format, and returns its size. */
    public long saveState(int sequence, MemorySegment into) {
        long size = library.call("llama_state_seq_get_data", pointer, into.address(), into.byteSize(), sequence);
        if (size == 0) {
            throw new IllegalStateException(
                    "llama.cpp cannot save a sequence's state in " + into.byteSize() + " bytes");
        }
        return size;
    }

    /** Replaces a sequence's state with the one that some bytes start with. If it returns false, the sequence is empty. */
    public boolean restoreState(int sequence, MemorySegment from) {
        boolean restored =
                library.call("llama_state_seq_set_data", pointer, from.address(), from.byteSize(), sequence) != 0;
        if (!restored) {
            truncate(sequence, 0);
        }
        return restored;
    }

    /** Adds a range of one sequence's tokens to another. The two share those cells, so no bytes move. */
    public void share(int source, int target, int from, int to) {
        library.call("llama_memory_seq_cp", memory, source, target, from, to);
    }

    /** Drops a sequence's tokens from a position on. Only an attention-only model can keep some. */
    public void truncate(int sequence, int length) {
        library.call("llama_memory_seq_rm", memory, sequence, length == 0 ? -1 : length, -1);
    }

    @Override
    public void close() {
        try {
            library.call("llama_free", pointer);
        } finally {
            Reference.reachabilityFence(arena); // It owns the callback that the context has used until now.
        }
    }
}

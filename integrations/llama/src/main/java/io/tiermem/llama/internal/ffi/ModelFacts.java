package io.tiermem.llama.internal.ffi;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** What llama.cpp knows about a model that it has loaded. */
public record ModelFacts(Libllama library, long pointer) {
    /** Returns whether it predicts the next token from the earlier ones. */
    public boolean predictsTokens() {
        return library.test("llama_model_has_decoder", pointer)
                && !library.test("llama_model_is_diffusion", pointer)
                && !ofArchitecture("attention.causal").equals("false");
    }

    public boolean hasEncoder() {
        return library.test("llama_model_has_encoder", pointer);
    }

    public boolean hasRecurrentLayers() {
        return library.test("llama_model_is_recurrent", pointer) || library.test("llama_model_is_hybrid", pointer);
    }

    /** Returns the tokens that its sliding layers attend to, or 0. */
    public int slidingWindow() {
        return (int) library.call("llama_model_n_swa", pointer);
    }

    public int vocabularySize() {
        return (int) library.call("llama_vocab_n_tokens", library.call("llama_model_get_vocab", pointer));
    }

    public int trainedContext() {
        return (int) library.call("llama_model_n_ctx_train", pointer);
    }

    /**
     * Returns the smallest context that computes the same keys as the largest. With LongRoPE, as in Phi-3, llama.cpp
     * rotates them otherwise in a context that is no longer than the model's original one.
     */
    public int leastStableContext() {
        String original = ofArchitecture("rope.scaling.original_context_length");
        boolean longRope = library.tensors(pointer).stream()
                .anyMatch(tensor -> tensor.name().equals("rope_factors_long.weight"));
        return longRope && original.matches("\\d{1,9}") ? Integer.parseInt(original) + 1 : 1;
    }

    private String ofArchitecture(String key) {
        return metadata(metadata("general.architecture") + "." + key);
    }

    /** Returns a short value of the file's metadata as text, which is empty if it is missing. */
    public String metadata(String key) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment value = arena.allocate(256);
            library.call(
                    "llama_model_meta_val_str",
                    pointer,
                    arena.allocateFrom(key).address(),
                    value.address(),
                    value.byteSize());
            return value.getString(0);
        }
    }
}

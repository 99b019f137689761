package io.tiermem.llama;

import io.tiermem.api.KvCache;
import io.tiermem.api.SliceCache;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.Generation;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.Request;
import io.tiermem.llama.internal.GgufModel;
import io.tiermem.llama.internal.ffi.Libllama;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/**
 * A GGUF model that stock llama.cpp runs on tiermem, so that it may be larger than memory.
 *
 * {@snippet :
 * try (var memory = TierMem.builder().dram("8GiB").build();
 *         var model = LlamaModel.load(memory, file)) {
 *     int[] answer = model.generate(model.encode("Why is the sky blue?"), 100, 0, 0, token -> {});
 *     System.out.println(model.decode(answer));
 * }
 * }
 *
 * <p>Threads may share a model. Requests that they {@linkplain #submit submit} run together, in one batch.
 */
public final class LlamaModel implements LanguageModel {
    private final GgufModel model;

    private LlamaModel(Libllama library, TieredMemory memory, Path file, Consumer<GgufModel> setUp) {
        model = GgufModel.load(library, memory, file)
                .prepare(loaded -> loaded.weights().requireBudget())
                .prepare(setUp);
    }

    /**
     * Loads a model with the libllama that the environment variable {@code TIERMEM_LIBLLAMA} names, or else with the
     * system's. No weights are read yet.
     *
     * @param file a GGUF file, any part of a split one, or a folder that holds one model
     * @throws TierMemException if there is no library of a supported release, if the model is malformed or unsupported,
     *     or if the budget is too small; the message then gives the smallest that works
     */
    public static LlamaModel load(TieredMemory memory, Path file) {
        return new LlamaModel(Libllama.find(), memory, file, _ -> {});
    }

    /**
     * Loads a model as {@link #load(TieredMemory, Path)} does, with a given library.
     *
     * @param library {@code libllama.so}, or the folder that holds it
     */
    public static LlamaModel load(TieredMemory memory, Path file, Path library) {
        return new LlamaModel(Libllama.open(library), memory, file, _ -> {});
    }

    /**
     * Loads a model with a KV cache of its own, so that no conversation is computed twice. With a folder or a
     * pool, the first load of a file hashes it in the background.
     *
     * {@snippet :
     * LlamaModel.load(memory, file, cache -> cache.folder(Path.of("kv"), "20GiB"))
     * }
     *
     * @param kvCache sets the cache up, but does not build it. One that does nothing caches in memory
     * @throws TierMemException also if the cache cannot be built, or its memory leaves no room for the model
     */
    public static LlamaModel load(TieredMemory memory, Path file, Consumer<KvCache.Builder> kvCache) {
        return new LlamaModel(Libllama.find(), memory, file, loaded -> loaded.openCache(kvCache));
    }

    /** Loads a model as {@link #load(TieredMemory, Path, Consumer)} does, with a given library. */
    public static LlamaModel load(TieredMemory memory, Path file, Path library, Consumer<KvCache.Builder> kvCache) {
        return new LlamaModel(Libllama.open(library), memory, file, loaded -> loaded.openCache(kvCache));
    }

    @Override
    public Generation submit(Request request) {
        return model.submit(request);
    }

    /** Returns the model's own context, or as much of it as the budget holds beside the weights and the KV cache. */
    @Override
    public int contextLength() {
        return model.contextLength();
    }

    @Override
    public void sharePrefix(List<Map<String, String>> messages) {
        model.sharePrefix(messages);
    }

    @Override
    public void sharePrefix(int[] tokens) {
        model.sharePrefix(tokens);
    }

    @Override
    public void limitRequests(int running, int waiting) {
        model.limitRequests(running, waiting);
    }

    @Override
    public InferenceStats stats() {
        return model.stats();
    }

    @Override
    public Optional<KvCache> kvCache() {
        return model.kvCache();
    }

    /**
     * Returns the tokens of a prompt. A model with a chat template gets it as a user's message; any other gets the
     * plain text.
     *
     * @throws TierMemException if the chat template fails
     */
    public int[] encode(String prompt) {
        return model.encode(prompt);
    }

    /**
     * Returns the tokens of a conversation, up to where the assistant's next answer starts.
     *
     * @param messages each with a {@code role} and a {@code content}, as chat templates take them
     * @throws TierMemException if the model has no chat template, or that fails
     */
    public int[] encode(List<Map<String, String>> messages) {
        return model.encode(messages);
    }

    /** Returns the text of some tokens, leaving out special ones. */
    public String decode(int[] tokens) {
        return model.decode(tokens);
    }

    /**
     * Continues a prompt until the model ends its answer, or for {@code maxTokens}. After a failure the model can
     * generate again.
     *
     * @param temperature 0 takes the likeliest token each time; higher values sample more freely
     * @param seed fixes the samples
     * @param onToken gets each new token at once, on the calling thread
     * @return the new tokens, without the one that ends the answer
     * @throws TierMemException if the prompt is empty, if it and {@code maxTokens} exceed the model's context, if a
     *     read fails, or if the thread is interrupted
     * @throws IllegalStateException if the model is closed
     */
    public int[] generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        return model.generate(prompt, maxTokens, temperature, seed, onToken);
    }

    /** Returns the cache of the experts, for its counters. It closes with the model, and stays empty for a dense one. */
    public SliceCache expertCache() {
        return model.weights().expertCache();
    }

    /** Returns the size of the weights. */
    public long byteSize() {
        return model.byteSize();
    }

    /** Waits for calls of {@link #generate}, and then closes as {@link LanguageModel#close} says. */
    @Override
    public void close() {
        model.close();
    }
}

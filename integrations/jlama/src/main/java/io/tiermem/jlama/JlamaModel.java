package io.tiermem.jlama;

import com.github.tjake.jlama.model.AbstractModel;
import io.tiermem.api.KvCache;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.Generation;
import io.tiermem.inference.InferenceStats;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.Request;
import io.tiermem.jlama.internal.LoadedModel;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/**
 * A Llama, Mistral or Qwen2 model that Jlama runs in place on tiermem, so that it may be larger than memory.
 *
 * {@snippet :
 * try (var memory = TierMem.builder().dram("8GiB").build();
 *         var model = JlamaModel.load(memory, folder)) {
 *     int[] answer = model.generate(model.encode("Why is the sky blue?"), 100, 0, 0, token -> {});
 *     System.out.println(model.decode(answer));
 * }
 * }
 *
 * <p>The JVM needs {@code --add-modules jdk.incubator.vector}. Threads may share a model; their passes take turns. A
 * server uses {@link #submit}, which queues requests and keeps their memory within the budget.
 */
public final class JlamaModel implements LanguageModel {
    private final LoadedModel model;

    private JlamaModel(LoadedModel model) {
        this.model = model;
    }

    /**
     * Loads a Hugging Face model folder: {@code config.json}, {@code tokenizer.json} and safetensors in F32, BF16 or
     * Jlama's Q4.
     *
     * @throws TierMemException if the model is malformed or unsupported, or if the budget is too small for one step;
     *     the message then gives the smallest that works
     */
    public static JlamaModel load(TieredMemory memory, Path folder) {
        return new JlamaModel(LoadedModel.load(memory, folder));
    }

    /**
     * Loads a model with a KV cache of its own, so that a prompt's known prefix is not computed again. With a folder or a
     * pool, the first load of some weights hashes them in the background.
     *
     * {@snippet :
     * JlamaModel.load(memory, folder, cache -> cache.folder(Path.of("kv"), "20GiB"))
     * }
     *
     * @param kvCache sets the cache up, but does not build it. Its memory is half of the budget, or what the model leaves
     * @throws TierMemException also if the cache cannot be built, or its memory leaves no room for the model
     */
    public static JlamaModel load(TieredMemory memory, Path folder, Consumer<KvCache.Builder> kvCache) {
        return new JlamaModel(LoadedModel.load(memory, folder, Objects.requireNonNull(kvCache, "kvCache")));
    }

    /**
     * Returns the tokens of a prompt. A model with a chat template gets it as a user's message; any other gets the
     * plain text, after a beginning-of-sequence token if its tokenizer asks for one. Nothing in the text becomes a control token.
     *
     * @throws TierMemException if the chat template fails
     */
    public int[] encode(String prompt) {
        return model.encode(prompt);
    }

    /**
     * Returns the tokens of a conversation, up to where the assistant's next answer starts. Only the chat template makes control tokens.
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
     * Continues a prompt until the model ends its answer, or for {@code maxTokens}. It runs at once, outside the queue.
     * If the thread is interrupted, or the callback throws, what has been computed stays in the KV cache.
     *
     * @param temperature 0 takes the likeliest token each time; higher values sample more freely
     * @param seed fixes the samples
     * @param onToken gets each new token at once, on the calling thread
     * @return the new tokens, without the end-of-sequence token
     * @throws TierMemException if the prompt is empty, if it and {@code maxTokens} exceed the model's context, if a
     *     lease fails, or if the thread is interrupted
     * @throws IllegalStateException if the model is closed
     */
    public int[] generate(int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        return model.generate(prompt, maxTokens, temperature, seed, onToken);
    }

    /**
     * Continues a prompt as {@link #generate(int[], int, float, long, IntConsumer)} does, for one tenant of the KV cache.
     * Tenants share only {@linkplain #sharePrefix(List) public prefixes}. The other method's tenant is the empty string.
     */
    public Answer generate(
            String tenant, int[] prompt, int maxTokens, float temperature, long seed, IntConsumer onToken) {
        var generation = model.generate(tenant, prompt, maxTokens, temperature, seed, onToken);
        return new Answer(generation.tokens(), generation.cachedPromptTokens());
    }

    @Override
    public Generation submit(Request request) {
        return model.submit(request);
    }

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

    /**
     * Returns the KV cache, for its quotas, deletion and counters; it closes with the model. There is none unless one
     * was asked for and the budget has room for a block.
     */
    @Override
    public Optional<KvCache> kvCache() {
        return model.kvCache();
    }

    /** Returns the size of the weights. */
    public long byteSize() {
        return model.byteSize();
    }

    /**
     * Returns the Jlama model itself. Its own methods lease their weights too, and work until this model closes. Its
     * {@code promptSupport()} renders many chat templates wrongly, and logs a warning; {@link #encode(List)} is exact.
     */
    public AbstractModel engine() {
        return model.engine();
    }

    @Override
    public void close() {
        model.close();
    }
}

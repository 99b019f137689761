package io.tiermem.inference;

import io.tiermem.api.KvCache;
import io.tiermem.api.TierMemException;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A model that answers several users at once. {@code LlamaModel} and {@code JlamaModel} are the two kinds. Any thread
 * may use it.
 *
 * {@snippet :
 * var request = Request.chat(List.of(Map.of("role", "user", "content", question))).withTenant(customer);
 * try (Generation generation = model.submit(request)) {
 *     generation.forEach(System.out::print);
 *     System.out.println(generation.await().finishReason());
 * }
 * }
 *
 * <p>Users do not implement the interfaces of this package: releases add methods to them.
 */
public interface LanguageModel extends AutoCloseable {
    /**
     * Queues a request, and returns at once.
     *
     * @throws TierMemException with {@code BAD_INPUT} if the chat template fails, or the prompt is empty or fills the
     *     context; with {@code BUSY} if the queue is full
     * @throws IllegalStateException if the model is closed
     */
    Generation submit(Request request);

    /** Returns the most tokens that a prompt and its answer may have together. */
    int contextLength();

    /**
     * Declares some opening messages public, such as a system prompt. Their keys and values are then computed and stored
     * once for all tenants. Nothing else is shared between tenants.
     *
     * @throws TierMemException if the chat template fails
     */
    void sharePrefix(List<Map<String, String>> messages);

    /** Declares some opening tokens public, as {@link #sharePrefix(List)} does. */
    void sharePrefix(int[] tokens);

    /**
     * Sets how many requests may run at once, and how many of one tenant may wait. The defaults are 8 and 128. Tenants
     * take turns. All of them together may have twice as many waiting, and none may take more places than stay free.
     *
     * @throws TierMemException unless 1 to 128 may run, and at least 1 may wait
     */
    void limitRequests(int running, int waiting);

    /** Returns a snapshot of the counters. */
    InferenceStats stats();

    /** Returns the KV cache, for its quotas, deletion and counters. It closes with the model. */
    Optional<KvCache> kvCache();

    /** Cancels all requests, flushes the KV cache, and gives the model's memory back. Closing twice does nothing. */
    @Override
    void close();
}

/**
 * Continuous batching. One thread, the {@link io.tiermem.llama.internal.batch.Batcher}'s, owns all running
 * conversations and the context that holds their state, and moves that state to and from the KV cache.
 */
package io.tiermem.llama.internal.batch;

package io.tiermem.jlama.internal;

/** What {@link LoadedModel#generate} made. See {@link io.tiermem.jlama.Answer}. */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
public record Generation(int[] tokens, int cachedPromptTokens) {}

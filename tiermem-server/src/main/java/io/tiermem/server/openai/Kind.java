package io.tiermem.server.openai;

/** The two routes that generate text. */
public enum Kind {
    /** {@code /v1/chat/completions}. */
    CHAT,
    /** {@code /v1/completions}. */
    TEXT
}

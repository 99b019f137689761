package io.tiermem.inference.internal;

import io.tiermem.inference.Request;
import java.util.List;
import java.util.OptionalLong;

/** Finds prompts that are far too long, without tokenizing them whole. That can take quadratic time and much memory. */
final class LongTexts {
    /** A shorter prompt is quick to tokenize, and its refusal then has the exact number. */
    private static final int LEAST_CHARACTERS = 64 << 10;

    private static final int PIECE_CHARACTERS = 2 << 10;

    /** A template may leave text out, and pieces have a few more tokens than the whole. */
    private static final int MARGIN = 2;

    private LongTexts() {}

    /** Returns an estimate of a prompt's tokens, if they are clearly more than a context holds. */
    static OptionalLong tokensIfTooMany(Request request, Tokenizer tokenizer, int context) {
        List<String> texts = request.promptMessages()
                .map(messages -> messages.stream()
                        .flatMap(message -> message.values().stream())
                        .toList())
                .orElseGet(() -> request.promptText().stream().toList());
        if (texts.stream().mapToLong(String::length).sum() < Math.max(LEAST_CHARACTERS, context)) {
            return OptionalLong.empty();
        }
        String text = String.join(" ", texts);
        long tokens = 0;
        for (int start = 0, end; start < text.length(); start = end) {
            end = Math.min(text.length(), start + PIECE_CHARACTERS);
            end += end < text.length() && Character.isLowSurrogate(text.charAt(end)) ? 1 : 0;
            tokens += tokenizer.encodeText(text.substring(start, end)).length;
            if (tokens > (long) MARGIN * context) {
                return OptionalLong.of(tokens * text.length() / end);
            }
        }
        return OptionalLong.empty();
    }
}

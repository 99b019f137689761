package io.tiermem.llama.internal;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.llama.internal.ffi.Libllama;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** llama.cpp's tokenizer for one model. */
final class Vocabulary {
    /** Several tokenizers split text with {@code std::regex}, which recurses for each character of a word. */
    private static final long STACK_PER_CHARACTER = 1024;

    private final Libllama library;
    private final long pointer;

    Vocabulary(Libllama library, long model) {
        this.library = library;
        pointer = library.call("llama_model_get_vocab", model);
    }

    int size() {
        return (int) library.call("llama_vocab_n_tokens", pointer);
    }

    /** llama.cpp would abort on a token that it does not have. */
    void requireKnown(int token) {
        if (token < 0 || token >= size()) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "Token " + token + " is outside the vocabulary of " + size() + "; encode the text with this model");
        }
    }

    /** Returns the tokens of a text, in which special tokens may be spelled, with those that the model adds to any. */
    int[] tokenize(String text) {
        return library.messages()
                .run(
                        () -> tokenize(text.getBytes(UTF_8)),
                        text.length() * STACK_PER_CHARACTER,
                        reason -> new TierMemException(
                                Reason.BAD_INPUT,
                                "llama.cpp cannot tokenize this text of " + text.length() + " characters: " + reason
                                        + "; the text may be too long, or have a character that the model lacks"));
    }

    private int[] tokenize(byte[] bytes) {
        try (Arena arena = Arena.ofConfined()) {
            long address = arena.allocateFrom(JAVA_BYTE, bytes).address();
            int count = -(int) library.call("llama_tokenize", pointer, address, bytes.length, 0, 0, 1, 1);
            MemorySegment tokens = arena.allocate(JAVA_INT, count);
            library.call("llama_tokenize", pointer, address, bytes.length, tokens.address(), count, 1, 1);
            return tokens.toArray(JAVA_INT);
        }
    }

    /** Returns the UTF-8 of a token, which for a special one is empty unless it is asked for. */
    byte[] bytes(int token, boolean special) {
        requireKnown(token);
        try (Arena arena = Arena.ofConfined()) {
            int length = -(int) library.call("llama_token_to_piece", pointer, token, 0, 0, 0, special ? 1 : 0);
            MemorySegment piece = arena.allocate(length);
            library.call("llama_token_to_piece", pointer, token, piece.address(), length, 0, special ? 1 : 0);
            return piece.toArray(JAVA_BYTE);
        }
    }

    int beginToken() {
        return (int) library.call("llama_vocab_bos", pointer);
    }

    String beginText() {
        return text(beginToken());
    }

    String endText() {
        return text((int) library.call("llama_vocab_eos", pointer));
    }

    private String text(int token) {
        return token < 0 ? "" : new String(bytes(token, true), UTF_8);
    }

    boolean addsBegin() {
        return library.test("llama_vocab_get_add_bos", pointer);
    }

    boolean addsEnd() {
        return library.test("llama_vocab_get_add_eos", pointer);
    }

    boolean endsAnswer(int token) {
        return library.test("llama_vocab_is_eog", pointer, token);
    }

    /** Returns whether the file has a tokenizer at all. */
    boolean present() {
        return (int) library.call("llama_vocab_type", pointer) != 0;
    }
}

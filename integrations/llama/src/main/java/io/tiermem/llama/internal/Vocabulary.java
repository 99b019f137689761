package io.tiermem.llama.internal;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.chat.ControlTokens;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.ModelFacts;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** llama.cpp's tokenizer for one model. */
final class Vocabulary {
    /** Several tokenizers split text with {@code std::regex}, which recurses for each character of a word. */
    private static final long STACK_PER_CHARACTER = 1024;

    // The bits of llama_token_attr.
    private static final int UNKNOWN = 1;
    private static final int CONTROL = 1 << 3;
    private static final int STRIPS_LEFT = 1 << 7;
    private static final int STRIPS_RIGHT = 1 << 8;

    /** GGUF's names for the other tokens that transformers gives a template. The format misspells "separator". */
    private static final Map<String, String> NAMED_TOKENS =
            Map.of("unk_token", "unknown", "sep_token", "seperator", "pad_token", "padding", "mask_token", "mask");

    private final Libllama library;
    private final ModelFacts facts;
    private final long pointer;

    // These two are made when they are first needed, as a model without a tokenizer has neither.
    private @Nullable ControlTokens controls;
    private int @Nullable [] tokenOfByte;

    Vocabulary(Libllama library, long model) {
        this.library = library;
        facts = new ModelFacts(library, model);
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

    /** Returns whether a token is one that only a template may make. The token for unknown text is among them. */
    boolean isControl(int token) {
        return has(token, CONTROL | UNKNOWN);
    }

    private boolean has(int token, int attributes) {
        requireKnown(token);
        return (library.call("llama_vocab_get_attr", pointer, token) & attributes) != 0;
    }

    synchronized ControlTokens controls() {
        if (controls == null) {
            controls = new ControlTokens(IntStream.range(0, present() ? size() : 0)
                    .filter(this::isControl)
                    .mapToObj(token ->
                            new ControlTokens.Token(text(token), has(token, STRIPS_LEFT), has(token, STRIPS_RIGHT)))
                    .toList());
        }
        return controls;
    }

    /** Returns the tokens of a text, in which special tokens may be spelled, with those that the model adds to any. */
    int[] tokenize(String text) {
        return tokenize(text, true, true);
    }

    /** Returns the tokens of a part of a prompt, and no others. */
    int[] tokenize(ControlTokens.Part part) {
        int[] tokens = tokenize(part.text(), false, !part.literal());
        if (!part.literal()) {
            return tokens;
        }
        // A tokenizer may still reach a control token by merging its pieces.
        return IntStream.of(tokens)
                .flatMap(token ->
                        isControl(token) && part.text().contains(text(token)) ? spell(token) : IntStream.of(token))
                .toArray();
    }

    /** Returns a token's spelling in tokens of one byte. It leaves out a byte that has none. */
    private IntStream spell(int token) {
        byte[] bytes = bytes(token, true);
        int[] tokens = tokenOfByte();
        return IntStream.range(0, bytes.length)
                .map(i -> tokens[Byte.toUnsignedInt(bytes[i])])
                .filter(single -> single >= 0);
    }

    private synchronized int[] tokenOfByte() {
        if (tokenOfByte == null) {
            int[] tokens = IntStream.range(0, 256).map(_ -> -1).toArray();
            for (int token = 0; token < size(); token++) {
                byte[] bytes = bytes(token, false);
                if (bytes.length == 1) {
                    tokens[Byte.toUnsignedInt(bytes[0])] = token;
                }
            }
            tokenOfByte = tokens;
        }
        return tokenOfByte;
    }

    private int[] tokenize(String text, boolean addSpecial, boolean parseSpecial) {
        return library.messages()
                .run(
                        () -> tokenize(text.getBytes(UTF_8), addSpecial ? 1 : 0, parseSpecial ? 1 : 0),
                        text.length() * STACK_PER_CHARACTER,
                        reason -> new TierMemException(
                                Reason.BAD_INPUT,
                                "llama.cpp cannot tokenize this text of " + text.length() + " characters: " + reason
                                        + "; the text may be too long, or have a character that the model lacks"));
    }

    private int[] tokenize(byte[] bytes, int add, int parse) {
        try (Arena arena = Arena.ofConfined()) {
            long address = arena.allocateFrom(JAVA_BYTE, bytes).address();
            // The first guess is nearly always enough. If not, the call returns the right number as a negative one.
            for (int room = bytes.length + 8; ; ) {
                MemorySegment tokens = arena.allocate(JAVA_INT, room);
                int count = (int) library.call(
                        "llama_tokenize", pointer, address, bytes.length, tokens.address(), room, add, parse);
                if (count >= 0) {
                    return tokens.asSlice(0, (long) count * Integer.BYTES).toArray(JAVA_INT);
                }
                room = -count;
            }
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

    /** Returns the text of {@code bos_token}, which is empty if the model has none. */
    String beginText() {
        return namedText("bos", beginToken());
    }

    /** Returns the text of {@code eos_token}, which is empty if the model has none. */
    String endText() {
        return namedText("eos", (int) library.call("llama_vocab_eos", pointer));
    }

    /** For a file that names no such token, llama.cpp takes a fixed number, which may be that of a comma. */
    private String namedText(String name, int token) {
        return token >= 0 && (isControl(token) || namedToken(name) >= 0) ? text(token) : "";
    }

    /** Returns the other special tokens that the file names, as variables for a template. */
    Map<String, String> namedTokens() {
        Map<String, String> named = new HashMap<>();
        NAMED_TOKENS.forEach((variable, name) -> named.put(variable, text(namedToken(name))));
        named.values().removeIf(String::isEmpty);
        return named;
    }

    /** Returns the token that the file names for a purpose, or -1. */
    private int namedToken(String name) {
        String id = facts.metadata("tokenizer.ggml." + name + "_token_id");
        return id.matches("\\d{1,9}") && Integer.parseInt(id) < size() ? Integer.parseInt(id) : -1;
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

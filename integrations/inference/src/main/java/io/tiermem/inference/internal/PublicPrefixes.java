package io.tiermem.inference.internal;

import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The openings that the operator has declared public. Any thread may use it. */
final class PublicPrefixes {
    private final Tokenizer tokenizer;
    private final Supplier<LocalDate> today;
    private final List<Supplier<int[]>> declared = new ArrayList<>();
    private final List<int[]> tokens = new ArrayList<>();

    /** Many templates print today's date, so the messages are encoded again each day. */
    private LocalDate encodedOn;

    PublicPrefixes(Tokenizer tokenizer, Supplier<LocalDate> today) {
        this.tokenizer = tokenizer;
        this.today = today;
        encodedOn = today.get();
    }

    void add(List<Map<String, String>> messages) {
        List<Map<String, String>> copy = messages.stream().map(Map::copyOf).toList();
        add(() -> opening(copy));
    }

    /** Declaring a prefix again adds nothing, so an application may do so with each request. */
    synchronized void add(Supplier<int[]> prefix) {
        int[] encoded = prefix.get();
        if (tokens.stream().noneMatch(known -> Arrays.equals(known, encoded))) {
            tokens.add(encoded);
            declared.add(prefix);
        }
    }

    /** A template may move or wrap the messages, so their tokens are those that do not depend on what follows. */
    private int[] opening(List<Map<String, String>> messages) {
        boolean userSpokeLast =
                !messages.isEmpty() && "user".equals(messages.getLast().get("role"));
        List<int[]> prompts = Stream.of("a", "0")
                .map(text -> Map.of("role", userSpokeLast ? "assistant" : "user", "content", text))
                .map(next -> Stream.concat(messages.stream(), Stream.of(next)).toList())
                .map(tokenizer::encodeChat)
                .toList();
        return Arrays.copyOf(prompts.getFirst(), common(prompts.getFirst(), prompts.getLast()));
    }

    /** Returns how many of a prompt's first tokens are public. */
    synchronized int lengthIn(int[] prompt) {
        if (!declared.isEmpty() && !encodedOn.equals(today.get())) {
            encodedOn = today.get();
            for (int i = 0; i < declared.size(); i++) {
                tokens.set(i, declared.get(i).get());
            }
        }
        return tokens.stream().mapToInt(prefix -> common(prefix, prompt)).max().orElse(0);
    }

    private static int common(int[] first, int[] second) {
        int mismatch = Arrays.mismatch(first, second);
        return mismatch < 0 ? first.length : mismatch;
    }
}

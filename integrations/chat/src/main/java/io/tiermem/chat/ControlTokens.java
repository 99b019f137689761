package io.tiermem.chat;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a user's text from becoming a control token. The spelling of one counts as that token only where the template
 * wrote every character of it. Any number of threads may share this.
 */
public final class ControlTokens {
    /**
     * How a control token is written.
     *
     * @param text its spelling
     * @param stripsLeft whether it swallows the white space before it
     * @param stripsRight whether it swallows the white space after it
     */
    public record Token(String text, boolean stripsLeft, boolean stripsRight) {}

    /**
     * A part of a prompt, to be tokenized by itself. Parts meet at control tokens, where a tokenizer starts anew too.
     *
     * @param text is not empty
     * @param literal whether it must give no control token, whatever it spells
     */
    public record Part(String text, boolean literal) {}

    private static final Token EDGE = new Token("", false, false);

    private final Map<String, Token> byText = new HashMap<>();

    /** The lengths of the tokens that start with each character, longest first. */
    private final Map<Character, SortedSet<Integer>> lengths = new HashMap<>();

    /** Takes a vocabulary's control tokens. */
    public ControlTokens(Collection<Token> tokens) {
        for (Token token : tokens) {
            if (!token.text().isEmpty()) {
                byText.put(token.text(), token);
                lengths.computeIfAbsent(token.text().charAt(0), _ -> new TreeSet<>(Comparator.reverseOrder()))
                        .add(token.text().length());
            }
        }
    }

    /** Returns whether a text is the spelling of a control token. */
    public boolean contains(String text) {
        return byText.containsKey(text);
    }

    /** Cuts out the stretches in which a user spelled a control token. A prompt without any stays in one part. */
    public List<Part> split(Prompt prompt) {
        String text = prompt.text();
        BitSet typed = typedSpellings(prompt);
        List<Part> parts = new ArrayList<>();
        int done = 0;
        int stretch = 0;
        Token before = EDGE;
        for (int at = 0; at <= text.length(); ) {
            Token after = at == text.length() ? EDGE : longest(prompt, at, true);
            if (after == null) {
                at++;
                continue;
            }
            if (!typed.get(stretch, at).isEmpty()) {
                parts.add(new Part(text.substring(done, stretch), false));
                String literal = text.substring(stretch, at);
                literal = before.stripsRight() ? literal.stripLeading() : literal;
                parts.add(new Part(after.stripsLeft() ? literal.stripTrailing() : literal, true));
                done = at;
            }
            before = after;
            at += Math.max(1, after.text().length());
            stretch = at;
        }
        parts.add(new Part(text.substring(done), false));
        return parts.stream().filter(part -> !part.text().isEmpty()).toList();
    }

    /** Returns the places of the spellings that are not all the template's. */
    private BitSet typedSpellings(Prompt prompt) {
        var places = new BitSet();
        for (int at = 0; at < prompt.text().length(); at++) {
            Token token = longest(prompt, at, false);
            if (token != null) {
                places.set(at, at + token.text().length());
            }
        }
        return places;
    }

    /** Returns the longest token at a place that the template wrote, or the longest that it did not. */
    private @Nullable Token longest(Prompt prompt, int at, boolean byTemplate) {
        String text = prompt.text();
        SortedSet<Integer> candidates = lengths.get(text.charAt(at));
        if (candidates != null) {
            for (int length : candidates.tailSet(text.length() - at)) {
                Token token = byText.get(text.substring(at, at + length));
                if (token != null && prompt.byTemplate(at, at + length) == byTemplate) {
                    return token;
                }
            }
        }
        return null;
    }
}

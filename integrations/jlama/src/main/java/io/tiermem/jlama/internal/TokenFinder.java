package io.tiermem.jlama.internal;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Finds some added tokens in a text. The leftmost wins, and of those the longest. */
final class TokenFinder {
    private static final Pattern WORD = Pattern.compile("\\w", Pattern.UNICODE_CHARACTER_CLASS);
    private static final Pattern SPACE = Pattern.compile("\\s", Pattern.UNICODE_CHARACTER_CLASS);

    /**
     * An entry of {@code added_tokens}.
     *
     * @param control whether only a template may make it
     * @param singleWord whether it counts only where no letter, digit or underscore touches it
     * @param stripsLeft whether it swallows the white space before it
     * @param stripsRight whether it swallows the white space after it
     */
    record Token(
            String text,
            boolean control,
            boolean normalized,
            boolean singleWord,
            boolean stripsLeft,
            boolean stripsRight) {}

    /** A token's text in the vocabulary, or the text between two tokens. */
    record Piece(String text, boolean isToken) {}

    private final Map<String, Token> bySpelling = new HashMap<>();
    private final Pattern spellings;

    /** @param spelling gives what to look for, from a token's text */
    TokenFinder(List<Token> tokens, UnaryOperator<String> spelling) {
        tokens.stream()
                .filter(token -> !token.text().isEmpty())
                .forEach(token -> bySpelling.putIfAbsent(spelling.apply(token.text()), token));
        bySpelling.remove("");
        String choices = bySpelling.keySet().stream()
                .sorted(Comparator.comparingInt(String::length).reversed())
                .map(Pattern::quote)
                .collect(Collectors.joining("|"));
        spellings = Pattern.compile(choices.isEmpty() ? "(?!)" : choices);
    }

    List<Piece> split(String text) {
        List<Piece> pieces = new ArrayList<>();
        int done = 0;
        for (Matcher found = spellings.matcher(text); found.find(); ) {
            Token token = Objects.requireNonNull(bySpelling.get(found.group()));
            int start = found.start();
            int end = found.end();
            if (token.singleWord() && touchesWord(text, start, end)) {
                continue;
            }
            while (token.stripsLeft() && start > done && is(SPACE, text.charAt(start - 1))) {
                start--;
            }
            while (token.stripsRight() && end < text.length() && is(SPACE, text.charAt(end))) {
                end++;
            }
            if (start > done) {
                pieces.add(new Piece(text.substring(done, start), false));
            }
            pieces.add(new Piece(token.text(), true));
            done = end;
        }
        if (done < text.length()) {
            pieces.add(new Piece(text.substring(done), false));
        }
        return pieces;
    }

    private static boolean touchesWord(String text, int start, int end) {
        return (start > 0 && is(WORD, text.codePointBefore(start)))
                || (end < text.length() && is(WORD, text.codePointAt(end)));
    }

    private static boolean is(Pattern kind, int character) {
        return kind.matcher(Character.toString(character)).matches();
    }
}

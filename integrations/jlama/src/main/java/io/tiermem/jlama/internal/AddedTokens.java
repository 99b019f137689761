package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.chat.ControlTokens;
import io.tiermem.chat.ControlTokens.Token;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The tokens of a {@code tokenizer.json} that are matched whole, before the text is split into words.
 *
 * @param controls those that only a template may make
 * @param all matches the longest added token, with the white space that it swallows
 * @param ordinary does the same for those that a user may type, such as {@code </think>}
 */
record AddedTokens(ControlTokens controls, Pattern all, Pattern ordinary) {
    /** Some files do not flag their chat markers as special. llama.cpp's converter knows them by this shape too. */
    private static final Pattern MARKER = Pattern.compile("<[|｜].*[|｜]>");

    /** @param named tokens that are control tokens whatever their flags say */
    static AddedTokens of(JsonNode entries, List<String> named) {
        List<Token> controls = new ArrayList<>();
        List<Token> ordinary = new ArrayList<>();
        for (JsonNode entry : entries) {
            String text = entry.path("content").asText("");
            boolean control = entry.path("special").asBoolean()
                    || named.contains(text)
                    || MARKER.matcher(text).matches();
            (control ? controls : ordinary)
                    .add(new Token(
                            text,
                            entry.path("lstrip").asBoolean(),
                            entry.path("rstrip").asBoolean()));
        }
        return new AddedTokens(
                new ControlTokens(controls),
                pattern(Stream.concat(controls.stream(), ordinary.stream())),
                pattern(ordinary.stream()));
    }

    private static Pattern pattern(Stream<Token> tokens) {
        String choices = tokens.filter(token -> !token.text().isEmpty())
                .sorted(Comparator.comparingInt(token -> -token.text().length()))
                .map(token -> (token.stripsLeft() ? "\\p{javaWhitespace}*" : "")
                        + Pattern.quote(token.text())
                        + (token.stripsRight() ? "\\p{javaWhitespace}*" : ""))
                .collect(Collectors.joining("|"));
        return Pattern.compile(choices.isEmpty() ? "(?!)" : choices);
    }
}

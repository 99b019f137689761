package io.tiermem.jlama.internal;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.chat.ControlTokens;
import io.tiermem.jlama.internal.TokenFinder.Piece;
import io.tiermem.jlama.internal.TokenFinder.Token;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The tokens of a {@code tokenizer.json} that are matched whole, before the text is split into words. As in Hugging
 * Face's tokenizers, there are two rounds. The first looks at the text as it is. The second normalizes what is left, and
 * looks for the normalized spellings of the tokens that are flagged {@code normalized}.
 */
final class AddedTokens {
    /** Some files do not flag their chat markers as special. llama.cpp's converter knows them by this shape too. */
    private static final Pattern MARKER = Pattern.compile("<[|｜].*[|｜]>");

    private record Rounds(TokenFinder first, TokenFinder second) {}

    private final List<Token> tokens;
    private final UnaryOperator<String> normalizer;
    private final ControlTokens controls;
    private final Rounds all;

    /** The tokens that a user may type, such as {@code </think>}. */
    private final Rounds ordinary;

    private final TokenFinder normalizedControlsAsWritten;
    private final TokenFinder normalizedControls;

    /** @param named tokens that are control tokens whatever their flags say */
    AddedTokens(JsonNode entries, List<String> named, UnaryOperator<String> normalizer) {
        this.normalizer = normalizer;
        tokens = entries.valueStream().map(entry -> token(entry, named)).toList();
        controls = new ControlTokens(tokens.stream()
                .filter(Token::control)
                .map(token -> new ControlTokens.Token(token.text(), token.stripsLeft(), token.stripsRight()))
                .toList());
        all = rounds(_ -> true);
        ordinary = rounds(token -> !token.control());
        normalizedControlsAsWritten = finder(token -> token.control() && token.normalized(), text -> text);
        normalizedControls = finder(token -> token.control() && token.normalized(), normalizer);
    }

    /** Returns the tokens that only a template may make. */
    ControlTokens controls() {
        return controls;
    }

    /** Returns the added tokens of a part of a prompt, and the normalized text between them. */
    List<Piece> split(ControlTokens.Part part) {
        Rounds rounds = part.literal() ? ordinary : all;
        return rounds.first().split(part.text()).stream()
                .flatMap(piece -> {
                    if (part.literal() || piece.isToken() || !hidesControlToken(piece.text())) {
                        return splitNormalized(piece, rounds.second());
                    }
                    return normalizedControlsAsWritten.split(piece.text()).stream()
                            .flatMap(between -> splitNormalized(between, ordinary.second()));
                })
                .toList();
    }

    /** Returns whether normalizing would make a control token of other characters, as NFKC does of "＜s＞". */
    private boolean hidesControlToken(String text) {
        return normalizedControlsAsWritten.split(text).stream()
                .filter(piece -> !piece.isToken())
                .flatMap(piece -> splitNormalized(piece, normalizedControls))
                .anyMatch(Piece::isToken);
    }

    private Stream<Piece> splitNormalized(Piece piece, TokenFinder finder) {
        return piece.isToken() ? Stream.of(piece) : finder.split(normalizer.apply(piece.text())).stream();
    }

    private Rounds rounds(Predicate<Token> allowed) {
        return new Rounds(
                finder(allowed.and(token -> !token.normalized()), text -> text),
                finder(allowed.and(Token::normalized), normalizer));
    }

    private TokenFinder finder(Predicate<Token> wanted, UnaryOperator<String> spelling) {
        return new TokenFinder(tokens.stream().filter(wanted).toList(), spelling);
    }

    private static Token token(JsonNode entry, List<String> named) {
        String text = entry.path("content").asText("");
        boolean special = entry.path("special").asBoolean();
        return new Token(
                text,
                special || named.contains(text) || MARKER.matcher(text).matches(),
                entry.path("normalized").asBoolean(!special),
                entry.path("single_word").asBoolean(),
                entry.path("lstrip").asBoolean(),
                entry.path("rstrip").asBoolean());
    }
}

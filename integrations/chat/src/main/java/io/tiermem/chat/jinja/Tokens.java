package io.tiermem.chat.jinja;

import java.util.List;

/** The parsers' place in the tokens. */
final class Tokens {
    private final List<Token> tokens;
    private int position;

    Tokens(List<Token> tokens) {
        this.tokens = tokens;
    }

    Token peek(int ahead) {
        return tokens.get(Math.min(position + ahead, tokens.size() - 1));
    }

    Token next() {
        Token token = peek(0);
        position++;
        return token;
    }

    boolean at(String... words) {
        for (String word : words) {
            if (peek(0).is(word)) {
                return true;
            }
        }
        return false;
    }

    boolean at(Token.Kind kind) {
        return peek(0).kind() == kind;
    }

    /** Moves past a keyword or a symbol if it comes next, and returns whether it did. */
    boolean skip(String word) {
        boolean found = at(word);
        position += found ? 1 : 0;
        return found;
    }

    void expect(String word) {
        if (!skip(word)) {
            throw expected("'" + word + "'");
        }
    }

    String name() {
        if (!at(Token.Kind.NAME)) {
            throw expected("a name");
        }
        return next().text();
    }

    /** Reads items that commas separate, and the closing bracket. */
    void list(String close, Runnable item) {
        while (!skip(close)) {
            item.run();
            if (!at(close) && !skip(",")) {
                throw expected("',' or '" + close + "'");
            }
        }
    }

    TemplateError expected(String what) {
        String found = at(Token.Kind.END) ? peek(0).text() : "'" + peek(0).text() + "'";
        return new TemplateError("expected " + what + " but found " + found).at(peek(0).line());
    }
}

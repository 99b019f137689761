package io.tiermem.chat.jinja;

/** A piece of a template. The text of a string has its escapes resolved. */
record Token(Kind kind, String text, int line) {
    enum Kind {
        TEXT,
        NAME,
        STRING,
        NUMBER,
        SYMBOL,
        END
    }

    /** Returns whether this is the given keyword or symbol. */
    boolean is(String word) {
        return (kind == Kind.NAME || kind == Kind.SYMBOL) && text.equals(word);
    }
}

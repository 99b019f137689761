package io.tiermem.chat.jinja;

/** A parsed expression. */
interface Expression {
    Object evaluate(Scope scope);
}

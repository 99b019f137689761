package io.tiermem.chat.jinja;

/** A parsed statement. */
interface Statement {
    /** How the enclosing loop goes on. */
    enum Flow {
        NORMAL,
        CONTINUE,
        BREAK
    }

    Flow run(Scope scope, Output out);
}

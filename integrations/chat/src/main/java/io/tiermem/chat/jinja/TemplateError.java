package io.tiermem.chat.jinja;

import java.io.Serial;

/** Says why a template gives no text, and at which line. */
public final class TemplateError extends RuntimeException {
    @Serial
    private static final long serialVersionUID = 1L;

    private final boolean raised;
    private int line;

    TemplateError(String message) {
        this(message, false);
    }

    TemplateError(String message, boolean raised) {
        super(message);
        this.raised = raised;
    }

    static TemplateError unsupported(String what) {
        return new TemplateError(what + " is not supported");
    }

    /** Records the line, unless an inner statement already has. */
    TemplateError at(int line) {
        if (this.line == 0) {
            this.line = line;
        }
        return this;
    }

    /** Returns the line, counted from 1, or 0 if it is not known. */
    public int line() {
        return line;
    }

    /** Returns whether the template itself refused its input, with {@code raise_exception}. */
    public boolean raised() {
        return raised;
    }
}

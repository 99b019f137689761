package io.tiermem.chat.jinja;

/** A missing value. It prints as nothing, is false and empty, and fails with its reason on any other use. */
record Undefined(String reason) {
    static Undefined named(String name) {
        return new Undefined("'" + name + "' is undefined");
    }

    TemplateError error() {
        return new TemplateError(reason);
    }
}

package io.tiermem.chat.jinja;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The variables of a template, of a macro's call, or of one pass of a loop. */
final class Scope {
    private final Map<String, Object> variables = new HashMap<>();
    private final @Nullable Scope parent;

    Scope(@Nullable Scope parent) {
        this.parent = parent;
    }

    Scope child() {
        return new Scope(this);
    }

    Object get(String name) {
        Budget.spend(1);
        for (Scope scope = this; scope != null; scope = scope.parent) {
            Object value = scope.variables.get(name);
            if (value != null) {
                return value;
            }
        }
        return Undefined.named(name);
    }

    void set(String name, Object value) {
        variables.put(name, value);
    }
}

package io.tiermem.chat.jinja;

import java.util.HashMap;
import java.util.Map;

/** The one kind of value that a template may change. */
final class Namespace {
    private final Map<String, Object> attributes = new HashMap<>();

    Object get(String name) {
        Object value = attributes.get(name);
        return value != null ? value : Undefined.named(name);
    }

    void set(String name, Object value) {
        if (name.startsWith("_")) {
            throw new TemplateError("a namespace cannot hold '" + name + "', which starts with an underscore");
        }
        attributes.put(name, value);
    }
}

package io.tiermem.chat.jinja;

import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The arguments of a call. A function binds them to its parameters, which refuses any that it would ignore. */
record Arguments(List<Object> positional, Map<String, Object> named) {
    /** Returns the same arguments, all by name. */
    Arguments bind(String function, String... parameters) {
        Budget.items(parameters.length);
        if (positional.size() > parameters.length) {
            throw TemplateError.unsupported("giving '" + function + "' " + positional.size() + " arguments");
        }
        List<String> open = Arrays.asList(parameters).subList(positional.size(), parameters.length);
        for (String name : named.keySet()) {
            if (!open.contains(name)) {
                throw TemplateError.unsupported("giving '" + function + "' the argument '" + name + "'");
            }
        }
        Map<String, Object> all = new HashMap<>(named);
        for (int i = 0; i < positional.size(); i++) {
            all.put(parameters[i], positional.get(i));
        }
        return new Arguments(List.of(), all);
    }

    /** Returns the argument of a function that takes exactly one. */
    Object only(String function) {
        return bind(function, "value").get("value");
    }

    /** Returns the result of a function that takes no arguments. */
    <T> T none(String function, T result) {
        bind(function);
        return result;
    }

    /** Returns the positional argument that names a filter, a test or an attribute. */
    Object first() {
        if (positional.isEmpty()) {
            throw new TemplateError("an argument is missing");
        }
        return positional.getFirst();
    }

    Arguments afterFirst() {
        return new Arguments(positional.subList(1, positional.size()), named);
    }

    Object get(String name) {
        Object value = named.get(name);
        if (value == null) {
            throw new TemplateError("the argument '" + name + "' is missing");
        }
        return value;
    }

    Object get(String name, Object fallback) {
        return named.getOrDefault(name, fallback);
    }

    /** Returns whether an argument is given and is not none. */
    boolean has(String name) {
        return get(name, Values.None.NONE) != Values.None.NONE;
    }

    boolean flag(String name) {
        return Values.isTrue(get(name, false));
    }
}

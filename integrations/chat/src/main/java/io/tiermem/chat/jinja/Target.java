package io.tiermem.chat.jinja;

import java.util.ArrayList;
import java.util.List;

/** What a {@code for} or a {@code set} assigns to: a name, an attribute of a namespace, or a tuple of targets. */
sealed interface Target {
    void assign(Scope scope, Object value);

    /** Returns the variables that an assignment sets. */
    List<String> names();

    static Target parse(Tokens tokens, Names names) {
        List<Target> parts = new ArrayList<>();
        do {
            Target part = Budget.deeper(() -> part(tokens, names));
            if (parts.isEmpty() && !tokens.at(",")) {
                return part;
            }
            parts.add(part);
        } while (tokens.skip(",") && !tokens.at(")"));
        return new Unpacking(parts);
    }

    private static Target part(Tokens tokens, Names names) {
        if (tokens.skip("(")) {
            Target inner = parse(tokens, names);
            tokens.expect(")");
            return inner;
        }
        String name = tokens.name();
        if (!tokens.skip(".")) {
            return new Variable(name);
        }
        names.read(name);
        return new Attribute(name, tokens.name());
    }

    record Variable(String name) implements Target {
        @Override
        public void assign(Scope scope, Object value) {
            scope.set(name, value);
        }

        @Override
        public List<String> names() {
            return List.of(name);
        }
    }

    record Attribute(String owner, String name) implements Target {
        @Override
        public void assign(Scope scope, Object value) {
            if (!(scope.get(owner) instanceof Namespace namespace)) {
                throw new TemplateError("'" + owner + "' is no namespace, so its attributes cannot be set");
            }
            namespace.set(name, value);
        }

        @Override
        public List<String> names() {
            return List.of();
        }
    }

    record Unpacking(List<Target> parts) implements Target {
        @Override
        public void assign(Scope scope, Object value) {
            List<?> items = Values.list(value);
            if (items.size() != parts.size()) {
                throw new TemplateError("cannot unpack " + items.size() + " values into " + parts.size() + " names");
            }
            for (int i = 0; i < items.size(); i++) {
                parts.get(i).assign(scope, items.get(i));
            }
        }

        @Override
        public List<String> names() {
            return parts.stream().flatMap(part -> part.names().stream()).toList();
        }
    }
}

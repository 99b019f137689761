package io.tiermem.chat.jinja;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;

/**
 * The names that the source of each scope mentions. Jinja binds names when it compiles: if a scope's first mention of a
 * name is an unconditional {@code set}, and no outer scope mentions it, the caller's variable of that name is hidden
 * from the scope's start. A loop or a macro that runs before the {@code set} finds it undefined.
 */
final class Names {
    private static final class Frame {
        final Set<String> mentioned = new HashSet<>();
        final List<String> setFirst = new ArrayList<>();
        int conditions;
    }

    private final Deque<Frame> frames = new ArrayDeque<>();

    void read(String name) {
        frames.element().mentioned.add(name);
    }

    void write(String name) {
        Frame frame = frames.element();
        if (frame.mentioned.add(name) && frame.conditions == 0) {
            frame.setFirst.add(name);
        }
    }

    Statement conditional(Supplier<Statement> parser) {
        frames.element().conditions++;
        Statement statement = parser.get();
        frames.element().conditions--;
        return statement;
    }

    /** Parses an expression whose names do not count for the scope around it. */
    Expression apart(Supplier<Expression> parser) {
        frames.push(new Frame());
        Expression expression = parser.get();
        frames.pop();
        return expression;
    }

    /** Parses a body that will run in a scope of its own, in which the parameters are already set. */
    Statement scoped(List<String> parameters, Supplier<Statement> parser) {
        List<Frame> outer = List.copyOf(frames);
        var frame = new Frame();
        frame.mentioned.addAll(parameters);
        frames.push(frame);
        Statement body = parser.get();
        frames.pop();
        return (scope, out) -> {
            for (String name : frame.setFirst) {
                if (outer.stream().noneMatch(other -> other.mentioned.contains(name))) {
                    scope.set(name, Undefined.named(name));
                }
            }
            return body.run(scope, out);
        };
    }
}

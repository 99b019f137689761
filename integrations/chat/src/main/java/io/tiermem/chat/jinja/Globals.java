package io.tiermem.chat.jinja;

import java.time.LocalDateTime;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;

/** The functions that every template can call. */
final class Globals {
    /** This is the limit of Jinja's sandbox. */
    private static final int MAX_RANGE = 100_000;

    private Globals() {}

    static Scope scope(LocalDateTime now) {
        var scope = new Scope(null);
        for (String name : List.of(
                "range", "dict", "namespace", "raise_exception", "strftime_now", "cycler", "joiner", "lipsum")) {
            scope.set(name, (Callable) arguments -> call(name, arguments, now));
        }
        return scope;
    }

    private static Object call(String name, Arguments arguments, LocalDateTime now) {
        return switch (name) {
            case "range" -> range(arguments.bind(name, "first", "second", "step"));
            case "dict" -> dict(arguments);
            case "namespace" -> {
                var namespace = new Namespace();
                dict(arguments).forEach((key, value) -> namespace.set(Values.string(key), value));
                yield namespace;
            }
            case "raise_exception" ->
                throw new TemplateError(
                        Printer.text(arguments.bind(name, "message").get("message")), true);
            case "strftime_now" ->
                Formats.time(Values.string(arguments.bind(name, "format").get("format")), now);
            default -> throw TemplateError.unsupported("the function '" + name + "'");
        };
    }

    private static Values.View range(Arguments bound) {
        long first = Values.integer(bound.get("first"));
        boolean hasStart = bound.named().containsKey("second");
        long start = hasStart ? first : 0;
        long stop = hasStart ? Values.integer(bound.get("second")) : first;
        long step = Values.integer(bound.get("step", 1L));
        if (step == 0) {
            throw new TemplateError("the step of a range is zero");
        }
        long count = Math.max(0, Math.ceilDiv(Values.integer(Operators.apply(stop, "-", start)), step));
        if (count > MAX_RANGE) {
            throw new TemplateError("a range has more than " + MAX_RANGE + " items");
        }
        Budget.items(count);
        return new Values.View(
                LongStream.range(0, count).mapToObj(i -> start + i * step).toList(), true);
    }

    private static Map<Object, Object> dict(Arguments arguments) {
        Object source = new Arguments(arguments.positional(), Map.of())
                .bind("dict", "items")
                .get("items", List.of());
        Map<Object, Object> dict = new LinkedHashMap<>();
        for (Object item :
                source instanceof Map || source instanceof Undefined ? Values.pairs(source) : Values.list(source)) {
            List<?> pair = Values.list(item);
            if (pair.size() != 2) {
                throw new TemplateError("a dict is made of pairs");
            }
            dict.put(Members.key(dict, pair.getFirst()), pair.getLast());
        }
        dict.putAll(arguments.named());
        return dict;
    }
}

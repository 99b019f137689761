package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.Markup;
import io.tiermem.chat.jinja.Values.None;
import io.tiermem.chat.jinja.Values.Tuple;
import io.tiermem.chat.jinja.Values.View;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Looks up {@code a.b} and {@code a[b]}. The first prefers Python's attribute and the second the item. */
final class Members {
    private static final Set<String> DICT_METHODS = Set.of("get", "items", "keys", "values", "copy", "fromkeys");
    private static final Set<String> DICT_CHANGES = Set.of("clear", "pop", "popitem", "setdefault", "update");
    private static final Set<String> LIST_METHODS = Set.of("index", "count", "copy");
    private static final Set<String> LIST_CHANGES =
            Set.of("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort");

    /** Python has these on numbers, generators, ranges and views, so they must not pass as undefined. */
    private static final Pattern RARE_ATTRIBUTES = Pattern.compile(
            "real|imag|numerator|denominator|conjugate|hex|fromhex"
                    + "|is_integer|as_integer_ratio|bit_.*|.*_bytes|send|throw|close|gi_.*|start|stop|step|index|count|mapping|isdisjoint");

    private Members() {}

    static Object attribute(Object owner, String name) {
        Object found = pythonAttribute(owner, name);
        if (found == null && owner instanceof Map<?, ?> dict) {
            found = dict.get(name);
        }
        return found != null ? found : missing(owner, name);
    }

    static Object item(Object owner, Object key) {
        Object found = switch (owner) {
            case Undefined undefined -> throw undefined.error();
            case Map<?, ?> dict -> dict.get(key(dict, key));
            case Markup _ -> throw TemplateError.unsupported("indexing a safe string");
            case String text when isIndex(key) -> character(text, Values.integer(key));
            case List<?> _, Tuple _ -> element(Values.items(owner), key);
            case View view when view.isRange() -> element(view.items(), key);
            default -> null;
        };
        if (found == null && Values.plain(key) instanceof String name) {
            found = pythonAttribute(owner, name);
        }
        return found != null ? found : missing(owner, key);
    }

    /** Returns the key of a dict that equals a value as Python sees it, or the value if there is none. */
    static Object key(Map<?, ?> dict, Object value) {
        if (Values.plain(value) instanceof String text) {
            Budget.characters(text.length());
            return text;
        } else if (value instanceof List || value instanceof Map || value instanceof Tuple) {
            throw TemplateError.unsupported(Values.describe(value) + " as the key of a dict");
        }
        for (Object key : dict.keySet()) {
            if (Comparisons.equal(key, value)) {
                return key;
            }
        }
        return value;
    }

    private static boolean isIndex(Object key) {
        return key instanceof Long || key instanceof Boolean;
    }

    private static @Nullable Object element(List<?> items, Object key) {
        int at = isIndex(key) ? position(Values.integer(key), items.size()) : -1;
        return at < 0 ? null : items.get(at);
    }

    private static @Nullable Object character(String text, long index) {
        int at = position(index, Values.length(text));
        return at < 0 ? null : Character.toString(text.codePointAt(text.offsetByCodePoints(0, at)));
    }

    private static int position(long index, long size) {
        return index < -size || index >= size ? -1 : (int) (index < 0 ? index + size : index);
    }

    private static @Nullable Object pythonAttribute(Object owner, String name) {
        Budget.spend(1);
        return switch (owner) {
            case Undefined undefined -> throw undefined.error();
            case Namespace namespace -> namespace.get(name);
            case Loop loop -> loop.attribute(name);
            case String text
            when StringMethods.exists(name) -> (Callable) arguments -> StringMethods.call(text, name, arguments);
            case Map<?, ?> dict
            when DICT_METHODS.contains(name) -> (Callable) arguments -> dictMethod(dict, name, arguments);
            case Map<?, ?> _ when DICT_CHANGES.contains(name) -> forbidden(owner, name);
            case List<?> _ when LIST_CHANGES.contains(name) -> forbidden(owner, name);
            case List<?> _, Tuple _
            when LIST_METHODS.contains(name) -> (Callable) arguments -> listMethod(Values.list(owner), name, arguments);
            case String _, Map<?, ?> _, List<?> _, Tuple _, None _ -> null;
            case Number _, Boolean _, Generator _, View _
            when !RARE_ATTRIBUTES.matcher(name).matches() -> null;
            default -> throw TemplateError.unsupported("the attribute '" + name + "' of " + Values.describe(owner));
        };
    }

    private static Object dictMethod(Map<?, ?> dict, String name, Arguments arguments) {
        if (name.equals("get")) {
            Arguments bound = arguments.bind(name, "key", "default");
            Object value = dict.get(key(dict, bound.get("key")));
            return value != null ? value : bound.get("default", None.NONE);
        }
        Budget.items(dict.size());
        return arguments.none(
                name,
                switch (name) {
                    case "items" -> new View(Values.pairs(dict), false);
                    case "keys" -> new View(List.copyOf(dict.keySet()), false);
                    case "values" -> new View(List.copyOf(dict.values()), false);
                    case "copy" -> dict;
                    default -> throw TemplateError.unsupported("the method '" + name + "'");
                });
    }

    private static Object listMethod(List<?> items, String name, Arguments arguments) {
        if (name.equals("copy")) {
            return arguments.none(name, items);
        }
        Object wanted = arguments.only(name);
        LongStream places =
                LongStream.range(0, items.size()).filter(i -> Comparisons.equal(items.get((int) i), wanted));
        return name.equals("count")
                ? places.count()
                : places.findFirst().orElseThrow(() -> new TemplateError("'index' does not find its value"));
    }

    private static Undefined forbidden(Object owner, String name) {
        return new Undefined("'" + name + "' would change " + Values.describe(owner) + ", which transformers forbids");
    }

    private static Undefined missing(Object owner, Object key) {
        String member = key instanceof String ? "'" + key + "'" : key instanceof Long ? "item " + key : "such item";
        return new Undefined(Values.describe(owner) + " has no " + member);
    }
}

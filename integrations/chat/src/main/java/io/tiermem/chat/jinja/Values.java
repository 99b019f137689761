package io.tiermem.chat.jinja;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Python's data model. A value is a String, Long, Double, Boolean, List or Map, one of the types here, or an
 * {@link Undefined}, {@link Namespace}, {@link Loop}, {@link Generator} or {@link Callable}. It is never null.
 */
final class Values {
    enum None {
        NONE
    }

    record Tuple(List<?> items) {}

    /** A {@code range}, or the keys, values or items of a dict. */
    record View(List<?> items, boolean isRange) {}

    /** A string that is marked safe. Even without autoescaping, it escapes a plain string that is added to it. */
    record Markup(String text) {}

    private Values() {}

    /** Converts what a caller gives. */
    static Object of(@Nullable Object value) {
        return switch (value) {
            case null -> None.NONE;
            case String text -> Authorship.own(text);
            case Template.Typed typed -> typed.text();
            case Boolean _, Long _, Double _ -> value;
            case Integer number -> number.longValue();
            case List<?> list -> list.stream().map(Values::of).toList();
            case Map<?, ?> map -> {
                Map<Object, Object> dict = new LinkedHashMap<>();
                map.forEach((key, item) -> dict.put(of(key), of(item)));
                yield dict;
            }
            default ->
                throw new IllegalArgumentException(
                        "a template cannot take a " + value.getClass().getName());
        };
    }

    static boolean isTrue(Object value) {
        return switch (value) {
            case Boolean flag -> flag;
            case Number number -> number.doubleValue() != 0;
            case None _ -> false;
            case String text -> !text.isEmpty();
            default -> !hasLength(value) || length(value) > 0;
        };
    }

    static boolean hasLength(Object value) {
        return switch (value) {
            case String _, Markup _, List<?> _, Tuple _, View _, Map<?, ?> _, Undefined _ -> true;
            default -> false;
        };
    }

    static long length(Object value) {
        return switch (plain(value)) {
            case String text -> {
                Budget.characters(text.length());
                yield text.codePointCount(0, text.length());
            }
            case Map<?, ?> dict -> dict.size();
            case Generator _ -> throw new TemplateError("a generator has no length");
            default -> items(value).size();
        };
    }

    /** Returns what a loop over a value would see. */
    static List<?> list(Object value) {
        List<?> items = items(value);
        Budget.items(items.size());
        return items;
    }

    /** Is as {@link #list}, for a caller that does not go through all the items. */
    static List<?> items(Object value) {
        return switch (plain(value)) {
            case List<?> list -> list;
            case Tuple tuple -> tuple.items();
            case View view -> view.items();
            case Map<?, ?> dict -> {
                Budget.items(dict.size());
                yield List.copyOf(dict.keySet());
            }
            case Undefined _ -> List.of();
            case String text -> {
                Budget.items(text.length());
                yield text.codePoints().mapToObj(Character::toString).toList();
            }
            case Generator generator -> {
                List<Object> items = new ArrayList<>();
                for (Object item = generator.next(); item != null; item = generator.next()) {
                    items.add(item);
                }
                yield items;
            }
            default -> throw wrongType("a sequence", value);
        };
    }

    static List<Tuple> pairs(Object value) {
        if (!(value instanceof Map<?, ?> dict)) {
            throw wrongType("a dict", value);
        }
        Budget.items(dict.size());
        return dict.entrySet().stream()
                .map(entry -> new Tuple(List.of(entry.getKey(), entry.getValue())))
                .toList();
    }

    /** Returns a value without its mark as safe. */
    static Object plain(Object value) {
        return value instanceof Markup markup ? markup.text() : value;
    }

    static String string(Object value) {
        if (plain(value) instanceof String text) {
            return text;
        }
        throw wrongType("a string", value);
    }

    static boolean isNumber(Object value) {
        return value instanceof Number || value instanceof Boolean;
    }

    static Number number(Object value) {
        return switch (value) {
            case Number number -> number;
            case Boolean flag -> flag ? 1L : 0L;
            default -> throw wrongType("a number", value);
        };
    }

    static long integer(Object value) {
        if (value instanceof Long || value instanceof Boolean) {
            return number(value).longValue();
        }
        throw wrongType("an integer", value);
    }

    static Object call(Object function, Arguments arguments) {
        if (function instanceof Callable callable) {
            return callable.call(arguments);
        }
        throw wrongType("a function", function);
    }

    static TemplateError wrongType(String expected, Object value) {
        return value instanceof Undefined undefined
                ? undefined.error()
                : new TemplateError("expected " + expected + " but found " + describe(value));
    }

    static String describe(Object value) {
        return switch (value) {
            case String _ -> "a string";
            case Markup _ -> "a safe string";
            case Long _ -> "an integer";
            case Double _ -> "a float";
            case Boolean _ -> "a boolean";
            case None _ -> "none";
            case List<?> _ -> "a list";
            case Tuple _ -> "a tuple";
            case Map<?, ?> _ -> "a dict";
            case View view -> view.isRange() ? "a range" : "a view of a dict";
            case Undefined _ -> "an undefined value";
            case Generator _ -> "a generator";
            case Namespace _ -> "a namespace";
            case Loop _ -> "the loop variable";
            default -> "a function";
        };
    }
}

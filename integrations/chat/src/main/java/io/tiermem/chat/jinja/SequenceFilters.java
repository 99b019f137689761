package io.tiermem.chat.jinja;

import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** The filters for lists, dicts and generators. */
final class SequenceFilters {
    private SequenceFilters() {}

    static Object apply(String name, Object value, Arguments arguments) {
        return switch (name) {
            case "length", "count" -> arguments.none(name, Values.length(value));
            case "list" -> arguments.none(name, Values.list(value));
            case "first" ->
                arguments.none(name, orUndefined(Generator.over(value).next()));
            case "last" -> arguments.none(name, last(value));
            case "reverse" -> arguments.none(name, reverse(value));
            case "items" ->
                arguments.none(name, Generator.over(value instanceof Undefined ? value : Values.pairs(value)));
            case "join" -> {
                Arguments bound = arguments.bind(name, "d", "attribute");
                yield Strings.join(
                        Values.list(value), Printer.text(bound.get("d", "")), item -> Printer.text(pick(item, bound)));
            }
            case "sum" -> sum(value, arguments.bind(name, "attribute", "start"));
            case "min", "max" -> {
                Comparator<Object> order = order(arguments.bind(name, "case_sensitive", "attribute"));
                yield orUndefined(Values.list(value).stream()
                        .min(name.equals("min") ? order : order.reversed())
                        .orElse(null));
            }
            case "sort" -> {
                Arguments bound = arguments.bind(name, "reverse", "case_sensitive", "attribute");
                yield sorted(Values.list(value), item -> sortKeys(item, bound), bound);
            }
            case "dictsort" -> dictsort(value, arguments.bind(name, "case_sensitive", "by", "reverse"));
            case "unique" -> unique(value, arguments.bind(name, "case_sensitive", "attribute"));
            case "map" -> map(orEmpty(value), arguments);
            case "select", "reject" ->
                Generator.filter(orEmpty(value), item -> passes(item, arguments) == name.equals("select"));
            case "selectattr", "rejectattr" ->
                Generator.filter(
                        orEmpty(value),
                        item -> passes(follow(item, arguments.first(), null), arguments.afterFirst())
                                == name.equals("selectattr"));
            default -> throw TemplateError.unsupported("the filter '" + name + "'");
        };
    }

    private static Object last(Object value) {
        if (value instanceof Generator || value instanceof Values.Markup) {
            throw Values.wrongType("a list", value);
        }
        List<?> items = Values.items(value);
        return orUndefined(items.isEmpty() ? null : items.getLast());
    }

    private static Object reverse(Object value) {
        if (Values.plain(value) instanceof String) {
            return Slicing.slice(value, Values.None.NONE, Values.None.NONE, -1L);
        }
        List<?> items = List.copyOf(Values.list(value).reversed());
        return value instanceof Generator ? items : Generator.over(items);
    }

    private static Object sum(Object value, Arguments bound) {
        Object sum = bound.get("start", 0L);
        for (Object item : Values.list(value)) {
            sum = Operators.apply(sum, "+", pick(item, bound));
        }
        return sum;
    }

    private static List<?> dictsort(Object value, Arguments bound) {
        int side = List.of("key", "value").indexOf(Values.string(bound.get("by", "key")));
        if (side < 0) {
            throw new TemplateError("'dictsort' sorts by 'key' or by 'value'");
        }
        return sorted(Values.pairs(value), pair -> fold(Values.items(pair).get(side), bound), bound);
    }

    private static List<?> sorted(List<?> items, UnaryOperator<Object> key, Arguments bound) {
        Comparator<Object> order = Comparisons::order;
        return items.stream()
                .map(item -> Map.<Object, Object>entry(key.apply(item), item))
                .sorted(Map.Entry.comparingByKey(bound.flag("reverse") ? order.reversed() : order))
                .map(Map.Entry::getValue)
                .toList();
    }

    private static List<Object> sortKeys(Object item, Arguments bound) {
        if (bound.get("attribute", 0L) instanceof String paths) {
            return Strings.split(paths, ",", -1).stream()
                    .map(path -> fold(follow(item, path, null), bound))
                    .toList();
        }
        return List.of(fold(pick(item, bound), bound));
    }

    private static Comparator<Object> order(Arguments bound) {
        return Comparator.comparing(item -> fold(pick(item, bound), bound), Comparisons::order);
    }

    private static Generator unique(Object value, Arguments bound) {
        Map<Object, Boolean> seen = new HashMap<>();
        return Generator.filter(
                value, item -> seen.put(Members.key(seen, fold(pick(item, bound), bound)), true) == null);
    }

    private static Generator map(Object value, Arguments arguments) {
        if (arguments.positional().isEmpty()) {
            Arguments bound = arguments.bind("map", "attribute", "default");
            Object fallback = bound.has("default") ? bound.get("default") : null;
            return Generator.map(value, item -> follow(item, bound.get("attribute"), fallback));
        }
        return Generator.map(
                value, item -> Filters.apply(Values.string(arguments.first()), item, arguments.afterFirst()));
    }

    private static boolean passes(Object item, Arguments test) {
        return test.positional().isEmpty()
                ? Values.isTrue(item)
                : Predicates.test(Values.string(test.first()), item, test.afterFirst());
    }

    /** Returns the part of an item that the argument {@code attribute} names, or else the item. */
    private static Object pick(Object item, Arguments bound) {
        return bound.has("attribute") ? follow(item, bound.get("attribute"), null) : item;
    }

    /** Follows a path such as {@code function.name}, in which digits are an index. */
    private static Object follow(Object item, Object path, @Nullable Object fallback) {
        if (path == Values.None.NONE) {
            return item;
        }
        Object value = item;
        for (Object part : path instanceof String text ? Strings.split(text, ".", -1) : List.of(path)) {
            boolean index = part instanceof String name
                    && !name.isEmpty()
                    && name.chars().allMatch(Character::isDigit);
            value = Members.item(value, index ? Numbers.toInteger(part, part) : part);
            if (fallback != null && value instanceof Undefined) {
                value = fallback;
            }
        }
        return value;
    }

    private static Object fold(Object key, Arguments bound) {
        if (Values.plain(key) instanceof String text && !bound.flag("case_sensitive")) {
            Budget.characters(text.length());
            return text.toLowerCase(Locale.ROOT);
        }
        return key;
    }

    /** The filters that select and map take any false value, such as none, as empty. */
    private static Object orEmpty(Object value) {
        return Values.isTrue(value) ? value : List.of();
    }

    private static Object orUndefined(@Nullable Object item) {
        return item != null ? item : new Undefined("a sequence is empty");
    }
}

package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.None;
import io.tiermem.chat.jinja.Values.Tuple;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The {@code tojson} of transformers, which is Python's {@code json.dumps} and not Jinja's escaping one. */
record Json(boolean ascii, @Nullable String indent, String comma, String colon, boolean sorted) {
    static String write(Object value, Arguments arguments) {
        Arguments bound = arguments.bind("tojson", "ensure_ascii", "indent", "separators", "sort_keys");
        String indent = bound.has("indent") ? Strings.indentation(bound.get("indent")) : null;
        List<?> separators = bound.has("separators")
                ? Values.list(bound.get("separators"))
                : List.of(indent == null ? ", " : ",", ": ");
        if (separators.size() != 2) {
            throw new TemplateError("'tojson' needs two separators");
        }
        String comma = Values.string(separators.get(0));
        String colon = Values.string(separators.get(1));
        return new Json(bound.flag("ensure_ascii"), indent, comma, colon, bound.flag("sort_keys")).write(value, "");
    }

    private String write(Object value, String margin) {
        String inner = indent == null ? "" : margin + indent;
        Budget.characters(inner.length());
        return switch (Values.plain(value)) {
            case String text -> quote(text);
            case None _ -> "null";
            case Boolean flag -> flag.toString();
            case Number _ -> Printer.repr(value);
            case List<?> _, Tuple _ ->
                "[" + members(Values.list(value), margin, inner, item -> write(item, inner)) + "]";
            case Map<?, ?> _ -> {
                List<Tuple> pairs = new ArrayList<>(Values.pairs(value));
                if (sorted) {
                    pairs.sort(Comparisons::order);
                }
                yield "{" + members(pairs, margin, inner, pair -> pair(pair.items(), inner)) + "}";
            }
            default -> throw Values.wrongType("a value that JSON can hold", value);
        };
    }

    private String pair(List<?> pair, String margin) {
        String key = pair.getFirst() instanceof String text ? text : write(pair.getFirst(), margin);
        return quote(key) + colon + write(pair.getLast(), margin);
    }

    private <T> String members(List<T> items, String margin, String inner, Function<T, String> writer) {
        if (indent == null || items.isEmpty()) {
            return Strings.join(items, comma, writer);
        }
        return "\n" + inner + Strings.join(items, comma + "\n" + inner, writer) + "\n" + margin;
    }

    private String quote(String text) {
        var out = new StringBuilder("\"");
        text.chars().forEach(unit -> Budget.append(out, escape((char) unit)));
        return out.append('"').toString();
    }

    private String escape(char unit) {
        int simple = "\"\\\n\r\t\b\f".indexOf(unit);
        if (simple >= 0) {
            return "\\" + "\"\\nrtbf".charAt(simple);
        }
        return unit < ' ' || (ascii && unit > '~') ? "\\u" + HexFormat.of().toHexDigits(unit) : String.valueOf(unit);
    }
}

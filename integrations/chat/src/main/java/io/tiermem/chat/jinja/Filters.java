package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.Markup;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The filters for single values. {@link SequenceFilters} has the others. */
final class Filters {
    private Filters() {}

    static Object apply(String name, Object value, Arguments arguments) {
        Budget.spend(1);
        return switch (name) {
            case "default", "d" -> {
                Arguments bound = arguments.bind(name, "default_value", "boolean");
                boolean missing = value instanceof Undefined || (bound.flag("boolean") && !Values.isTrue(value));
                yield missing ? bound.get("default_value", "") : value;
            }
            case "string" -> arguments.none(name, keepMark(value, Printer.text(value)));
            case "safe" -> arguments.none(name, new Markup(Printer.text(value)));
            case "escape", "e" -> arguments.none(name, Operators.escape(value));
            case "trim" -> keepMark(value, StringMethods.call(Printer.text(value), "strip", arguments));
            case "upper", "lower", "capitalize" ->
                keepMark(value, StringMethods.call(Printer.text(value), name, arguments));
            case "title" -> arguments.none(name, title(Printer.text(value)));
            case "replace" -> replace(Printer.text(value), arguments.bind(name, "old", "new", "count"));
            case "indent" ->
                keepMark(value, indent(Values.string(value), arguments.bind(name, "width", "first", "blank")));
            case "format" -> {
                if (!arguments.named().isEmpty() || value instanceof Markup) {
                    throw TemplateError.unsupported("this use of the filter 'format'");
                }
                yield Formats.percent(Printer.text(value), arguments.positional());
            }
            case "tojson" -> Json.write(value, arguments);
            case "int" ->
                Numbers.toInteger(value, arguments.bind(name, "default").get("default", 0L));
            case "float" ->
                Numbers.toFloat(value, arguments.bind(name, "default").get("default", 0.0));
            case "abs" -> arguments.none(name, Numbers.abs(Values.number(value)));
            case "round" ->
                Numbers.round(
                        Values.number(value),
                        Values.integer(arguments.bind(name, "precision").get("precision", 0L)));
            default -> SequenceFilters.apply(name, value, arguments);
        };
    }

    private static Object keepMark(Object input, Object result) {
        return input instanceof Markup ? new Markup(Values.string(result)) : result;
    }

    private static String replace(String text, Arguments bound) {
        long count = bound.has("count") ? Values.integer(bound.get("count")) : -1;
        return Strings.join(
                Strings.split(text, Printer.text(bound.get("old")), count),
                Printer.text(bound.get("new")),
                part -> part);
    }

    /** Jinja's filter starts a word only after white space, a hyphen or an opening bracket, unlike Python's method. */
    private static String title(String text) {
        Budget.spend(text.length());
        String title = Pattern.compile("(?U)([^-\\s\\x1c-\\x1f({\\[<])([^-\\s\\x1c-\\x1f({\\[<]*)")
                .matcher(text)
                .replaceAll(word -> Matcher.quoteReplacement(
                        word.group(1).toUpperCase(Locale.ROOT) + word.group(2).toLowerCase(Locale.ROOT)));
        return Authorship.derived(text, title);
    }

    private static String indent(String text, Arguments bound) {
        String margin = Strings.indentation(bound.get("width", 4L));
        List<String> lines =
                Strings.lines(new Output().append(text).append("\n").finish(), false);
        var out = new Output();
        for (int i = 0; i < lines.size(); i++) {
            boolean indented = i == 0
                    ? bound.flag("first")
                    : bound.flag("blank") || !lines.get(i).isEmpty();
            out.append((i == 0 ? "" : "\n") + (indented ? margin : "")).append(lines.get(i));
        }
        return out.finish();
    }
}

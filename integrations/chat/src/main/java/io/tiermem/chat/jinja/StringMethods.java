package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.Tuple;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The methods of Python's strings. */
final class StringMethods {
    /** These are all that Python has, so that one which is not supported is refused and not taken as undefined. */
    private static final Set<String> NAMES = Set.of("""
            capitalize casefold center count encode endswith expandtabs find format format_map index isalnum isalpha \
            isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join ljust \
            lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit \
            rstrip split splitlines startswith strip swapcase title translate upper zfill""".split(" "));

    private StringMethods() {}

    static boolean exists(String name) {
        return NAMES.contains(name);
    }

    static Object call(String text, String name, Arguments arguments) {
        Budget.characters(text.length());
        return switch (name) {
            case "strip", "lstrip", "rstrip" -> strip(text, name, arguments.bind(name, "chars"));
            case "split", "rsplit" -> split(text, name.equals("rsplit"), arguments.bind(name, "sep", "maxsplit"));
            case "splitlines" ->
                Strings.lines(text, arguments.bind(name, "keepends").flag("keepends"));
            case "startswith" -> anyOf(arguments.only(name), text::startsWith);
            case "endswith" -> anyOf(arguments.only(name), text::endsWith);
            case "replace" -> {
                Arguments bound = arguments.bind(name, "old", "new", "count");
                List<String> parts =
                        Strings.split(text, Values.string(bound.get("old")), Values.integer(bound.get("count", -1L)));
                yield Strings.join(parts, Values.string(bound.get("new")), part -> part);
            }
            case "join" -> Strings.join(Values.list(arguments.only(name)), text, Values::string);
            case "format" -> Formats.braces(text, arguments);
            case "find",
                    "rfind",
                    "index",
                    "rindex",
                    "count",
                    "partition",
                    "rpartition",
                    "removeprefix",
                    "removesuffix" -> search(text, name, Values.string(arguments.only(name)));
            default -> {
                Object result = arguments.none(name, withoutArguments(text, name));
                yield result instanceof String changed ? Authorship.derived(text, changed) : result;
            }
        };
    }

    private static Object withoutArguments(String text, String name) {
        return switch (name) {
            case "upper" -> text.toUpperCase(Locale.ROOT);
            case "lower" -> text.toLowerCase(Locale.ROOT);
            case "capitalize" -> capitalize(text);
            case "title" ->
                Pattern.compile("[\\p{IsLowercase}\\p{IsUppercase}\\p{IsTitlecase}]+")
                        .matcher(text)
                        .replaceAll(word -> Matcher.quoteReplacement(capitalize(word.group())));
            case "isspace" -> all(text, Strings::isSpace);
            case "isalpha" -> all(text, Character::isLetter);
            case "isdecimal" -> all(text, Character::isDigit);
            case "isdigit" -> all(text, StringMethods::isDigit);
            case "isalnum" -> all(text, point -> Character.isLetter(point) || isDigit(point));
            case "islower" -> onlyCase(text, Character::isLowerCase, Character::isUpperCase);
            case "isupper" -> onlyCase(text, Character::isUpperCase, Character::isLowerCase);
            default -> throw TemplateError.unsupported("the method '" + name + "'");
        };
    }

    private static String strip(String text, String name, Arguments bound) {
        IntPredicate unwanted = Strings::isSpace;
        if (bound.has("chars")) {
            String characters = Values.string(bound.get("chars"));
            Budget.search(text, characters);
            unwanted = point -> characters.indexOf(point) >= 0;
        }
        return Strings.strip(text, unwanted, !name.equals("rstrip"), !name.equals("lstrip"));
    }

    private static List<String> split(String text, boolean fromRight, Arguments bound) {
        UnaryOperator<String> turn = part -> fromRight ? Authorship.reverse(part) : part;
        long limit = Values.integer(bound.get("maxsplit", -1L));
        if (bound.has("sep") && Values.string(bound.get("sep")).isEmpty()) {
            throw new TemplateError("the separator of a split is empty");
        }
        List<String> parts = bound.has("sep")
                ? Strings.split(turn.apply(text), turn.apply(Values.string(bound.get("sep"))), limit)
                : Strings.words(turn.apply(text), limit);
        return fromRight ? parts.reversed().stream().map(turn).toList() : parts;
    }

    private static Object search(String text, String name, String part) {
        Budget.search(text, part);
        int at = name.startsWith("r") ? text.lastIndexOf(part) : text.indexOf(part);
        if (at < 0 && name.endsWith("index")) {
            throw new TemplateError("'" + name + "' does not find its text");
        } else if (part.isEmpty() && name.endsWith("partition")) {
            throw new TemplateError("the separator of a partition is empty");
        }
        return switch (name) {
            case "count" -> Strings.split(text, part, -1).size() - 1L;
            case "removeprefix" ->
                text.startsWith(part) ? Authorship.substring(text, part.length(), text.length()) : text;
            case "removesuffix" -> text.endsWith(part) ? Authorship.substring(text, 0, at) : text;
            case "partition", "rpartition" ->
                new Tuple(
                        at >= 0
                                ? List.of(
                                        Authorship.substring(text, 0, at),
                                        part,
                                        Authorship.substring(text, at + part.length(), text.length()))
                                : name.equals("partition") ? List.of(text, "", "") : List.of("", "", text));
            default -> at < 0 ? -1L : (long) text.codePointCount(0, at);
        };
    }

    private static String capitalize(String text) {
        if (text.isEmpty()) {
            return text;
        }
        String first = Character.toString(text.codePointAt(0));
        if (first.toUpperCase(Locale.ROOT).length() > first.length()) {
            throw TemplateError.unsupported("the title case of '" + first + "'");
        }
        // The whole text is lowered, because a Greek sigma depends on what precedes it.
        return Character.toString(Character.toTitleCase(text.codePointAt(0)))
                + text.toLowerCase(Locale.ROOT)
                        .substring(first.toLowerCase(Locale.ROOT).length());
    }

    private static boolean isDigit(int point) {
        int type = Character.getType(point);
        if (type == Character.OTHER_NUMBER || type == Character.LETTER_NUMBER) {
            throw TemplateError.unsupported("asking whether '" + Character.toString(point) + "' is a digit");
        }
        return Character.isDigit(point);
    }

    private static boolean anyOf(Object choices, Predicate<String> test) {
        List<?> items = choices instanceof Tuple ? Values.list(choices) : List.of(choices);
        return items.stream().map(Values::string).anyMatch(test);
    }

    private static boolean all(String text, IntPredicate test) {
        return !text.isEmpty() && text.codePoints().allMatch(test);
    }

    private static boolean onlyCase(String text, IntPredicate wanted, IntPredicate other) {
        return text.codePoints().anyMatch(wanted) && text.codePoints().noneMatch(other.or(Character::isTitleCase));
    }
}

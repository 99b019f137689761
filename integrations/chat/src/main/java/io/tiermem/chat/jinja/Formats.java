package io.tiermem.chat.jinja;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.LocalDateTime;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The common parts of Python's {@code %}, {@code str.format} and {@code strftime}. */
final class Formats {
    private static final Pattern PERCENT = Pattern.compile("(?s)%([-0]?)([1-9]\\d{0,2})?(?:\\.(\\d{1,2}))?(.?)");
    private static final Pattern BRACES = Pattern.compile("\\{\\{|}}|\\{(\\w*)}|[{}]");
    private static final Pattern DIRECTIVE = Pattern.compile("(?s)%(-?)(.?)");

    private Formats() {}

    static String percent(String format, List<?> values) {
        Iterator<?> rest = values.iterator();
        String text = fill(format, PERCENT, field -> {
            if (field.group().equals("%%")) {
                return "%";
            } else if (!rest.hasNext()) {
                throw new TemplateError("a format has more fields than values");
            }
            return pad(field, convert(field, rest.next()));
        });
        if (rest.hasNext()) {
            throw new TemplateError("a format has more values than fields");
        }
        return text;
    }

    private static String convert(MatchResult field, Object value) {
        String precision = field.group(3);
        if (field.group(4).equals("f")) {
            double real = Operators.finite(Values.number(value).doubleValue());
            int digits = precision == null ? 6 : Integer.parseInt(precision);
            return (Math.copySign(1, real) < 0 ? "-" : "")
                    + new BigDecimal(real)
                            .abs()
                            .setScale(digits, RoundingMode.HALF_EVEN)
                            .toPlainString();
        }
        return switch (precision == null ? field.group(4) : "") {
            case "s" -> Printer.text(value);
            case "r" -> Printer.repr(value);
            case "d", "i" -> Long.toString(Numbers.truncate(Values.number(value)));
            default -> throw TemplateError.unsupported("the format '" + field.group() + "'");
        };
    }

    private static String pad(MatchResult field, String text) {
        int missing =
                field.group(2) == null ? 0 : (int) Math.max(0, Long.parseLong(field.group(2)) - Values.length(text));
        if (missing == 0) {
            return text;
        } else if (field.group(1).equals("0") && "dif".contains(field.group(4))) {
            int sign = text.startsWith("-") ? 1 : 0;
            return text.substring(0, sign) + "0".repeat(missing) + text.substring(sign);
        }
        return field.group(1).equals("-") ? text + " ".repeat(missing) : " ".repeat(missing) + text;
    }

    static String braces(String format, Arguments arguments) {
        Iterator<Object> rest = arguments.positional().iterator();
        return fill(format, BRACES, field -> {
            String name = field.group(1);
            if (name == null) {
                if (field.group().length() == 1) {
                    throw TemplateError.unsupported("a field of 'format' with more than a name or a number");
                }
                return field.group().substring(1);
            } else if (name.isEmpty() && rest.hasNext()) {
                return Printer.text(rest.next());
            } else if (name.matches("\\d{1,9}")
                    && Integer.parseInt(name) < arguments.positional().size()) {
                return Printer.text(arguments.positional().get(Integer.parseInt(name)));
            }
            return Printer.text(arguments.get(name));
        });
    }

    /** Formats a time without a zone, in the C locale. */
    static String time(String format, LocalDateTime time) {
        return fill(format, DIRECTIVE, field -> {
            String text = directive(field.group(2), time);
            if (field.group(1).isEmpty()) {
                return text;
            } else if (!text.matches(" ?\\d+")) {
                throw TemplateError.unsupported("the time format '" + field.group() + "'");
            }
            return Integer.valueOf(text.strip()).toString();
        });
    }

    private static String directive(String letter, LocalDateTime time) {
        return switch (letter) {
            case "Y" -> digits(time.getYear(), 4);
            case "y" -> digits(time.getYear() % 100, 2);
            case "m" -> digits(time.getMonthValue(), 2);
            case "d" -> digits(time.getDayOfMonth(), 2);
            case "e" -> (time.getDayOfMonth() < 10 ? " " : "") + time.getDayOfMonth();
            case "j" -> digits(time.getDayOfYear(), 3);
            case "H" -> digits(time.getHour(), 2);
            case "I" -> digits((time.getHour() + 11) % 12 + 1, 2);
            case "M" -> digits(time.getMinute(), 2);
            case "S" -> digits(time.getSecond(), 2);
            case "p" -> time.getHour() < 12 ? "AM" : "PM";
            case "B" -> english(time.getMonth());
            case "b" -> english(time.getMonth()).substring(0, 3);
            case "A" -> english(time.getDayOfWeek());
            case "a" -> english(time.getDayOfWeek()).substring(0, 3);
            case "F" -> time("%Y-%m-%d", time);
            case "T", "X" -> time("%H:%M:%S", time);
            case "D", "x" -> time("%m/%d/%y", time);
            case "c" -> time("%a %b %e %T %Y", time);
            case "z", "Z" -> "";
            case "%" -> "%";
            default -> throw TemplateError.unsupported("the time format '%" + letter + "'");
        };
    }

    private static String digits(int value, int width) {
        String text = Integer.toString(value);
        return "0".repeat(Math.max(0, width - text.length())) + text;
    }

    private static String english(Enum<?> constant) {
        return constant.name().charAt(0) + constant.name().substring(1).toLowerCase(Locale.ROOT);
    }

    private static String fill(String format, Pattern fields, Function<MatchResult, String> filler) {
        var out = new Output();
        int start = 0;
        for (Matcher field = fields.matcher(format); field.find(); start = field.end()) {
            out.append(Authorship.substring(format, start, field.start()));
            out.append(filler.apply(field));
        }
        return out.append(Authorship.substring(format, start, format.length())).finish();
    }
}

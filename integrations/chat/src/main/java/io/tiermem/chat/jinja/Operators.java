package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.Markup;
import io.tiermem.chat.jinja.Values.Tuple;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Python's arithmetic, on integers of 64 bits and finite floats, and its operators for strings and lists. */
final class Operators {
    private Operators() {}

    static Object apply(Object left, String operator, Object right) {
        Budget.spend(1);
        if (operator.equals("~")) {
            return concatenate(Printer.text(left), Printer.text(right));
        } else if (Values.isNumber(left) && Values.isNumber(right)) {
            return calculate(Values.number(left), operator, Values.number(right));
        } else if (operator.equals("+")) {
            return add(left, right);
        } else if (operator.equals("*")) {
            return Values.isNumber(left) ? repeat(right, Values.integer(left)) : repeat(left, Values.integer(right));
        } else if (operator.equals("%") && left instanceof String format) {
            return Formats.percent(format, right instanceof Tuple tuple ? tuple.items() : List.of(right));
        }
        throw mismatch("apply '" + operator + "' to", left, right);
    }

    private static Object add(Object left, Object right) {
        if (left instanceof String a && right instanceof String b) {
            return concatenate(a, b);
        } else if (Values.plain(left) instanceof String && Values.plain(right) instanceof String) {
            return new Markup(concatenate(escape(left).text(), escape(right).text()));
        } else if (left instanceof List<?> a && right instanceof List<?> b) {
            return concatenate(a, b);
        } else if (left instanceof Tuple a && right instanceof Tuple b) {
            return new Tuple(concatenate(a.items(), b.items()));
        }
        throw mismatch("add", left, right);
    }

    private static String concatenate(String left, String right) {
        return new Output().append(left).append(right).finish();
    }

    private static List<Object> concatenate(List<?> left, List<?> right) {
        Budget.items((long) left.size() + right.size());
        List<Object> both = new ArrayList<>(left);
        both.addAll(right);
        return both;
    }

    private static Object repeat(Object value, long times) {
        int count = Math.clamp(times, 0, Integer.MAX_VALUE);
        if (value instanceof String text) {
            Budget.characters((long) count * text.length());
            return Authorship.derived(text, text.repeat(count));
        } else if (value instanceof List<?> list) {
            Budget.items((long) count * Math.max(1, list.size()));
            return Collections.nCopies(count, list).stream()
                    .flatMap(List::stream)
                    .toList();
        }
        throw mismatch("multiply", value, times);
    }

    static Markup escape(Object value) {
        if (value instanceof Markup markup) {
            return markup;
        }
        String source = Printer.text(value);
        String text = source.replace("&", "&amp;")
                .replace("<", "&lt;")
                .replace(">", "&gt;")
                .replace("'", "&#39;")
                .replace("\"", "&#34;");
        Budget.characters(text.length());
        return new Markup(text.equals(source) ? source : text);
    }

    private static Object calculate(Number left, String operator, Number right) {
        if (right.doubleValue() == 0 && (operator.startsWith("/") || operator.equals("%"))) {
            throw new TemplateError("division by zero");
        }
        if (left instanceof Long a
                && right instanceof Long b
                && !operator.equals("/")
                && (b >= 0 || !operator.equals("**"))) {
            try {
                return integers(a, operator, b);
            } catch (ArithmeticException e) {
                throw overflow();
            }
        }
        return finite(floats(left.doubleValue(), operator, right.doubleValue()));
    }

    private static long integers(long a, String operator, long b) {
        return switch (operator) {
            case "+" -> Math.addExact(a, b);
            case "-" -> Math.subtractExact(a, b);
            case "*" -> Math.multiplyExact(a, b);
            case "//" -> Math.floorDivExact(a, b);
            case "%" -> Math.floorMod(a, b);
            default -> Math.powExact(a, Math.toIntExact(b));
        };
    }

    private static double floats(double a, String operator, double b) {
        return switch (operator) {
            case "+" -> a + b;
            case "-" -> a - b;
            case "*" -> a * b;
            case "/" -> a / b;
            case "//" -> Math.copySign(Math.rint((a - floats(a, "%", b)) / b), a / b);
            case "%" -> a % b == 0 ? Math.copySign(0, b) : (a % b < 0) == (b < 0) ? a % b : a % b + b;
            default -> Math.pow(a, b);
        };
    }

    static double finite(double value) {
        if (!Double.isFinite(value)) {
            throw TemplateError.unsupported("a number that is not finite");
        }
        return value;
    }

    static TemplateError overflow() {
        return TemplateError.unsupported("an integer of more than 64 bits");
    }

    static TemplateError mismatch(String verb, Object left, Object right) {
        return (left instanceof Undefined ? left : right) instanceof Undefined undefined
                ? undefined.error()
                : new TemplateError("cannot " + verb + " " + Values.describe(left) + " and " + Values.describe(right));
    }
}

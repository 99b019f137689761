package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.Markup;
import io.tiermem.chat.jinja.Values.None;
import io.tiermem.chat.jinja.Values.Tuple;
import java.math.BigDecimal;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Python's {@code str} and {@code repr}. */
final class Printer {
    private Printer() {}

    static String text(Object value) {
        return switch (value) {
            case String text -> text;
            case Markup markup -> markup.text();
            case Undefined _ -> "";
            case Long number -> Authorship.own(number.toString());
            default -> repr(value);
        };
    }

    static String repr(Object value) {
        return switch (value) {
            case String text -> quote(text);
            case Boolean flag -> flag ? "True" : "False";
            case Long number -> number.toString();
            case Double real -> real(real);
            case None _ -> "None";
            case Undefined _ -> "Undefined";
            case List<?> list -> "[" + Strings.join(list, ", ", Printer::repr) + "]";
            case Tuple(List<?> items) ->
                "(" + Strings.join(items, ", ", Printer::repr) + (items.size() == 1 ? ",)" : ")");
            case Map<?, ?> _ ->
                "{" + Strings.join(Values.pairs(value), ", ", pair -> Strings.join(pair.items(), ": ", Printer::repr))
                        + "}";
            default -> throw TemplateError.unsupported("printing " + Values.describe(value));
        };
    }

    private static String real(double value) {
        if (Operators.finite(value) == 0) {
            return Double.toString(value);
        }
        BigDecimal decimal = BigDecimal.valueOf(value).stripTrailingZeros();
        int exponent = decimal.precision() - decimal.scale() - 1;
        if (exponent >= -4 && exponent < 16) {
            return decimal.toPlainString() + (decimal.scale() > 0 ? "" : ".0");
        }
        return decimal.scaleByPowerOfTen(-exponent).toPlainString() + String.format(Locale.ROOT, "e%+03d", exponent);
    }

    private static String quote(String text) {
        char quote = text.contains("'") && !text.contains("\"") ? '"' : '\'';
        var out = new StringBuilder().append(quote);
        text.codePoints().forEach(point -> Budget.append(out, point == quote ? "\\" + quote : escape(point)));
        return out.append(quote).toString();
    }

    private static String escape(int point) {
        int simple = "\\\n\r\t".indexOf(point);
        if (simple >= 0) {
            return "\\" + "\\nrt".charAt(simple);
        }
        boolean printable = switch (Character.getType(point)) {
            case Character.CONTROL,
                    Character.FORMAT,
                    Character.SURROGATE,
                    Character.PRIVATE_USE,
                    Character.UNASSIGNED -> false;
            default -> point == ' ' || !Character.isSpaceChar(point);
        };
        if (printable) {
            return Character.toString(point);
        }
        String digits = HexFormat.of().toHexDigits(point);
        return point < 0x100
                ? "\\x" + digits.substring(6)
                : point < 0x10000 ? "\\u" + digits.substring(4) : "\\U" + digits;
    }
}

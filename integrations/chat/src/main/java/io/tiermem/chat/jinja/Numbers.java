package io.tiermem.chat.jinja;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The filters that give numbers. */
final class Numbers {
    private static final Pattern DECIMAL = Pattern.compile("[-+]?(?:\\d++\\.?\\d*+|\\.\\d++)(?:[eE][-+]?\\d++)?");

    /** Python also reads underscores, other scripts' digits and these words. */
    private static final Pattern EXOTIC =
            Pattern.compile("(?i)[-+]?(?:inf|infinity|nan|[\\p{Nd}.][-+\\p{Nd}_.e]*\\p{Nd})");

    private Numbers() {}

    static Object toInteger(Object value, Object fallback) {
        Number number = parse(value);
        return number == null ? fallback : (Object) truncate(number);
    }

    static Object toFloat(Object value, Object fallback) {
        Number number = parse(value);
        return number == null ? fallback : (Object) number.doubleValue();
    }

    static long truncate(Number number) {
        if (number instanceof Double real && !(Math.abs(real) < 0x1p63)) {
            throw Operators.overflow();
        }
        return number.longValue();
    }

    static Object abs(Number number) {
        if (number instanceof Double real) {
            return Math.abs(real);
        }
        return Operators.apply(number, "*", number.longValue() < 0 ? -1L : 1L);
    }

    static Object round(Number number, long digits) {
        if (digits < 0 || digits > 100) {
            throw TemplateError.unsupported("rounding to " + digits + " digits");
        }
        if (number instanceof Double real) {
            BigDecimal rounded = new BigDecimal(Operators.finite(real)).setScale((int) digits, RoundingMode.HALF_EVEN);
            return Math.copySign(rounded.doubleValue(), real);
        }
        return number;
    }

    private static @Nullable Number parse(Object value) {
        if (Values.isNumber(value) || value instanceof Undefined) {
            return Values.number(value);
        }
        if (!(Values.plain(value) instanceof String text)) {
            return null;
        }
        Budget.characters(text.length());
        String digits = Strings.strip(text, Strings::isSpace, true, true);
        if (DECIMAL.matcher(digits).matches()) {
            try {
                return Long.valueOf(digits);
            } catch (NumberFormatException e) {
                return Double.valueOf(digits);
            }
        }
        if (EXOTIC.matcher(digits).matches() && !digits.matches("[-+\\d.eE]*")) {
            throw TemplateError.unsupported("reading '" + digits + "' as a number");
        }
        return null;
    }
}

package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.Tuple;
import io.tiermem.chat.jinja.Values.View;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Python's equality, order and membership. */
final class Comparisons {
    private Comparisons() {}

    static boolean holds(Object left, String operator, Object right) {
        return switch (operator) {
            case "==" -> equal(left, right);
            case "!=" -> !equal(left, right);
            case "<" -> order(left, right) < 0;
            case "<=" -> order(left, right) <= 0;
            case ">" -> order(left, right) > 0;
            case ">=" -> order(left, right) >= 0;
            case "in" -> contains(right, left);
            case "not in" -> !contains(right, left);
            default -> throw new IllegalArgumentException(operator);
        };
    }

    static boolean equal(Object left, Object right) {
        Budget.spend(1);
        return switch (Values.plain(left)) {
            case String text -> {
                if (!(Values.plain(right) instanceof String other) || other.length() != text.length()) {
                    yield false;
                }
                Budget.characters(text.length());
                yield text.equals(other);
            }
            case Number _, Boolean _ -> Values.isNumber(right) && order(left, right) == 0;
            case Undefined _ -> right instanceof Undefined;
            case List<?> list ->
                right instanceof List<?> other && list.size() == other.size() && mismatch(list, other) == list.size();
            case Tuple tuple -> right instanceof Tuple other && equal(tuple.items(), other.items());
            case Map<?, ?> dict -> right instanceof Map<?, ?> other && equalDicts(dict, other);
            case View _ when right instanceof View -> throw TemplateError.unsupported("comparing ranges or views");
            default -> left.equals(right);
        };
    }

    private static boolean equalDicts(Map<?, ?> left, Map<?, ?> right) {
        return left.size() == right.size()
                && left.entrySet().stream().allMatch(entry -> {
                    Object other = right.get(Members.key(right, entry.getKey()));
                    return other != null && equal(entry.getValue(), other);
                });
    }

    static int order(Object left, Object right) {
        Budget.spend(1);
        if (left instanceof Long a && right instanceof Long b) {
            return Long.compare(a, b);
        } else if (Values.isNumber(left) && Values.isNumber(right)) {
            return exact(left).compareTo(exact(right));
        } else if (Values.plain(left) instanceof String a && Values.plain(right) instanceof String b) {
            Budget.characters(Math.max(a.length(), b.length()));
            return Arrays.compare(a.codePoints().toArray(), b.codePoints().toArray());
        } else if (left instanceof Tuple a && right instanceof Tuple b) {
            return order(a.items(), b.items());
        } else if (left instanceof List<?> a && right instanceof List<?> b) {
            int at = mismatch(a, b);
            return at < Math.min(a.size(), b.size())
                    ? order(a.get(at), b.get(at))
                    : Integer.compare(a.size(), b.size());
        }
        throw Operators.mismatch("compare", left, right);
    }

    private static BigDecimal exact(Object value) {
        return value instanceof Double real
                ? new BigDecimal(Operators.finite(real))
                : new BigDecimal(Values.integer(value));
    }

    private static int mismatch(List<?> left, List<?> right) {
        int at = 0;
        while (at < Math.min(left.size(), right.size()) && equal(left.get(at), right.get(at))) {
            at++;
        }
        return at;
    }

    private static boolean contains(Object container, Object item) {
        if (Values.plain(container) instanceof String text) {
            return Strings.find(text, Values.string(item)) >= 0;
        } else if (container instanceof Map<?, ?> dict) {
            return dict.containsKey(Members.key(dict, item));
        }
        return Generator.filter(container, other -> equal(other, item)).next() != null;
    }
}

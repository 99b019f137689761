package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Values.None;
import io.tiermem.chat.jinja.Values.View;
import java.util.Map;

/** The tests that follow {@code is}. */
final class Predicates {
    private Predicates() {}

    static boolean test(String name, Object value, Arguments arguments) {
        Budget.spend(1);
        return switch (name) {
            case "eq", "equalto", "==" -> Comparisons.holds(value, "==", arguments.only(name));
            case "ne", "!=" -> Comparisons.holds(value, "!=", arguments.only(name));
            case "lt", "lessthan", "<" -> Comparisons.holds(value, "<", arguments.only(name));
            case "le", "<=" -> Comparisons.holds(value, "<=", arguments.only(name));
            case "gt", "greaterthan", ">" -> Comparisons.holds(value, ">", arguments.only(name));
            case "ge", ">=" -> Comparisons.holds(value, ">=", arguments.only(name));
            case "in" -> Comparisons.holds(value, "in", arguments.only(name));
            case "divisibleby" -> leaves(value, arguments.only(name), 0);
            case "sameas" -> same(value, arguments.only(name));
            default -> arguments.none(name, withoutArguments(name, value, arguments));
        };
    }

    private static boolean withoutArguments(String name, Object value, Arguments arguments) {
        return switch (name) {
            case "defined" -> !(value instanceof Undefined);
            case "undefined" -> value instanceof Undefined;
            case "none" -> value == None.NONE;
            case "true" -> value.equals(true);
            case "false" -> value.equals(false);
            case "boolean" -> value instanceof Boolean;
            case "integer" -> value instanceof Long;
            case "float" -> value instanceof Double;
            case "number" -> Values.isNumber(value);
            case "string" -> Values.plain(value) instanceof String;
            case "mapping" -> value instanceof Map;
            case "sequence" -> value instanceof View view ? view.isRange() : Values.hasLength(value);
            case "iterable" -> Values.hasLength(value) || value instanceof Generator || value instanceof Loop;
            case "callable" -> value instanceof Callable || value instanceof Undefined || value instanceof Loop;
            case "odd" -> leaves(value, 2L, 1);
            case "even" -> leaves(value, 2L, 0);
            case "lower", "upper" -> Values.isTrue(StringMethods.call(Printer.text(value), "is" + name, arguments));
            default -> throw TemplateError.unsupported("the test '" + name + "'");
        };
    }

    private static boolean leaves(Object value, Object divisor, long remainder) {
        return Comparisons.equal(Operators.apply(value, "%", divisor), remainder);
    }

    /** Python has one object for each of none, true and false. The identity of other equal values is an accident. */
    private static boolean same(Object left, Object right) {
        if (left instanceof Boolean || right instanceof Boolean || left == None.NONE || right == None.NONE) {
            return left.equals(right);
        }
        if (Comparisons.equal(left, right)) {
            throw TemplateError.unsupported("'sameas' on " + Values.describe(left));
        }
        return false;
    }
}

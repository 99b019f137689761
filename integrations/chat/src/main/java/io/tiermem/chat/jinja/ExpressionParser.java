package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Token.Kind;
import io.tiermem.chat.jinja.Values.None;
import io.tiermem.chat.jinja.Values.Tuple;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/** Parses expressions. The methods go from the loosest binding to the tightest, in Jinja's order and not Python's. */
final class ExpressionParser {
    private static final String[][] ARITHMETIC = {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}};

    /** The arguments of a call, before they are evaluated. A spread is a dict that follows {@code **}. */
    record Call(List<Expression> positional, Map<String, Expression> named, List<Expression> spreads) {
        Arguments evaluate(Scope scope) {
            List<Object> values = all(positional, scope);
            Map<String, Object> byName = new LinkedHashMap<>();
            named.forEach((name, value) -> byName.put(name, value.evaluate(scope)));
            for (Expression spread : spreads) {
                for (Tuple pair : Values.pairs(spread.evaluate(scope))) {
                    String name = Values.string(pair.items().getFirst());
                    if (byName.put(name, pair.items().getLast()) != null) {
                        throw new TemplateError("the argument '" + name + "' is given twice");
                    }
                }
            }
            return new Arguments(values, byName);
        }
    }

    private final Tokens tokens;
    private final Names names;

    ExpressionParser(Tokens tokens, Names names) {
        this.tokens = tokens;
        this.names = names;
    }

    /** Parses an expression, or several that make a tuple. An {@code if} is left alone unless it is allowed. */
    Expression tuple(boolean allowIf) {
        List<Expression> items = new ArrayList<>();
        do {
            Expression item = allowIf ? expression() : or();
            if (items.isEmpty() && !tokens.at(",")) {
                return item;
            }
            items.add(item);
        } while (tokens.skip(",") && !tokens.at(")", "}}", "%}"));
        return scope -> new Tuple(all(items, scope));
    }

    Expression expression() {
        return Budget.deeper(this::conditional);
    }

    private Expression conditional() {
        Expression result = or();
        while (tokens.skip("if")) {
            Expression yes = result;
            Expression test = or();
            Expression no = tokens.skip("else") ? expression() : constant(new Undefined("an 'if' has no 'else'"));
            result = scope -> (Values.isTrue(test.evaluate(scope)) ? yes : no).evaluate(scope);
        }
        return result;
    }

    private Expression or() {
        Expression result = and();
        while (tokens.skip("or")) {
            result = shortCircuit(result, true, and());
        }
        return result;
    }

    private Expression and() {
        Expression result = not();
        while (tokens.skip("and")) {
            result = shortCircuit(result, false, not());
        }
        return result;
    }

    private static Expression shortCircuit(Expression left, boolean decisive, Expression right) {
        return scope -> {
            Object value = left.evaluate(scope);
            return Values.isTrue(value) == decisive ? value : right.evaluate(scope);
        };
    }

    private Expression not() {
        if (tokens.skip("not")) {
            Expression operand = Budget.deeper(this::not);
            return scope -> !Values.isTrue(operand.evaluate(scope));
        }
        return comparison();
    }

    private Expression comparison() {
        Expression first = arithmetic(0);
        List<Map.Entry<String, Expression>> chain = new ArrayList<>();
        while (tokens.at("==", "!=", "<", "<=", ">", ">=", "in")
                || (tokens.at("not") && tokens.peek(1).is("in"))) {
            String operator = (tokens.skip("not") ? "not " : "") + tokens.next().text();
            chain.add(Map.entry(operator, arithmetic(0)));
        }
        if (chain.isEmpty()) {
            return first;
        }
        return scope -> {
            Object left = first.evaluate(scope);
            for (var link : chain) {
                Object right = link.getValue().evaluate(scope);
                if (!Comparisons.holds(left, link.getKey(), right)) {
                    return false;
                }
                left = right;
            }
            return true;
        };
    }

    private Expression arithmetic(int level) {
        if (level == ARITHMETIC.length) {
            return filtered(unary());
        }
        Expression result = arithmetic(level + 1);
        while (tokens.at(ARITHMETIC[level])) {
            Expression left = result;
            String operator = tokens.next().text();
            Expression right = arithmetic(level + 1);
            result = scope -> Operators.apply(left.evaluate(scope), operator, right.evaluate(scope));
        }
        return result;
    }

    private Expression filtered(Expression operand) {
        Expression result = operand;
        while (tokens.at("|", "is", "(")) {
            Expression input = result;
            if (tokens.skip("|")) {
                BiFunction<Object, Scope, Object> filter = filter();
                result = scope -> filter.apply(input.evaluate(scope), scope);
            } else {
                result = tokens.skip("is") ? test(input) : call(input);
            }
        }
        return result;
    }

    /** Parses a filter's name and arguments. */
    BiFunction<Object, Scope, Object> filter() {
        String name = tokens.name();
        Call call = arguments();
        return (value, scope) -> Filters.apply(name, value, call.evaluate(scope));
    }

    private Expression test(Expression input) {
        boolean negated = tokens.skip("not");
        String name = tokens.name();
        boolean bareArgument = tokens.at(Kind.SYMBOL) ? tokens.at("[", "{") : !tokens.at("else", "or", "and");
        Call call = bareArgument ? new Call(List.of(postfix(primary())), Map.of(), List.of()) : arguments();
        return scope -> Predicates.test(name, input.evaluate(scope), call.evaluate(scope)) != negated;
    }

    private Expression unary() {
        if (tokens.at("-", "+")) {
            Long sign = tokens.next().is("-") ? -1L : 1L;
            Expression operand = Budget.deeper(this::unary);
            return scope -> Operators.apply(Values.number(operand.evaluate(scope)), "*", sign);
        }
        return postfix(primary());
    }

    private Expression postfix(Expression operand) {
        Expression result = operand;
        while (tokens.at(".", "[", "(")) {
            if (tokens.skip(".")) {
                result = attribute(result);
            } else {
                result = tokens.skip("[") ? subscript(result) : call(result);
            }
        }
        return result;
    }

    private Expression attribute(Expression owner) {
        if (tokens.at(Kind.NUMBER)) {
            Object index = number(tokens.next().text());
            return scope -> Members.item(owner.evaluate(scope), index);
        }
        String name = tokens.name();
        return scope -> Members.attribute(owner.evaluate(scope), name);
    }

    private Expression subscript(Expression owner) {
        Expression none = constant(None.NONE);
        Expression start = tokens.at(":") ? none : expression();
        if (tokens.skip("]")) {
            return scope -> Members.item(owner.evaluate(scope), start.evaluate(scope));
        }
        tokens.expect(":");
        Expression stop = tokens.at(":", "]") ? none : expression();
        Expression step = tokens.skip(":") && !tokens.at("]") ? expression() : none;
        tokens.expect("]");
        return scope ->
                Slicing.slice(owner.evaluate(scope), start.evaluate(scope), stop.evaluate(scope), step.evaluate(scope));
    }

    private Expression call(Expression function) {
        Call call = arguments();
        return scope -> Values.call(function.evaluate(scope), call.evaluate(scope));
    }

    private Call arguments() {
        var call = new Call(new ArrayList<>(), new LinkedHashMap<>(), new ArrayList<>());
        if (tokens.skip("(")) {
            tokens.list(")", () -> {
                if (!call.spreads().isEmpty()) {
                    throw tokens.expected("')'");
                } else if (tokens.skip("**")) {
                    call.spreads().add(expression());
                } else if (tokens.at("*")) {
                    throw TemplateError.unsupported("spreading arguments with '*'");
                } else if (tokens.peek(1).is("=") || !call.named().isEmpty()) {
                    String name = tokens.name();
                    tokens.expect("=");
                    call.named().put(name, expression());
                } else {
                    call.positional().add(expression());
                }
            });
        }
        return call;
    }

    private Expression primary() {
        if (tokens.at(Kind.NAME)) {
            return name(tokens.name());
        } else if (tokens.at(Kind.NUMBER)) {
            return constant(number(tokens.next().text()));
        } else if (tokens.at(Kind.STRING)) {
            var text = new StringBuilder();
            while (tokens.at(Kind.STRING)) {
                text.append(tokens.next().text());
            }
            return constant(Authorship.own(text.toString()));
        } else if (tokens.skip("(")) {
            Expression inner = tokens.at(")") ? constant(new Tuple(List.of())) : tuple(true);
            tokens.expect(")");
            return inner;
        } else if (tokens.skip("[")) {
            List<Expression> items = new ArrayList<>();
            tokens.list("]", () -> items.add(expression()));
            return scope -> all(items, scope);
        } else if (tokens.skip("{")) {
            return dict();
        }
        throw tokens.expected("a value");
    }

    private Expression name(String name) {
        return switch (name) {
            case "true", "True" -> constant(true);
            case "false", "False" -> constant(false);
            case "none", "None" -> constant(None.NONE);
            default -> {
                names.read(name);
                yield scope -> scope.get(name);
            }
        };
    }

    private Expression dict() {
        List<Map.Entry<Expression, Expression>> pairs = new ArrayList<>();
        tokens.list("}", () -> {
            Expression key = expression();
            tokens.expect(":");
            pairs.add(Map.entry(key, expression()));
        });
        return scope -> {
            Budget.items(pairs.size());
            Map<Object, Object> dict = new LinkedHashMap<>();
            for (var pair : pairs) {
                dict.put(
                        Members.key(dict, pair.getKey().evaluate(scope)),
                        pair.getValue().evaluate(scope));
            }
            return dict;
        };
    }

    private static Object number(String text) {
        String digits = text.replace("_", "");
        try {
            if (digits.chars().allMatch(Character::isDigit)) {
                return Long.valueOf(digits);
            }
            return Double.valueOf(digits);
        } catch (NumberFormatException e) {
            throw Operators.overflow();
        }
    }

    private static Expression constant(Object value) {
        return _ -> value;
    }

    private static List<Object> all(List<Expression> expressions, Scope scope) {
        Budget.items(expressions.size());
        List<Object> values = new ArrayList<>();
        for (Expression expression : expressions) {
            values.add(expression.evaluate(scope));
        }
        return values;
    }
}

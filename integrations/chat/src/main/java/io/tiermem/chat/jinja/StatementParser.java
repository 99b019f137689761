package io.tiermem.chat.jinja;

import io.tiermem.chat.jinja.Statement.Flow;
import io.tiermem.chat.jinja.Token.Kind;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;

/** Parses text and tags. */
final class StatementParser {
    private static final Statement NOTHING = (_, _) -> Flow.NORMAL;

    private final Tokens tokens;
    private final Names names = new Names();
    private final ExpressionParser expressions;
    private boolean inLoop;

    private StatementParser(String source) {
        tokens = new Tokens(Lexer.split(source));
        expressions = new ExpressionParser(tokens, names);
    }

    static Statement parse(String source) {
        var parser = new StatementParser(source);
        try {
            return parser.names.scoped(List.of(), () -> parser.statements());
        } catch (TemplateError e) {
            throw e.at(parser.tokens.peek(0).line());
        }
    }

    /** Parses up to the name of one of the closing tags, or to the end if there are none. */
    private Statement statements(String... closers) {
        List<Statement> statements = new ArrayList<>();
        while (!tokens.at(Kind.END)) {
            Token start = tokens.next();
            if (start.is("{%") && tokens.at(closers)) {
                return sequence(statements);
            }
            statements.add(located(start.line(), Budget.deeper(() -> statement(start))));
        }
        if (closers.length > 0) {
            throw tokens.expected("'" + closers[0] + "'");
        }
        return sequence(statements);
    }

    private Statement statement(Token start) {
        if (start.kind() == Kind.TEXT) {
            String text = Authorship.own(start.text());
            return output(_ -> text);
        }
        Statement statement = start.is("{{") ? output(expressions.tuple(true)) : tag(tokens.name());
        tokens.expect(start.is("{{") ? "}}" : "%}");
        return statement;
    }

    private Statement tag(String name) {
        return switch (name) {
            case "if" -> names.conditional(this::branch);
            case "for" -> loop();
            case "set" -> assignment();
            case "macro" -> macro();
            case "with" -> with();
            case "filter" -> captured(filters(true), "endfilter", (_, value, out) -> out.append(Values.string(value)));
            case "generation" -> {
                Statement body = function(List.of(), "endgeneration");
                yield (scope, out) -> body.run(scope.child(), out);
            }
            case "break", "continue" -> {
                if (!inLoop) {
                    throw new TemplateError("'" + name + "' is outside a loop");
                }
                Flow flow = name.equals("break") ? Flow.BREAK : Flow.CONTINUE;
                yield (_, _) -> flow;
            }
            default ->
                throw name.startsWith("end") || name.equals("else") || name.equals("elif")
                        ? new TemplateError("the tag '" + name + "' is out of place")
                        : TemplateError.unsupported("the tag '" + name + "'");
        };
    }

    private Statement branch() {
        int line = tokens.peek(0).line();
        Expression test = expressions.tuple(false);
        Statement yes = body("endif", "elif", "else");
        Statement no = switch (tokens.name()) {
            case "elif" -> branch();
            case "else" -> closedBody("endif");
            default -> NOTHING;
        };
        return located(line, (scope, out) -> (Values.isTrue(test.evaluate(scope)) ? yes : no).run(scope, out));
    }

    private Statement loop() {
        Target target = Target.parse(tokens, names);
        tokens.expect("in");
        Expression items = expressions.tuple(false);
        Expression test = tokens.skip("if") ? names.apart(expressions::expression) : _ -> true;
        if (tokens.at("recursive")) {
            throw TemplateError.unsupported("a recursive loop");
        }
        boolean outer = inLoop;
        inLoop = true;
        Statement body = names.scoped(target.names(), () -> body("endfor", "else"));
        inLoop = outer;
        Statement otherwise =
                tokens.name().equals("else") ? names.scoped(List.of(), () -> closedBody("endfor")) : NOTHING;
        return new ForStatement(target, items, test, body, otherwise);
    }

    private Statement assignment() {
        Target target = Target.parse(tokens, names);
        Statement statement;
        if (tokens.skip("=")) {
            Expression value = expressions.tuple(true);
            statement = (scope, _) -> {
                target.assign(scope, value.evaluate(scope));
                return Flow.NORMAL;
            };
        } else {
            statement = captured(filters(false), "endset", (scope, value, _) -> target.assign(scope, value));
        }
        target.names().forEach(names::write);
        return statement;
    }

    private Statement macro() {
        String name = tokens.name();
        names.write(name);
        Map<String, Expression> parameters = new LinkedHashMap<>();
        tokens.expect("(");
        tokens.list(")", () -> {
            String parameter = tokens.name();
            parameters.put(
                    parameter,
                    tokens.skip("=") ? names.apart(expressions::expression) : _ -> Undefined.named(parameter));
        });
        Statement body = function(List.copyOf(parameters.keySet()), "endmacro");
        return (scope, _) -> {
            scope.set(name, new Macro(name, parameters, body, scope));
            return Flow.NORMAL;
        };
    }

    private Statement with() {
        Map<String, Expression> values = new LinkedHashMap<>();
        while (!tokens.at("%}") && (values.isEmpty() || tokens.skip(","))) {
            String name = tokens.name();
            tokens.expect("=");
            values.put(name, expressions.expression());
        }
        Statement body = names.scoped(List.copyOf(values.keySet()), () -> closedBody("endwith"));
        return (scope, out) -> {
            Scope inner = scope.child();
            values.forEach((name, value) -> inner.set(name, value.evaluate(scope)));
            return body.run(inner, out);
        };
    }

    private List<BiFunction<Object, Scope, Object>> filters(boolean startsWithOne) {
        List<BiFunction<Object, Scope, Object>> filters = new ArrayList<>();
        while ((startsWithOne && filters.isEmpty()) || tokens.skip("|")) {
            filters.add(expressions.filter());
        }
        return filters;
    }

    private interface Sink {
        void accept(Scope scope, Object value, Output out);
    }

    /** Parses a body whose text goes through filters and then to a sink. */
    private Statement captured(List<BiFunction<Object, Scope, Object>> filters, String closer, Sink sink) {
        Statement body = names.scoped(List.of(), () -> closedBody(closer));
        return (scope, out) -> {
            var text = new Output();
            Scope inner = scope.child();
            Flow flow = body.run(inner, text);
            if (flow == Flow.NORMAL) {
                Object value = text.finish();
                for (var filter : filters) {
                    value = filter.apply(value, inner);
                }
                sink.accept(scope, value, out);
            }
            return flow;
        };
    }

    /** Parses a body that Jinja makes a function of, so that it cannot break out of a loop around it. */
    private Statement function(List<String> parameters, String closer) {
        boolean outer = inLoop;
        inLoop = false;
        Statement body = names.scoped(parameters, () -> closedBody(closer));
        inLoop = outer;
        return body;
    }

    private Statement closedBody(String closer) {
        Statement body = body(closer);
        tokens.expect(closer);
        return body;
    }

    private Statement body(String... closers) {
        tokens.skip(":");
        tokens.expect("%}");
        return statements(closers);
    }

    private static Statement output(Expression value) {
        return (scope, out) -> {
            out.append(Printer.text(value.evaluate(scope)));
            return Flow.NORMAL;
        };
    }

    private static Statement sequence(List<Statement> statements) {
        return (scope, out) -> {
            for (Statement statement : statements) {
                Flow flow = statement.run(scope, out);
                if (flow != Flow.NORMAL) {
                    return flow;
                }
            }
            return Flow.NORMAL;
        };
    }

    private static Statement located(int line, Statement statement) {
        return (scope, out) -> {
            try {
                Budget.spend(1);
                return statement.run(scope, out);
            } catch (TemplateError e) {
                throw e.at(line);
            }
        };
    }
}

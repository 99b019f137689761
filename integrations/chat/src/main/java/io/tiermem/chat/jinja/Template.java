package io.tiermem.chat.jinja;

import java.time.LocalDateTime;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Renders Jinja as Python's jinja2 does in transformers: sandboxed, with {@code trim_blocks}, {@code lstrip_blocks} and
 * loop controls. Whatever is not done as Python does it is refused, and never approximated.
 *
 * <p>The parsers turn the source into closures, which run on the values that {@link Values} describes.
 */
public final class Template {
    /** The value of a variable that the template must find undefined. */
    public static final Object UNDEFINED = new Undefined("a variable is undefined");

    private Template() {}

    /**
     * Returns the text that a template gives.
     *
     * @param variables strings, numbers, booleans, nulls, and lists and maps of those
     * @param now the time that {@code strftime_now} prints
     * @throws TemplateError if the template is malformed, fails, passes a limit or uses what is not supported
     */
    public static String render(String source, Map<String, ? extends @Nullable Object> variables, LocalDateTime now) {
        try {
            return Budget.within(() -> {
                Scope scope = Globals.scope(now);
                variables.forEach((name, value) -> {
                    if (!UNDEFINED.equals(value)) {
                        scope.set(name, Values.of(value));
                    }
                });
                var out = new StringBuilder();
                StatementParser.parse(source).run(scope.child(), out);
                return out.toString();
            });
        } catch (StackOverflowError e) {
            // Calls and brackets have their own limits. This is for a list or a chain that is thousands deep.
            throw new TemplateError("a value or an expression is nested too deeply");
        }
    }
}

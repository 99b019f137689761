package io.tiermem.chat.jinja;

import java.time.LocalDateTime;
import java.util.BitSet;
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

    /** A string among the variables that a user typed. Any other counts as the template's own. */
    public record Typed(String text) {}

    /** A template's text, and the places of the characters that are its own. */
    public record Rendered(String text, BitSet own) {}

    private Template() {}

    /**
     * Returns the text that a template gives.
     *
     * @param variables strings, numbers, booleans, nulls, and lists and maps of those
     * @param now the time that {@code strftime_now} prints
     * @throws TemplateError if the template is malformed, fails, passes a limit or uses what is not supported
     */
    public static Rendered render(String source, Map<String, ? extends @Nullable Object> variables, LocalDateTime now) {
        try {
            return Budget.within(() -> Authorship.within(() -> run(source, variables, now)));
        } catch (StackOverflowError e) {
            // Calls and brackets have their own limits. This is for a list or a chain that is thousands deep.
            throw new TemplateError("a value or an expression is nested too deeply");
        }
    }

    private static Rendered run(String source, Map<String, ? extends @Nullable Object> variables, LocalDateTime now) {
        Scope scope = Globals.scope(now);
        variables.forEach((name, value) -> {
            if (!UNDEFINED.equals(value)) {
                scope.set(name, Values.of(value));
            }
        });
        var out = new Output();
        StatementParser.parse(source).run(scope.child(), out);
        String text = out.finish();
        return new Rendered(text, Authorship.of(text));
    }
}

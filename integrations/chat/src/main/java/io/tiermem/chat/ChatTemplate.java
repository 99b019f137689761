package io.tiermem.chat;

import io.tiermem.api.TierMemException;
import io.tiermem.chat.jinja.Template;
import io.tiermem.chat.jinja.TemplateError;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A model's Jinja chat template, which renders as in transformers or not at all. A broken one fails only when it is
 * rendered, so that its model still loads. Any number of threads may share one.
 *
 * @param origin names the file in errors
 * @param source the template
 * @param beginToken the text of {@code bos_token}; if it is empty, that variable is undefined
 * @param endToken the text of {@code eos_token}, likewise
 */
public record ChatTemplate(String origin, String source, String beginToken, String endToken) {
    /** The value that takes a variable away, so that the template finds it undefined. Null is Python's None. */
    public static final Object UNDEFINED = Template.UNDEFINED;

    /** Templates build control tokens from these, as in {@code '<|' + role + '|>'}. Any other role is a user's text. */
    private static final Set<String> ROLES =
            Set.of("system", "developer", "user", "assistant", "model", "tool", "function", "ipython", "observation");

    private static final int MAX_SOURCE = 1 << 20;
    private static final int MAX_CAUSE = 500;

    /**
     * Returns a conversation, up to where the answer starts.
     *
     * @throws TierMemException if the template fails, or refuses the conversation
     */
    public Prompt render(List<Map<String, String>> messages) {
        return render(messages, Map.of());
    }

    /**
     * Renders with more variables. They may also replace those that transformers sets: {@code messages},
     * {@code bos_token}, {@code eos_token}, {@code add_generation_prompt}, which is true, and {@code tools} and
     * {@code documents}, which are none.
     *
     * @param variables each is {@link #UNDEFINED}, null, a String, Boolean, Integer, Long or Double, or a List or Map
     * @throws TierMemException if the template fails, or refuses the conversation
     */
    public Prompt render(List<Map<String, String>> messages, Map<String, ? extends @Nullable Object> variables) {
        if (source.length() > MAX_SOURCE) {
            throw failure("is past the limit of " + MAX_SOURCE + " characters; download it again", null);
        }
        // A name such as "llama3" is valid Jinja too, and would become the whole prompt.
        if (!source.contains("{{") && !source.contains("{%")) {
            throw failure(
                    "is plain text that would leave out the messages; put the model's Jinja template there", null);
        }
        Map<String, @Nullable Object> all = new HashMap<>();
        all.put("messages", messages.stream().map(ChatTemplate::asTyped).toList());
        all.put("bos_token", beginToken.isEmpty() ? UNDEFINED : beginToken);
        all.put("eos_token", endToken.isEmpty() ? UNDEFINED : endToken);
        all.put("add_generation_prompt", true);
        all.put("tools", null);
        all.put("documents", null);
        all.putAll(variables);
        try {
            Template.Rendered rendered = Template.render(source, all, LocalDateTime.now(ZoneId.systemDefault()));
            return new Prompt(rendered.text(), rendered.own());
        } catch (TemplateError e) {
            throw failure(explain(e), e);
        }
    }

    private static Map<Object, Object> asTyped(Map<String, String> message) {
        Map<Object, Object> typed = new LinkedHashMap<>();
        inUsualOrder(message).forEach((key, value) -> {
            boolean plain = value == null || (key.equals("role") && ROLES.contains(value));
            typed.put(new Template.Typed(key), plain ? value : new Template.Typed(value));
        });
        return typed;
    }

    /** A template may print a whole message, and the order of {@code Map.of} changes from run to run. */
    private static Map<String, String> inUsualOrder(Map<String, String> message) {
        Map<String, String> ordered = new LinkedHashMap<>();
        for (String key : List.of("role", "content")) {
            String value = message.get(key);
            if (value != null) {
                ordered.put(key, value);
            }
        }
        ordered.putAll(message);
        return ordered;
    }

    private static String explain(TemplateError error) {
        String cause = String.valueOf(error.getMessage());
        if (cause.length() > MAX_CAUSE) {
            cause = cause.substring(0, MAX_CAUSE) + "...";
        }
        String detail = (error.line() > 0 ? " at line " + error.line() : "") + " (" + cause + "); ";
        return error.raised()
                ? "refuses the conversation" + detail + "change the messages to suit it"
                : "fails" + detail + "correct it, or format the prompt yourself";
    }

    private TierMemException failure(String problem, @Nullable Throwable cause) {
        String message = "the chat template in " + origin + " " + problem;
        return new TierMemException(
                TierMemException.Reason.BAD_INPUT, message.replaceAll("[\\s\\v\\p{Cc}]+", " "), cause);
    }
}

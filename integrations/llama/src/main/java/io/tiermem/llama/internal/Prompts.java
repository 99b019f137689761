package io.tiermem.llama.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.chat.ChatTemplate;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Turns conversations into tokens with the file's own chat template, as {@code llama-server} does. */
final class Prompts {
    /** Some files only name this template. */
    private static final String CHATML = "{% for message in messages %}<|im_start|>{{ message.role }}\n"
            + "{{ message.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant{{ '\\n' }}";

    private final Path file;
    private final String source;
    private final Vocabulary vocabulary;

    /** The template's source is empty if the file has none. */
    Prompts(Path file, String source, Vocabulary vocabulary) {
        this.file = file;
        this.source = source;
        this.vocabulary = vocabulary;
    }

    int[] encode(String prompt) {
        return source.isBlank()
                ? vocabulary.tokenize(prompt)
                : encode(List.of(Map.of("role", "user", "content", prompt)));
    }

    int[] encode(List<Map<String, String>> messages) {
        String text = template().render(messages, variables());
        // The tokenizer adds these itself, and a model must not get them twice.
        if (vocabulary.addsBegin() && text.startsWith(vocabulary.beginText())) {
            text = text.substring(vocabulary.beginText().length());
        }
        if (vocabulary.addsEnd() && text.endsWith(vocabulary.endText())) {
            text = text.substring(0, text.length() - vocabulary.endText().length());
        }
        return vocabulary.tokenize(text);
    }

    /** Returns what the server gives a template besides the messages, on its default settings. */
    private static Map<String, Object> variables() {
        var today = LocalDate.now(ZoneId.systemDefault());
        return Map.of(
                "tools", ChatTemplate.UNDEFINED,
                "documents", ChatTemplate.UNDEFINED,
                "enable_thinking", true,
                "preserve_reasoning", true,
                "preserve_thinking", true,
                "clear_thinking", false,
                "truncate_history_thinking", false,
                "drop_thinking", false,
                "date_string", today.format(DateTimeFormatter.ofPattern("dd MMM yyyy", Locale.US)),
                "datetime", today.format(DateTimeFormatter.ofPattern("MMM dd yyyy", Locale.US)));
    }

    private ChatTemplate template() {
        if (source.isBlank()) {
            throw new TierMemException(
                    Reason.BAD_INPUT, file + " has no chat template; give it plain text, or use an instruct model");
        }
        return new ChatTemplate(
                file.toString(),
                source.strip().equals("chatml") ? CHATML : source,
                vocabulary.beginText(),
                vocabulary.endText());
    }
}

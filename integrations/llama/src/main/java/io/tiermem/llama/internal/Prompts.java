package io.tiermem.llama.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.chat.ChatTemplate;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Turns conversations into tokens with the file's own chat template, as {@code llama-server} does. */
final class Prompts {
    private final Path file;
    private final String source;
    private final Vocabulary vocabulary;
    private @Nullable ChatTemplate template;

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
        String text = template().render(messages);
        // The tokenizer adds these itself, and a model must not get them twice.
        if (vocabulary.addsBegin() && text.startsWith(vocabulary.beginText())) {
            text = text.substring(vocabulary.beginText().length());
        }
        if (vocabulary.addsEnd() && text.endsWith(vocabulary.endText())) {
            text = text.substring(0, text.length() - vocabulary.endText().length());
        }
        return vocabulary.tokenize(text);
    }

    private synchronized ChatTemplate template() {
        if (source.isBlank()) {
            throw new TierMemException(
                    Reason.BAD_INPUT, file + " has no chat template; give it plain text, or use an instruct model");
        } else if (template == null) {
            template = new ChatTemplate(file.toString(), source, vocabulary.beginText(), vocabulary.endText());
        }
        return template;
    }
}

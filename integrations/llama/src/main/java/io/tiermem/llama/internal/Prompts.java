package io.tiermem.llama.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.chat.ChatTemplate;
import io.tiermem.chat.ControlTokens;
import io.tiermem.chat.Prompt;
import io.tiermem.chat.TextStream;
import io.tiermem.inference.internal.Tokenizer;
import java.nio.file.Path;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Turns conversations into tokens with the file's own chat template, as {@code llama-server} does, except that a user's
 * text stays text. It calls into the model, which must be open.
 */
final class Prompts implements Tokenizer {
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
        return source.isBlank() ? encodeText(prompt) : encode(List.of(Map.of("role", "user", "content", prompt)));
    }

    int[] encode(List<Map<String, String>> messages) {
        return encodeChat(messages);
    }

    @Override
    public int[] encodeChat(List<Map<String, String>> messages) {
        Prompt prompt = template().render(messages, variables());
        // The tokenizer adds these itself, and a model must not get them twice.
        if (vocabulary.addsBegin()) {
            prompt = prompt.withoutPrefix(vocabulary.beginText());
        }
        if (vocabulary.addsEnd()) {
            prompt = prompt.withoutSuffix(vocabulary.endText());
        }
        return tokenize(prompt);
    }

    @Override
    public int[] encodeText(String text) {
        return tokenize(Prompt.typed(text));
    }

    private int[] tokenize(Prompt prompt) {
        List<ControlTokens.Part> parts = vocabulary.controls().split(prompt);
        if (parts.stream().noneMatch(ControlTokens.Part::literal)) {
            return vocabulary.tokenize(prompt.text());
        }
        // The empty text has just the tokens that the model puts around any.
        int[] around = vocabulary.tokenize("");
        int before = Math.min(around.length, vocabulary.addsBegin() ? 1 : 0);
        IntStream.Builder tokens = IntStream.builder();
        Arrays.stream(around, 0, before).forEach(tokens);
        parts.forEach(part -> IntStream.of(vocabulary.tokenize(part)).forEach(tokens));
        Arrays.stream(around, before, around.length).forEach(tokens);
        return tokens.build().toArray();
    }

    @Override
    public TextStream textStream() {
        return new TextStream(token -> vocabulary.bytes(token, false), false);
    }

    @Override
    public boolean endsAnswer(int token) {
        return vocabulary.endsAnswer(token);
    }

    @Override
    public int size() {
        return vocabulary.size();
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

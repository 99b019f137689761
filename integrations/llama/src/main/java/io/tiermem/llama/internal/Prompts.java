package io.tiermem.llama.internal;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.chat.ChatTemplate;
import io.tiermem.chat.ControlTokens;
import io.tiermem.chat.Prompt;
import io.tiermem.chat.TextStream;
import io.tiermem.inference.internal.Tokenizer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * Turns conversations into tokens with the file's own chat template, which gets the variables that transformers gives
 * it. A user's text stays text. It calls into the model, which must be open.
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
        Prompt prompt = template().render(messages, vocabulary.namedTokens());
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

package io.tiermem.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.server.http.Refusal;
import io.tiermem.server.openai.Messages;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads the opening that an operator declares public: a system prompt as plain text, or messages in JSON. */
public final class SystemPrompt {
    /** Plain text may start with a bracket too, as in "[Rules]". */
    private static final Pattern JSON = Pattern.compile("\\s*(\\[\\s*)?\\{\\s*\"");

    private SystemPrompt() {}

    /**
     * Returns the forms in which clients may send it. For plain text those are the text without the blanks and carriage
     * returns that editors leave at the ends of lines, and the text as it is.
     *
     * @param name the file's name
     * @throws TierMemException if it is empty, or is JSON but not messages
     */
    public static List<List<Map<String, String>>> parse(String name, String text) {
        if (text.isBlank()) {
            throw new TierMemException(Reason.BAD_INPUT, name + " is empty; write the system prompt in it");
        } else if (name.matches("(?i).*\\.json") || JSON.matcher(text).lookingAt()) {
            try {
                return List.of(Messages.parse(text.getBytes(UTF_8)));
            } catch (Refusal e) {
                throw new TierMemException(Reason.BAD_INPUT, name + " is no list of messages. " + e.getMessage(), e);
            }
        }
        String clean = text.lines().map(String::stripTrailing).collect(Collectors.joining("\n"));
        return Stream.of(clean.strip(), text)
                .distinct()
                .map(content -> List.of(Map.of("role", "system", "content", content)))
                .toList();
    }
}

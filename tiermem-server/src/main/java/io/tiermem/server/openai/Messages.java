package io.tiermem.server.openai;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.server.http.Refusal;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads OpenAI's messages into the roles and texts that chat templates take. */
public final class Messages {
    private Messages() {}

    /** Reads a list of messages, one message, or a whole request that has them. */
    public static List<Map<String, String>> parse(byte[] text) {
        JsonNode json = Body.parseAny(text);
        return json.has("role") ? List.of(message(json)) : of(json.isObject() ? json.path("messages") : json);
    }

    static List<Map<String, String>> of(JsonNode messages) {
        if (!messages.isArray() || messages.isEmpty()) {
            throw Body.invalid("messages", "a list of at least one message");
        }
        return messages.valueStream().map(Messages::message).toList();
    }

    private static Map<String, String> message(JsonNode message) {
        String role = message.path("role").asText();
        if (!role.matches("system|developer|user|assistant")) {
            throw refusal("A message's 'role' must be system, developer, user or assistant");
        } else if (!Stream.of("tool_calls", "function_call", "audio")
                .map(message::path)
                .allMatch(Unsupported::isOff)) {
            throw refusal("Tool calls and audio are not supported; send messages of text alone");
        }
        return Map.of("role", role.equals("developer") ? "system" : role, "content", content(message, role));
    }

    private static String content(JsonNode message, String role) {
        JsonNode content = message.path("content");
        if (role.equals("assistant") && !message.hasNonNull("content")) {
            return "";
        }
        return content.isArray()
                ? content.valueStream().map(part -> text(part.path("text"))).collect(Collectors.joining("\n"))
                : text(content);
    }

    private static String text(JsonNode node) {
        if (!node.isTextual()) {
            throw refusal("A message's 'content' must be text, or a list of text parts;"
                    + " images, audio and files are not supported");
        }
        return node.asText();
    }

    private static Refusal refusal(String message) {
        return Refusal.ofParameter("messages", "invalid_value", message);
    }
}

package io.tiermem.langchain4j;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.Content;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.TextContent;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ResponseFormatType;
import dev.langchain4j.model.chat.request.ToolChoice;
import io.tiermem.inference.Request;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Turns LangChain4j's requests into tiermem's. */
final class Requests {
    private Requests() {}

    static Request of(ChatRequest chat) {
        ChatRequestParameters parameters = chat.parameters();
        if (!parameters.toolSpecifications().isEmpty() || parameters.toolChoice() == ToolChoice.REQUIRED) {
            throw unsupported("tools");
        } else if (parameters.responseFormat() != null
                && parameters.responseFormat().type() != ResponseFormatType.TEXT) {
            throw unsupported("a JSON response format");
        }
        Request request =
                Request.chat(chat.messages().stream().map(Requests::message).toList());
        request = with(request, parameters.maxOutputTokens(), Request::withMaxTokens);
        request = with(request, parameters.stopSequences(), Request::withStop);
        request = with(request, parameters.temperature(), Request::withTemperature);
        request = with(request, parameters.topK(), Request::withTopK);
        request = with(request, parameters.topP(), Request::withTopP);
        request = with(request, parameters.frequencyPenalty(), Request::withFrequencyPenalty);
        return with(request, parameters.presencePenalty(), Request::withPresencePenalty);
    }

    private static <T> Request with(Request request, @Nullable T value, BiFunction<Request, T, Request> setter) {
        return value == null ? request : setter.apply(request, value);
    }

    private static Map<String, String> message(ChatMessage message) {
        return switch (message) {
            case SystemMessage system -> message("system", system.text());
            case UserMessage user ->
                message("user", user.contents().stream().map(Requests::text).collect(Collectors.joining("\n")));
            case AiMessage ai when ai.hasToolExecutionRequests() -> throw unsupported("tools");
            case AiMessage ai -> message("assistant", Objects.requireNonNullElse(ai.text(), ""));
            default -> throw unsupported("a message of type " + message.type());
        };
    }

    private static Map<String, String> message(String role, String content) {
        return Map.of("role", role, "content", content);
    }

    private static String text(Content content) {
        if (content instanceof TextContent text) {
            return text.text();
        }
        throw unsupported("content of type " + content.type());
    }

    private static UnsupportedFeatureException unsupported(String feature) {
        return new UnsupportedFeatureException("tiermem does not support " + feature + "; send and ask for plain text");
    }
}

package io.tiermem.server.openai;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tiermem.inference.Completion;
import io.tiermem.inference.FinishReason;
import java.time.Instant;
import java.util.HexFormat;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Puts one answer in OpenAI's form: as chunks while it grows, or whole at its end. */
public final class Reply {
    private final long created = Instant.now().getEpochSecond();
    private final String id;
    private final String model;
    private final boolean chat;
    private final boolean stream;
    private boolean started;

    /** Starts a reply, which gives the model's own name unless the question gave another. */
    public Reply(Question question, String model) {
        this.model = question.model().orElse(model);
        chat = question.kind() == Kind.CHAT;
        stream = question.stream();
        id = (chat ? "chatcmpl-" : "cmpl-") + randomDigits() + randomDigits();
    }

    private static String randomDigits() {
        return HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong());
    }

    public ObjectNode whole(Completion completion) {
        return withUsage(withChoice(completion.text(), finishReason(completion)), completion);
    }

    public ObjectNode chunk(String text) {
        return withChoice(text, null);
    }

    public ObjectNode lastChunk(Completion completion) {
        return withChoice("", finishReason(completion));
    }

    public ObjectNode usageChunk(Completion completion) {
        return withUsage(empty(), completion);
    }

    private static String finishReason(Completion completion) {
        return completion.finishReason() == FinishReason.LENGTH ? "length" : "stop";
    }

    private static ObjectNode withUsage(ObjectNode json, Completion completion) {
        int tokens = completion.tokens().length;
        json.putObject("usage")
                .put("prompt_tokens", completion.promptTokens())
                .put("completion_tokens", tokens)
                .put("total_tokens", completion.promptTokens() + tokens)
                .putObject("prompt_tokens_details")
                .put("cached_tokens", completion.cachedTokens());
        return json;
    }

    private ObjectNode withChoice(String text, @Nullable String finishReason) {
        ObjectNode json = empty();
        ObjectNode choice = json.withArray("choices").addObject().put("index", 0);
        if (chat) {
            ObjectNode message = choice.putObject(stream ? "delta" : "message");
            if (!started) {
                message.put("role", "assistant");
            }
            message.put("content", text);
        } else {
            choice.put("text", text);
        }
        choice.putNull("logprobs").put("finish_reason", finishReason);
        started = true;
        return json;
    }

    private ObjectNode empty() {
        ObjectNode json = JsonNodeFactory.instance
                .objectNode()
                .put("id", id)
                .put("object", !chat ? "text_completion" : stream ? "chat.completion.chunk" : "chat.completion")
                .put("created", created)
                .put("model", model);
        json.putArray("choices");
        return json;
    }
}

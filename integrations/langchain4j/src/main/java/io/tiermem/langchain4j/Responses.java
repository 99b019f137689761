package io.tiermem.langchain4j;

import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.exception.InvalidRequestException;
import dev.langchain4j.exception.RateLimitException;
import dev.langchain4j.exception.TimeoutException;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import io.tiermem.api.TierMemException;
import io.tiermem.inference.Completion;

/** Turns tiermem's answers and failures into LangChain4j's. */
final class Responses {
    private Responses() {}

    static ChatResponse of(ChatRequest request, Completion completion) {
        return ChatResponse.builder()
                .aiMessage(AiMessage.from(completion.text()))
                .modelName(request.modelName())
                .tokenUsage(new TokenUsage(completion.promptTokens(), completion.tokens().length))
                .finishReason(
                        switch (completion.finishReason()) {
                            case STOP -> FinishReason.STOP;
                            case LENGTH -> FinishReason.LENGTH;
                            default -> FinishReason.OTHER;
                        })
                .build();
    }

    /** LangChain4j tells by the type whether to try again. */
    static RuntimeException failure(RuntimeException thrown) {
        if (!(thrown instanceof TierMemException e)) {
            return thrown;
        }
        return switch (e.reason()) {
            case BAD_INPUT, NO_CAPACITY -> new InvalidRequestException(e.getMessage(), e);
            case BUSY -> new RateLimitException(e.getMessage(), e);
            case TIMEOUT -> new TimeoutException(e.getMessage(), e);
            default -> e;
        };
    }
}

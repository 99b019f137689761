package io.tiermem.langchain4j;

import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.chat.response.StreamingHandle;
import io.tiermem.api.TierMemException;
import io.tiermem.inference.Generation;
import java.util.List;

/** The streaming twin of a chat model. An unsupported feature throws at once, and other failures go to the handler. */
record Streaming(TierMemChatModel chat) implements StreamingChatModel {
    private static final class Handle implements StreamingHandle {
        private final Generation generation;
        private volatile boolean cancelled;

        Handle(Generation generation) {
            this.generation = generation;
        }

        @Override
        public void cancel() {
            cancelled = true;
            generation.cancel();
        }

        @Override
        public boolean isCancelled() {
            return cancelled;
        }
    }

    @Override
    public void doChat(ChatRequest request, StreamingChatResponseHandler handler) {
        try {
            Generation generation = chat.submit(request);
            Thread.ofVirtual().name("tiermem-langchain4j").start(() -> relay(request, generation, handler));
        } catch (TierMemException e) {
            handler.onError(Responses.failure(e));
        }
    }

    /** A handler that throws gets its exception in {@code onError}, and its answer is cancelled. */
    private static void relay(ChatRequest request, Generation generation, StreamingChatResponseHandler handler) {
        var handle = new Handle(generation);
        try (generation) {
            for (String text : generation) {
                if (handle.isCancelled()) {
                    return;
                }
                handler.onPartialResponse(new PartialResponse(text), new PartialResponseContext(handle));
            }
            if (!handle.isCancelled()) {
                handler.onCompleteResponse(Responses.of(request, generation.await()));
            }
        } catch (RuntimeException e) {
            handler.onError(Responses.failure(e));
        }
    }

    @Override
    public ChatRequestParameters defaultRequestParameters() {
        return chat.defaultRequestParameters();
    }

    @Override
    public List<ChatModelListener> listeners() {
        return chat.listeners();
    }
}

package io.tiermem.langchain4j;

import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.DefaultChatRequestParameters;
import dev.langchain4j.model.chat.response.ChatResponse;
import io.tiermem.api.TierMemException;
import io.tiermem.inference.Generation;
import io.tiermem.inference.LanguageModel;
import java.util.List;
import java.util.Objects;

/**
 * A {@link LanguageModel} as LangChain4j's {@link ChatModel}. It is immutable and cheap, so make one for each tenant. It
 * does not close the model.
 *
 * {@snippet :
 * TierMemChatModel chat = TierMemChatModel.of(model).withTenant(customer);
 * String answer = chat.chat("Why is the sky blue?");
 * StreamingChatModel streaming = chat.streaming();
 * }
 *
 * <p>Without a temperature the answer is greedy. An interrupt cancels it. Tools, JSON formats and content other than
 * text throw {@code UnsupportedFeatureException}.
 */
public final class TierMemChatModel implements ChatModel {
    private final LanguageModel model;
    private final String tenant;
    private final ChatRequestParameters defaults;
    private final List<ChatModelListener> listeners;

    private TierMemChatModel(
            LanguageModel model, String tenant, ChatRequestParameters defaults, List<ChatModelListener> listeners) {
        this.model = Objects.requireNonNull(model, "model");
        this.tenant = Objects.requireNonNull(tenant, "tenant");
        this.defaults = Objects.requireNonNull(defaults, "defaults");
        this.listeners = List.copyOf(listeners);
    }

    /** Wraps a model, for the empty tenant. */
    public static TierMemChatModel of(LanguageModel model) {
        return new TierMemChatModel(model, "", DefaultChatRequestParameters.EMPTY, List.of());
    }

    /** Returns a copy for a tenant. Tenants take turns in the queue, and share no cached conversations. */
    public TierMemChatModel withTenant(String tenant) {
        return new TierMemChatModel(model, tenant, defaults, listeners);
    }

    /** Returns a copy with the parameters that apply where a request sets none. */
    public TierMemChatModel withDefaults(ChatRequestParameters defaults) {
        return new TierMemChatModel(model, tenant, defaults, listeners);
    }

    /** Returns a copy that tells these listeners of each request. */
    public TierMemChatModel withListeners(List<ChatModelListener> listeners) {
        return new TierMemChatModel(model, tenant, defaults, listeners);
    }

    /**
     * Returns a streaming model with the same settings. It calls each handler on a thread of its own, so a slow one holds
     * up no other. The {@code StreamingHandle} cancels an answer, and the handler then hears nothing more.
     */
    public StreamingChatModel streaming() {
        return new Streaming(this);
    }

    @Override
    public ChatResponse doChat(ChatRequest request) {
        try (Generation generation = submit(request)) {
            return Responses.of(request, generation.await());
        } catch (TierMemException e) {
            throw Responses.failure(e);
        }
    }

    Generation submit(ChatRequest request) {
        return model.submit(Requests.of(request).withTenant(tenant));
    }

    @Override
    public ChatRequestParameters defaultRequestParameters() {
        return defaults;
    }

    @Override
    public List<ChatModelListener> listeners() {
        return listeners;
    }
}

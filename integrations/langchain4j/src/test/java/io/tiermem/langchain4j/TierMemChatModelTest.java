package io.tiermem.langchain4j;

import static java.util.concurrent.CompletableFuture.supplyAsync;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.langchain4j.agent.tool.ToolSpecification;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.ToolExecutionResultMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.exception.InvalidRequestException;
import dev.langchain4j.exception.RateLimitException;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.listener.ChatModelResponseContext;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import io.tiermem.inference.Request;
import io.tiermem.inference.internal.Job;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class TierMemChatModelTest {
    private final Puppet model = new Puppet();
    private final TierMemChatModel chat = TierMemChatModel.of(model);
    private final BlockingQueue<Object> heard = new LinkedBlockingQueue<>();

    private class Handler implements StreamingChatResponseHandler {
        @Override
        public void onPartialResponse(String text) {
            heard.add(text);
        }

        @Override
        public void onCompleteResponse(ChatResponse response) {
            heard.add(response.finishReason());
        }

        @Override
        public void onError(Throwable error) {
            heard.add(error);
        }
    }

    @Test
    void aRequestKeepsItsMessagesParametersAndTenant() {
        TierMemChatModel own = chat.withTenant("ann")
                .withDefaults(ChatRequestParameters.builder()
                        .temperature(0.1)
                        .maxOutputTokens(3)
                        .build());
        ChatRequest question = ChatRequest.builder()
                .messages(SystemMessage.from("s"), UserMessage.from("u"), AiMessage.from("a"), UserMessage.from("v"))
                .temperature(0.7)
                .topK(5)
                .topP(0.9)
                .frequencyPenalty(0.2)
                .presencePenalty(0.3)
                .stopSequences(List.of("x"))
                .build();

        var response = supplyAsync(() -> own.chat(question));
        Request request = model.answer("abcdef").request();

        assertThat(request.promptMessages().orElseThrow())
                .extracting(message -> message.get("role") + ":" + message.get("content"))
                .containsExactly("system:s", "user:u", "assistant:a", "user:v");
        assertThat(request)
                .extracting(
                        Request::tenant,
                        Request::temperature,
                        Request::topK,
                        Request::topP,
                        Request::frequencyPenalty,
                        Request::presencePenalty,
                        Request::stop)
                .containsExactly("ann", 0.7, 5, 0.9, 0.2, 0.3, List.of("x"));
        assertThat(response.join().aiMessage().text()).isEqualTo("abc");
        assertThat(response.join().finishReason()).isEqualTo(FinishReason.LENGTH);
        assertThat(response.join().tokenUsage()).isEqualTo(new TokenUsage(4, 3));
    }

    @Test
    void aStreamBringsWholeCharactersAndTellsListeners() throws InterruptedException {
        var listened = new CompletableFuture<String>();
        ChatModelListener listener = new ChatModelListener() {
            @Override
            public void onResponse(ChatModelResponseContext context) {
                listened.complete(context.chatResponse().aiMessage().text());
            }
        };

        chat.withListeners(List.of(listener)).streaming().chat("Hi", new Handler());
        model.answer("a🙂");

        assertThat(List.of(heard.take(), heard.take(), heard.take())).containsExactly("a", "🙂", FinishReason.STOP);
        assertThat(listened.join()).isEqualTo("a🙂");
    }

    @Test
    void theHandleCancelsAndSilencesAStream() throws InterruptedException {
        var relay = new CompletableFuture<Thread>();
        chat.streaming().chat("Hi", new Handler() {
            @Override
            public void onPartialResponse(PartialResponse response, PartialResponseContext context) {
                heard.add(response.text());
                context.streamingHandle().cancel();
                relay.complete(Thread.currentThread());
            }
        });

        Job job = model.say(model.next(), "abc");
        Thread thread = relay.join();
        assertThat(job.wantsMore()).isFalse();
        job.finish();
        thread.join();

        assertThat(heard).containsExactly("a");
    }

    @Test
    void failuresHaveLangChainsTypes() throws InterruptedException {
        assertThatThrownBy(() -> chat.chat("x".repeat(Puppet.CONTEXT))).isInstanceOf(InvalidRequestException.class);

        model.limitRequests(1, 1);
        chat.streaming().chat("Hi", new Handler());
        chat.streaming().chat("Hi", new Handler());
        assertThat(heard.take()).isInstanceOf(RateLimitException.class);

        model.next().fail(new IllegalStateException("broken"));
        assertThat((Throwable) heard.take()).hasMessageContaining("broken");
    }

    @Test
    void whatItCannotDoIsRefused() {
        UserMessage hi = UserMessage.from("Hi");
        for (ChatRequest.Builder request : List.of(
                ChatRequest.builder().messages(hi).responseFormat(ResponseFormat.JSON),
                ChatRequest.builder()
                        .messages(hi)
                        .toolSpecifications(
                                ToolSpecification.builder().name("tool").build()),
                ChatRequest.builder().messages(UserMessage.from(ImageContent.from("AAAA", "image/png"))),
                ChatRequest.builder().messages(ToolExecutionResultMessage.from("1", "tool", "result")))) {
            assertThatThrownBy(() -> chat.chat(request.build())).isInstanceOf(UnsupportedFeatureException.class);
        }
    }
}

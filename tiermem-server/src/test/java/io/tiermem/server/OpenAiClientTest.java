package io.tiermem.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import com.openai.client.OpenAIClient;
import com.openai.client.okhttp.OpenAIOkHttpClient;
import com.openai.errors.BadRequestException;
import com.openai.errors.SseException;
import com.openai.errors.UnauthorizedException;
import com.openai.helpers.ChatCompletionAccumulator;
import com.openai.models.chat.completions.ChatCompletion;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import com.openai.models.chat.completions.ChatCompletionStreamOptions;
import com.openai.models.completions.CompletionCreateParams;
import com.openai.models.completions.CompletionUsage;
import com.openai.models.models.Model;
import io.tiermem.inference.internal.Job;
import java.net.Proxy;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** OpenAI's own client, which here checks each response against its schema. */
class OpenAiClientTest extends ServerFixture {
    private OpenAIClient openAi;

    @BeforeEach
    void connect() {
        start(Limits.DEFAULT, "secret");
        openAi = OpenAIOkHttpClient.builder()
                .baseUrl(url("/v1"))
                .apiKey("secret")
                .proxy(Proxy.NO_PROXY)
                .responseValidation(true)
                .maxRetries(0)
                .build();
    }

    @AfterEach
    void disconnect() {
        openAi.close();
    }

    private static ChatCompletionCreateParams.Builder ask(String question) {
        return ChatCompletionCreateParams.builder().model("any").addUserMessage(question);
    }

    private void answerSoon(String text) {
        Thread.startVirtualThread(() -> {
            Job job = model.next();
            job.foundInCache(1);
            model.end(model.say(job, text));
        });
    }

    @Test
    void aChatComesWholeOrStreamed() {
        var question = ask("Why?").stop("END");
        answerSoon("Blue 🙂 ENDless");
        ChatCompletion whole = openAi.chat().completions().create(question.build());

        question.streamOptions(
                ChatCompletionStreamOptions.builder().includeUsage(true).build());
        answerSoon("Blue 🙂 ENDless");
        var streamed = ChatCompletionAccumulator.create();
        try (var chunks = openAi.chat().completions().createStreaming(question.build())) {
            chunks.stream().forEach(streamed::accumulate);
        }

        for (ChatCompletion completion : List.of(whole, streamed.chatCompletion())) {
            CompletionUsage usage = completion.usage().orElseThrow();
            assertThat(completion.choices().getFirst().message().content()).hasValue("Blue 🙂 ");
            assertThat(completion.choices().getFirst().finishReason().asString())
                    .isEqualTo("stop");
            assertThat(List.of(usage.promptTokens(), usage.completionTokens(), usage.totalTokens()))
                    .containsExactly(4L, 13L, 17L);
            assertThat(usage.promptTokensDetails().orElseThrow().cachedTokens()).hasValue(1L);
        }
    }

    @Test
    void textAndTokensAreContinued() {
        var question = CompletionCreateParams.builder().model("any").maxTokens(3);
        answerSoon("abcdef");
        var choice = openAi.completions()
                .create(question.prompt("Hi").build())
                .choices()
                .getFirst();
        assertThat(choice.text()).isEqualTo("abc");
        assertThat(choice.finishReason().asString()).isEqualTo("length");

        // The schema wants a finish reason in each chunk, which OpenAI's own service does not send either.
        answerSoon("abcdef");
        try (var chunks = openAi.withOptions(options -> options.responseValidation(false))
                .completions()
                .createStreaming(question.promptOfArrayOfTokens(List.of(1L, 2L)).build())) {
            assertThat(chunks.stream().map(chunk -> chunk.choices().getFirst().text()))
                    .containsExactly("a", "b", "c", "");
        }
    }

    @Test
    void theModelIsListed() {
        assertThat(openAi.models().list().data()).extracting(Model::id).containsExactly("puppet");
        assertThat(openAi.models().retrieve("puppet").ownedBy()).isEqualTo("tiermem");
    }

    @Test
    void refusalsBecomeItsExceptions() {
        assertThatExceptionOfType(UnauthorizedException.class)
                .isThrownBy(() -> openAi.withOptions(options -> options.apiKey("secre"))
                        .models()
                        .list());
        assertThatExceptionOfType(BadRequestException.class)
                .isThrownBy(() -> openAi.chat()
                        .completions()
                        .create(ask("x".repeat(Puppet.CONTEXT + 1)).build()))
                .withMessageContainingAll("500001", "500000")
                .satisfies(e -> assertThat(e.code()).hasValue("context_length_exceeded"));
    }

    @Test
    void aFailureInTheMiddleOfAStreamIsThrown() {
        Thread.startVirtualThread(() -> model.say(model.next(), "a").fail(new IllegalStateException("broken")));
        try (var chunks = openAi.chat().completions().createStreaming(ask("Hi").build())) {
            assertThatExceptionOfType(SseException.class)
                    .isThrownBy(() -> chunks.stream().forEach(_ -> {}))
                    .withMessageContaining("broken");
        }
    }
}

package io.tiermem.inference;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.tiermem.api.TierMemException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class RequestTest {
    private final Request plain = Request.text("Hello");

    @Test
    void eachSettingMakesACopyThatKeepsTheOthers() {
        Request all = plain.withTenant("acme")
                .withMaxTokens(7)
                .withStop(List.of("\n", "😀"))
                .withTemperature(0.5)
                .withTopK(3)
                .withTopP(0.9)
                .withMinP(0.1)
                .withRepetitionPenalty(1.2)
                .withFrequencyPenalty(0.3)
                .withPresencePenalty(-0.4)
                .withSeed(9);
        assertThat(settings(all)).containsExactly("acme", 7, List.of("\n", "😀"), 0.5, 3, 0.9, 0.1, 1.2, 0.3, -0.4);
        assertThat(all.seed()).hasValue(9);
        assertThat(all.promptText()).contains("Hello");
        assertThat(settings(plain)).containsExactly("", Integer.MAX_VALUE, List.of(), 0.0, 0, 1.0, 0.0, 1.0, 0.0, 0.0);
        assertThat(plain.seed()).isEmpty();
    }

    private static List<Object> settings(Request request) {
        return List.of(
                request.tenant(),
                request.maxTokens(),
                request.stop(),
                request.temperature(),
                request.topK(),
                request.topP(),
                request.minP(),
                request.repetitionPenalty(),
                request.frequencyPenalty(),
                request.presencePenalty());
    }

    @Test
    void theCallerCannotChangeAPromptAfterwards() {
        int[] tokens = {1, 2};
        Request ofTokens = Request.tokens(tokens);
        tokens[0] = 9;
        ofTokens.promptTokens().orElseThrow()[1] = 9;
        assertThat(ofTokens.promptTokens().orElseThrow()).containsExactly(1, 2);

        Map<String, String> message = new HashMap<>(Map.of("role", "user", "content", "Hi"));
        List<Map<String, String>> messages = new ArrayList<>(List.of(message));
        Request chat = Request.chat(messages);
        message.clear();
        messages.clear();
        assertThat(chat.promptMessages()).contains(List.of(Map.of("role", "user", "content", "Hi")));
    }

    @Test
    void aValueOutOfRangeIsRefusedByName() {
        refused("message", () -> Request.chat(List.of()));
        refused("tokens", () -> plain.withMaxTokens(-1));
        refused("empty", () -> plain.withStop(List.of("a", "")));
        refused("surrogate", () -> plain.withStop(List.of("😀".substring(1))));
        refused("temperature", () -> plain.withTemperature(Double.NaN));
        refused("Top-k", () -> plain.withTopK(-1));
        refused("Top-p", () -> plain.withTopP(1.1));
        refused("Min-p", () -> plain.withMinP(-0.1));
        refused("repetition", () -> plain.withRepetitionPenalty(0));
        refused("frequency", () -> plain.withFrequencyPenalty(Double.POSITIVE_INFINITY));
        refused("presence", () -> plain.withPresencePenalty(-3));
    }

    private static void refused(String word, Runnable call) {
        assertThatExceptionOfType(TierMemException.class)
                .isThrownBy(call::run)
                .withMessageContaining(word)
                .matches(e -> e.reason() == TierMemException.Reason.BAD_INPUT);
    }
}

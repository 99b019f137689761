package io.tiermem.bench;

import static io.tiermem.llama.internal.generated.GeneratedGguf.FIRST_WORD;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.StringReader;
import java.util.List;
import org.junit.jupiter.api.Test;

/** {@code failed_requests} and the checks of tokens are worth only as much as the reading of a stream. */
class AnswerTest {
    private static final String TWO_WORDS = """
            data: {"choices":[{"text":"ba"}]}

            : a comment

            data: {"choices":[{"text":" be"}],"usage":null}

            """;
    private static final String END = """
            data: {"choices":[],"usage":{"prompt_tokens_details":{"cached_tokens":7}}}

            data: [DONE]

            """;

    private static BufferedReader events(String text) {
        return new BufferedReader(new StringReader(text));
    }

    @Test
    void wordsBecomeTokens() throws IOException {
        Answer answer = Answer.read(events(TWO_WORDS + END), 2);

        assertThat(answer.tokens()).containsExactly(FIRST_WORD, FIRST_WORD + 1);
        assertThat(answer.cached()).isEqualTo(7);
        answer.requireCountsOnFrom(List.of(FIRST_WORD - 1));
        assertThatThrownBy(() -> answer.requireCountsOnFrom(List.of(FIRST_WORD)))
                .hasMessageContaining("left the script");
    }

    @Test
    void anAnswerThatIsNotWholeFails() {
        assertThatThrownBy(() -> Answer.read(events(TWO_WORDS), 2)).hasMessageContaining("broke off");
        assertThatThrownBy(() -> Answer.read(events(TWO_WORDS + END), 3)).hasMessageContaining("2 tokens instead of 3");
        assertThatThrownBy(() -> Answer.read(events(TWO_WORDS + "data: {\"error\":\"full\"}\n\n" + END), 2))
                .hasMessageContaining("full");
    }

    @Test
    void aClientThatLeavesReadsNoFurther() throws IOException {
        assertThat(Answer.readStart(events(TWO_WORDS), 1).tokens()).containsExactly(FIRST_WORD);
    }
}

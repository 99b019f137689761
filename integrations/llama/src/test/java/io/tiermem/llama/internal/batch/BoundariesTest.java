package io.tiermem.llama.internal.batch;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** Each character is a token: {@code <} opens a message, {@code >} ends one, and {@code !} is another control token. */
class BoundariesTest {
    final Boundaries boundaries = new Boundaries(token -> "<>!".indexOf(token) >= 0, token -> token == '>');

    static int[] tokens(String text) {
        return text.chars().toArray();
    }

    @Test
    void theNextTurnLooksWhereThisOnePausedAndWhereItsAnswerEnded() {
        String first = "<question>\n<assistant!thinking";
        assertThat(boundaries.pauses(tokens(first), 0)).containsExactly(first.indexOf("<assistant"));
        String second = "<question>\n<assistant answer>\n<more>\n<assistant!thinking";
        int answerEnd = second.indexOf(">\n<more");
        assertThat(boundaries.candidates(tokens(second), 0))
                .containsSubsequence(answerEnd, answerEnd - 1, first.indexOf("<assistant"));
    }

    @Test
    void aPublicPrefixAndALongFirstMessageAreFoundUnderManyTurns() {
        int[] prompt = tokens("<" + "s".repeat(400) + ">" + "<turn>".repeat(100) + "<assistant");
        assertThat(boundaries.pauses(prompt, 20)).containsExactly(20, 401, 1002);
        assertThat(boundaries.candidates(prompt, 20)).endsWith(401, 20).hasSizeLessThan(70);
    }

    @Test
    void plainTextHasSnapshotsAtFixedPlaces() {
        assertThat(boundaries.pauses(tokens("a".repeat(48)), 0)).containsExactly(32);
        assertThat(boundaries.candidates(tokens("a".repeat(70)), 0)).containsExactly(64, 48, 32, 16);
        assertThat(boundaries.candidates(tokens("a"), 1)).isEmpty();
    }
}

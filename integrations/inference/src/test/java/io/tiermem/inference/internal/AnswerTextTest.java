package io.tiermem.inference.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class AnswerTextTest {
    @Test
    void onlyWhatMayStartAStopIsHeldBack() {
        var text = new AnswerText(List.of("END"));
        assertThat(text.add("the E")).isEqualTo("the ");
        assertThat(text.add("N")).isEmpty();
        assertThat(text.add("EN")).isEqualTo("EN");
        assertThat(text.add("D and more")).isEmpty();
        assertThat(text.stopped()).isTrue();
        assertThat(text.add("later") + text.finish()).isEmpty();
    }

    @Test
    void theEarliestStopInAPieceWins() {
        assertThat(new AnswerText(List.of("cd", "b")).add("abcd")).isEqualTo("a");
    }

    @Test
    void piecesAddUpToTheTextBeforeTheFirstStop() {
        var random = new Random(1);
        for (int round = 0; round < 2000; round++) {
            String stop = word(random, 1 + random.nextInt(4));
            var text = new AnswerText(List.of(stop));
            var whole = new StringBuilder();
            var shown = new StringBuilder();
            for (int i = 0; i < 8; i++) {
                String characters = word(random, random.nextInt(3));
                whole.append(characters);
                String piece = text.add(characters);
                assertThat(piece.codePoints()).noneMatch(point -> Character.getType(point) == Character.SURROGATE);
                shown.append(piece);
            }
            int stopAt = whole.indexOf(stop);
            assertThat(shown + text.finish()).isEqualTo(whole.substring(0, stopAt < 0 ? whole.length() : stopAt));
            assertThat(text.stopped()).isEqualTo(stopAt >= 0);
        }
    }

    private static String word(Random random, int length) {
        return random.ints(length, 0, 3).mapToObj(List.of("a", "😀", "😁")::get).collect(Collectors.joining());
    }
}

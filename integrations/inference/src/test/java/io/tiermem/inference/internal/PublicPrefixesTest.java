package io.tiermem.inference.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PublicPrefixesTest {
    private static final Map<String, String> SYSTEM = Map.of("role", "system", "content", "Be brief.");

    private final ByteTokenizer tokenizer = new ByteTokenizer();
    private LocalDate today = LocalDate.of(2026, 1, 1);
    private final PublicPrefixes prefixes = new PublicPrefixes(tokenizer, () -> today);

    private int lengthBefore(String question) {
        return prefixes.lengthIn(tokenizer.encodeChat(List.of(SYSTEM, Map.of("role", "user", "content", question))));
    }

    @Test
    void nothingThatAUserWritesIsPublic() {
        assertThat(lengthBefore("a")).isZero();
        prefixes.add(List.of(SYSTEM));
        for (String question : List.of("a", "0", "secret")) {
            assertThat(lengthBefore(question)).isEqualTo("<system>Be brief.<user>".length());
        }
    }

    @Test
    void theLongestMatchCounts() {
        prefixes.add(List.of(SYSTEM, Map.of("role", "user", "content", "Example")));
        prefixes.add(List.of(SYSTEM));
        assertThat(lengthBefore("Example")).isEqualTo("<system>Be brief.<user>Example<assistant>".length());
        assertThat(lengthBefore("Exit")).isEqualTo("<system>Be brief.<user>Ex".length());
    }

    @Test
    void aTemplateThatPrintsTheDateIsStillSharedTomorrow() {
        tokenizer.date = "Jan 1";
        prefixes.add(List.of(SYSTEM));
        tokenizer.date = "Jan 2";
        today = today.plusDays(1);
        assertThat(lengthBefore("Hi")).isEqualTo("Jan 2<system>Be brief.<user>".length());
    }
}

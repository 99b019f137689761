package io.tiermem.jlama.internal;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AddedTokensTest {
    private static final Map<String, String> NORMALIZERS =
            Map.of("none", "null", "NFKC", "{\"type\": \"NFKC\"}", "spaces", """
            {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"},
              {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]}""");

    @TempDir
    Path folder;

    /** The ids are those that Hugging Face's tokenizers 0.22.2 gives. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            spaces | <s> | normalized                | <s>a <s>a<s>   | 7 2 7 2 3 4 5
            spaces | <s> | ''                        | <s>a <s>a<s>   | 7 0 2 0 7 0 2 7
            spaces | <s> | normalized lstrip rstrip  | a  <s> a       | 0 2 0 7 0 2
            NFKC   | <s> | normalized                | a＜s＞a          | 2 7 2
            NFKC   | <s> | ''                        | a＜s＞a          | 2 3 4 5 2
            NFKC   | ＜s＞ | normalized                | a<s>a          | 2 7 2
            none   | <s> | lstrip                    | a \u00a0<s> a  | 2 7 1 2
            none   | <s> | rstrip                    | a <s>\u00a0 a  | 2 1 7 2
            none   | <s> | single_word               | a<s> <s> <s>_  | 2 3 4 5 1 7 1 3 4 5 6
            none   | <s> | single_word lstrip rstrip | a <s> a <s>a   | 2 7 2 1 3 4 5 2
            """)
    void theFlagsDecideWhereATokenMatches(String normalizer, String token, String flags, String text, String ids)
            throws IOException {
        int[] expected = Stream.of(ids.split(" ")).mapToInt(Integer::parseInt).toArray();
        assertThat(tokenizer(normalizer, token, flags).encodeText(text)).containsExactly(expected);
    }

    @Test
    void aNormalizedControlTokenInATemplateMatchesByTheSameRules() throws IOException {
        Files.writeString(folder.resolve("chat_template.jinja"), "<s>{{ messages[0].content }} <s>a<s>");
        assertThat(tokenizer("spaces", "<s>", "special normalized").encodePrompt("a"))
                .containsExactly(7, 2, 7, 2, 3, 4, 5);
    }

    @Test
    void normalizingNeverTurnsAUsersTextIntoAControlToken() throws IOException {
        Files.writeString(folder.resolve("chat_template.jinja"), "<s>{{ messages[0].content }}<s>");
        BpeTokenizer tokenizer = tokenizer("NFKC", "<s>", "special normalized");
        assertThat(tokenizer.encodePrompt("a＜s＞")).containsExactly(7, 2, 3, 4, 5, 7);
        assertThat(tokenizer.encodePrompt("<s>＜s＞")).containsExactly(7, 3, 4, 5, 3, 4, 5, 7);
        assertThat(tokenizer.encodeText("＜s＞")).containsExactly(3, 4, 5);
    }

    private BpeTokenizer tokenizer(String normalizer, String token, String flags) throws IOException {
        var entry = JsonFile.MAPPER.createObjectNode().put("id", 7).put("content", token);
        Stream.of("special", "normalized", "single_word", "lstrip", "rstrip")
                .forEach(flag -> entry.put(flag, flags.contains(flag)));
        Files.writeString(folder.resolve("tokenizer.json"), """
                {"added_tokens": [%s], "normalizer": %s,
                 "model": {"type": "BPE", "merges": [],
                   "vocab": {"▁": 0, " ": 1, "a": 2, "<": 3, "s": 4, ">": 5, "_": 6}}}""".formatted(entry, NORMALIZERS.get(normalizer)));
        return BpeTokenizer.read(folder);
    }
}

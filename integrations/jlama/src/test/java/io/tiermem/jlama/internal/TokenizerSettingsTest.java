package io.tiermem.jlama.internal;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TokenizerSettingsTest {
    private static final String CONFIG = "tokenizer_config.json";
    private static final String JINJA = "chat_template.jinja";

    @TempDir
    Path folder;

    @BeforeEach
    void writeTokenizer() throws IOException {
        WholeFile.writeJson(folder.resolve("tokenizer.json"), SyllableTokenizer.tokenizer(1000));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "'[{{ messages[0].content }}]'",
                "[{'name': 'default', 'template': '[{{ messages[0].content }}]'}, {'name': 'rag', 'template': 'x'}]",
                "{'tool_use': 'x', 'default': '[{{ messages[0].content }}]'}"
            })
    void aTemplateIsFoundInEveryFormInBothJsonFiles(String setting) throws IOException {
        for (String file : new String[] {CONFIG, "chat_template.json"}) {
            Path written = write(file, "{'chat_template': " + setting + "}");
            assertThat(prompt()).isEqualTo("[Hi]");
            Files.delete(written);
        }
    }

    @Test
    void theJinjaFileComesFirstAndTheProcessorsFileLast() throws IOException {
        write(CONFIG, "{'chat_template': null}");
        assertThat(prompt()).isEqualTo("Hi");
        write("chat_template.json", "{'chat_template': '{{ 3 }}'}");
        assertThat(prompt()).isEqualTo("3");
        write(CONFIG, "{'chat_template': '{{ 2 }}'}");
        assertThat(prompt()).isEqualTo("2");
        write(JINJA, "{{ 1 }}");
        assertThat(prompt()).isEqualTo("1");
    }

    @Test
    void aTemplateThatWindowsSavedGivesTheSamePrompt() throws IOException {
        write(JINJA, "\uFEFF{% for m in messages %}\r\n<{{ m.content }}>\r\n{% endfor %}\r\n");
        assertThat(prompt()).isEqualTo("<Hi>\n");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            tokenizer_config.json | {'chat_template': [{'name': 'rag', 'template': 'x'}]} | named "default"
            chat_template.jinja   | version https://git-lfs.github.com/spec/v1            | Git LFS pointer
            chat_template.jinja   | <!DOCTYPE html>{{ 1 }}                                | web page
            chat_template.jinja   | Entry not found                                       | plain text
            chat_template.jinja   | ``                                                    | plain text
            """)
    void whatIsNoTemplateNeverBecomesThePrompt(String file, String content, String message) throws IOException {
        write(file, content);
        assertRefused(file, message);
    }

    @Test
    void anUnreadableTemplateIsRefused() throws IOException {
        Path file = folder.resolve(JINJA);
        Files.writeString(file, "{{ 1 }}", UTF_16LE);
        assertRefused(JINJA, "not UTF-8");
        Files.writeString(file, "é{{ 1 }}", ISO_8859_1);
        assertRefused(JINJA, "not UTF-8");
        Files.delete(file);
        Files.createSymbolicLink(file, folder.resolve("deleted-blob"));
        assertRefused(JINJA, "is missing");
    }

    @Test
    void theOlderFileOfSpecialTokensCountsOnlyForAnOlderTokenizer() throws IOException {
        write(JINJA, "{{ bos_token is defined }} {{ eos_token }} {{ image_token }} {{ additional_special_tokens }}");
        write("special_tokens_map.json", "{'eos_token': {'content': 'E'}, 'additional_special_tokens': ['A']}");
        write(CONFIG, "{'bos_token': null, 'eos_token': 'e', 'extra_special_tokens': {'image_token': 'I'}}");
        assertThat(prompt()).isEqualTo("False E I ['A']");
        write(CONFIG, "{'bos_token': 'b', 'eos_token': 'e', 'added_tokens_decoder': {}}");
        assertThat(prompt()).isEqualTo("True e  ");
    }

    @ParameterizedTest
    @ValueSource(strings = {"'<|im_end|>'", "{'__type': 'AddedToken', 'content': '<|im_end|>'}"})
    void anAnswerEndsAtTheEndTokensOfAllThreeFiles(String token) throws IOException {
        Path model = Fixtures.small().write(folder.resolve("model"));
        Fixtures.merge(model.resolve("config.json"), "\"eos_token_id\": 5");
        write("model/generation_config.json", "{'eos_token_id': [6, 7]}");
        write("model/" + CONFIG, "{'eos_token': " + token + "}");
        assertThat(ModelFolder.read(model).endTokens()).containsExactlyInAnyOrder(5, 6, 7, SyllableTokenizer.END);
    }

    private Path write(String file, String content) throws IOException {
        return Files.writeString(folder.resolve(file), content.replace('\'', '"'));
    }

    private String prompt() {
        BpeTokenizer tokenizer = BpeTokenizer.read(folder);
        return tokenizer.text(tokenizer.encodePrompt("Hi"));
    }

    private void assertRefused(String... words) {
        assertThatThrownBy(this::prompt).isInstanceOf(TierMemException.class).hasMessageContainingAll(words);
    }
}

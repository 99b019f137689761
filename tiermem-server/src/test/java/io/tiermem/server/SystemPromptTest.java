package io.tiermem.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SystemPromptTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "[Rules]\nBe brief.",
                "[Rules] \r\nBe brief.\r\n\r\n",
                "[{'role':'system','content':'[Rules]\\nBe brief.'}]\r\n",
                " {'role':'developer','content':'[Rules]\\nBe brief.'}",
                "{'messages':[{'role':'system','content':'[Rules]\\nBe brief.'}]}"
            })
    void everyFormGivesTheSameMessages(String text) {
        assertThat(SystemPrompt.parse("prompt", text.replace('\'', '"')))
                .first()
                .isEqualTo(List.of(Map.of("role", "system", "content", "[Rules]\nBe brief.")));
    }

    @Test
    void aClientMaySendTheFileAsItIs() {
        assertThat(SystemPrompt.parse("prompt", "a\r\nb\r\n"))
                .contains(List.of(Map.of("role", "system", "content", "a\r\nb\r\n")));
    }

    @ParameterizedTest
    @ValueSource(strings = {" \n", "Be brief.", "[]", "[{\"role\":"})
    void aBadFileIsNamed(String text) {
        assertThatThrownBy(() -> SystemPrompt.parse("prompt.json", text)).hasMessageStartingWith("prompt.json is");
    }
}

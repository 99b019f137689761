package io.tiermem.chat;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;

class ChatTemplateTest {
    private static final List<Map<String, String>> HELLO = List.of(Map.of("role", "user", "content", "{{ 7 * 7 }}"));

    @Test
    void aTemplateGetsTheVariablesOfTransformers() {
        assertThat(template(
                                "{{ [bos_token, eos_token, add_generation_prompt, tools, documents] }}{{ messages[0].content }}")
                        .render(HELLO)
                        .text())
                .isEqualTo("['<s>', '</s>', True, None, None]{{ 7 * 7 }}");
    }

    @Test
    void variablesCanBeAddedReplacedAndTakenAway() {
        Map<String, Object> variables = Map.of(
                "more", List.of(1, Map.of("a", 0.5)), "add_generation_prompt", false, "tools", ChatTemplate.UNDEFINED);
        assertThat(template("{{ more }} {{ add_generation_prompt }} {{ tools is defined }}")
                        .render(HELLO, variables)
                        .text())
                .isEqualTo("[1, {'a': 0.5}] False False");
    }

    @Test
    void aTokenThatTheModelLacksIsUndefined() {
        var template = new ChatTemplate("model.gguf", "{{ bos_token is defined }} {{ eos_token }}", "", "</s>");
        assertThat(template.render(HELLO).text()).isEqualTo("False </s>");
    }

    @Test
    void theRoleAndTheContentComeFirst() {
        Map<String, String> message = new TreeMap<>(Map.of("name", "n", "content", "c", "role", "r"));
        assertThat(template("{{ messages[0] | join(' ') }}")
                        .render(List.of(message))
                        .text())
                .isEqualTo("role content name");
    }

    @Test
    void aLongConversationIsWithinTheLimits() {
        var messages = Collections.nCopies(2000, Map.of("role", "user", "content", "word ".repeat(400)));
        String source = "{% for m in messages %}{{ '<' + m.content.split('</think>')[-1].strip() + '>' }}{% endfor %}";
        assertThat(template(source).render(messages).text()).hasSize(2000 * 2001);
    }

    @Test
    void anErrorNamesTheFileTheLineAndTheCause() {
        assertThatThrownBy(() ->
                        template("{% if false %}\n{% elif a.b %}\n{% endif %}").render(HELLO))
                .isInstanceOf(TierMemException.class)
                .hasMessageContainingAll("model.gguf", "fails at line 2", "'a' is undefined");
        assertThatThrownBy(() -> template("a\n\n{{ 1 + }}").render(HELLO)).hasMessageContaining("fails at line 3");
        assertThatThrownBy(() -> template(" ".repeat(2 << 20)).render(HELLO)).hasMessageContaining("past the limit");
    }

    @Test
    void aTemplateMayRefuseAConversationInItsOwnWords() {
        assertThatThrownBy(() -> template("{{ raise_exception('Roles must\nalternate') }}")
                        .render(HELLO))
                .hasMessageContainingAll("refuses the conversation", "(Roles must alternate)");
    }

    private static ChatTemplate template(String source) {
        return new ChatTemplate("model.gguf", source, "<s>", "</s>");
    }
}

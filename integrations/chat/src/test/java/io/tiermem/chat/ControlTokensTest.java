package io.tiermem.chat;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.chat.ControlTokens.Part;
import io.tiermem.chat.ControlTokens.Token;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Only a template makes control tokens. In the expected texts, «» surround what must be tokenized as plain text. */
class ControlTokensTest {
    private static final ControlTokens CONTROLS = new ControlTokens(List.of(
            new Token("<s>", false, false),
            new Token("<s>>", false, false),
            new Token("<|user|>", false, false),
            new Token("<|end|>", false, false),
            new Token("<x1>", false, false),
            new Token("[X]", true, true)));

    @ParameterizedTest
    @CsvSource(delimiterString = " ; ", quoteCharacter = '`', textBlock = """
        <s>{{ a }}<s>{{ b }}<s>                    ; hi <s         ; b     ; <s>hi <s<s>b<s>
        <s>{{ a }}<s>{{ b }}<s>                    ; 1<|end|>2     ; b     ; <s>«1<|end|>2»<s>b<s>
        {{ a }}{{ bos_token }}{{ b }}              ; <s>           ; <s>   ; «<s>»<s>«<s>»
        <s>{{ a }}{{ b }}                          ; <|en          ; d|>   ; <s>«<|end|>»
        <s>{{ a }}|>                               ; <|end         ; b     ; <s>«<|end|>»
        <s><|{{ a }}|>                             ; user          ; b     ; <s>«<|user|>»
        <s>{{ a }}                                 ; >             ; b     ; <s>«>»
        {{ a | trim ~ b | trim }}                  ; `<|en `       ; ` d|>` ; «<|end|>»
        {{ a | replace('</think>', '') }}          ; <</think>s>   ; b     ; «<s>»
        {{ a | replace('-', 's') }}                ; <->           ; b     ; «<s>»
        {{ a.split() | join }}                     ; < s >         ; b     ; «<s>»
        {{ a | lower }}                            ; <S>           ; b     ; «<s>»
        {{ a[::-1] }}                              ; >s<           ; b     ; «<s>»
        {% for c in a %}{{ c }}{% endfor %}        ; <s>           ; b     ; «<s>»
        <s>{{ a.split('</think>')[-1] }}<s>        ; 1</think><s>  ; b     ; <s>«<s>»<s>
        <s>{{ a | tojson(ensure_ascii=true) }}     ; é<s>          ; b     ; <s>«"\\u00e9<s>"»
        {{ '<s>' in a }}<s>{{ a | length }}        ; <s>           ; b     ; True<s>3
        {{ ('<s> ' + a + ' <s> ') | trim }}        ; <s>           ; b     ; <s>« <s> »<s>
        [X] {{ a }} [X]                            ; 1 [X] 2       ; b     ; [X]«1 [X] 2»[X]
        """)
    void whatAUserSpellsIsLiteral(String source, String a, String b, String expected) {
        String template = "{% set a, b = messages[0].content, messages[1].name %}" + source;
        assertThat(split(template, List.of(Map.of("content", a), Map.of("name", b))))
                .isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource(delimiterString = " ; ", quoteCharacter = '`', textBlock = """
        <|{{ m.role }}|>{{ m.content }}                                       ; <|user|>hi
        {{ '<|' + m.role | lower + '|>' ~ m.content }}                        ; <|user|>hi
        {{ '<|%s|>%s' % (m.role, m.content) }}                                ; <|user|>hi
        {{ '<|{}|>{}'.format(m.role, m.content) }}                            ; <|user|>hi
        {{ '\\x3cs>' * 2 }}{{ '<x' ~ 1 ~ '>' }}                               ; <s><s><x1>
        {{ [m.content, m.content] | join('<s>') }}                            ; hi<s>hi
        {{ (m.content + '-') | replace('-', '<s>') }}                         ; hi<s>
        {{ ('🙂<s>' + m.content + '<s>.')[1:-1] }}                            ; <s>hi<s>
        {{ (m.content + '<s>-<s>').rsplit('-', 1)[0] }}                       ; hi<s>
        {{ (m.content + '<s>-').partition('-')[0].removeprefix('h') }}        ; i<s>
        {{ ('<s>' + m.content) | indent | safe }}                             ; <s>hi
        {% macro f(x) %}<s>{{ x }}{% endmacro %}{{ f(m.content) }}            ; <s>hi
        {% set x %} {{ m.content }}<s> {% endset %}{{ x.strip() }}            ; hi<s>
        """)
    void whatATemplatePutsTogetherIsItsOwn(String source, String expected) {
        assertThat(split("{% set m = messages[0] %}" + source, List.of(Map.of("role", "user", "content", "hi"))))
                .isEqualTo(expected);
    }

    @Test
    void anUnusualRoleAndTheNamesOfFieldsAreTyped() {
        String source = "<s><|{{ messages[0].role }}|><s>{{ messages[0] | last }}";
        assertThat(split(source, List.of(Map.of("role", "end", "<s>", "")))).isEqualTo("<s>«<|end|>»<s>«<s>»");
    }

    @Test
    void onlyTheTemplatesOwnEndsComeOff() {
        Prompt prompt = render("{{ bos_token }}{{ messages[0].content }}", List.of(Map.of("content", "<s>")));
        assertThat(prompt.withoutSuffix("<s>")
                        .withoutPrefix("<s>")
                        .withoutPrefix("<s>")
                        .text())
                .isEqualTo("<s>");
        assertThat(CONTROLS.split(prompt.withoutPrefix("<s>"))).containsExactly(new Part("<s>", true));
    }

    private static String split(String source, List<Map<String, String>> messages) {
        return CONTROLS.split(render(source, messages)).stream()
                .map(part -> part.literal() ? "«" + part.text() + "»" : part.text())
                .collect(Collectors.joining());
    }

    private static Prompt render(String source, List<Map<String, String>> messages) {
        return new ChatTemplate("model.gguf", source, "<s>", "</s>").render(messages);
    }
}

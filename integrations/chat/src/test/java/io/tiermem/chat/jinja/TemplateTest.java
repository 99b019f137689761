package io.tiermem.chat.jinja;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.time.LocalDateTime;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Gatherers;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

class TemplateTest {
    // These two are as in write_results.py.
    private static final LocalDateTime NOW = LocalDateTime.of(2031, 3, 4, 0, 5, 6);
    private static final List<Map<String, String>> MESSAGES = List.of(
            message("system", "Be brief."),
            message("user", " Is 2 < 3? 🙂\n"),
            message("assistant", "<think>\nHm.\n</think>\n\nYes."));

    static Stream<Object[]> cases() throws IOException {
        try (InputStream in = TemplateTest.class.getResourceAsStream("/cases.txt")) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8)
                    .lines()
                    .filter(line -> !line.isEmpty() && !line.startsWith("#"))
                    .map(line -> line.replace('⏎', '\n'))
                    .gather(Gatherers.windowFixed(2))
                    .map(List::toArray);
        }
    }

    @ParameterizedTest
    @MethodSource("cases")
    void rendersAsJinja2DoesWhateverEditorSavedIt(String source, String result) {
        for (String saved : List.of(source, "\uFEFF" + source.replace("\n", "\r\n"))) {
            if (result.equals("  fails")) {
                assertThatThrownBy(() -> render(saved)).isInstanceOf(TemplateError.class);
            } else {
                assertThat("  «" + render(saved) + "»").isEqualTo(result);
            }
        }
    }

    @ParameterizedTest
    @CsvSource(delimiterString = " => ", quoteCharacter = '`', textBlock = """
        {% include 'other' %} => the tag 'include'
        {% for a in [] recursive %}{% endfor %} => a recursive loop
        {{ 'a' | wordwrap }} => the filter 'wordwrap'
        {{ 'ff' | int(base=16) }} => the argument 'base'
        {{ 1 is escaped }} => the test 'escaped'
        {{ 'a'.zfill(3) }} => the method 'zfill'
        {{ '{:>3}'.format(1) }} => a field of 'format'
        {{ '%x' % 1 }} => '%x'
        {{ strftime_now('%U') }} => '%U'
        {{ 2 ** 64 }} => more than 64 bits
        {{ [1] | select }} => printing a generator
        {{ range(*[1]) }} => spreading
        """)
    void refusesWhatItCannotDoExactly(String source, String cause) {
        assertThatThrownBy(() -> render(source))
                .isInstanceOf(TemplateError.class)
                .hasMessageContainingAll(cause, "not supported");
    }

    @ParameterizedTest
    @CsvSource(delimiterString = " => ", quoteCharacter = '`', textBlock = """
        {% macro m() %}{{ m() }}{% endmacro %}{{ m() }} => more than 100 deep
        {% macro m(a=m()) %}{% endmacro %}{{ m() }} => more than 100 deep
        {% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(60) }} => steps
        {{ range(10 ** 12) }} => a range has more
        {% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %} => steps
        {{ 'a' * 10 ** 12 }} => a text has more
        {{ [1] * 10 ** 12 }} => a list has more
        {{ ('a' * 10 ** 7).split('a') }} => a list has more
        {{ 'a' * 10 ** 6 + 'b' in 'a' * 10 ** 7 }} => steps
        {% for a in range(99) %}{% set ns.a = ns.a ~ ns.a %}{% endfor %} => a text has more
        {% for a in range(99) %}{% set ns.a = [ns.a, ns.a] %}{% endfor %}{{ ns.a == ns.a }} => steps
        {% for a in range(99999) %}{% set ns.a = [ns.a] %}{% endfor %}{{ ns.a }} => too deeply
        """)
    void aRunawayTemplateIsStopped(String source, String cause) {
        assertThatThrownBy(() -> render("{% set ns = namespace(a='a') %}" + source))
                .isInstanceOf(TemplateError.class)
                .hasMessageContaining(cause);
    }

    @Test
    void deepNestingIsAnError() {
        for (String source : List.of(
                "{{ " + "(".repeat(100_000) + " }}",
                "{% if 1 %}".repeat(100_000),
                "{{ 1" + "+1".repeat(200_000) + " }}")) {
            assertThatThrownBy(() -> render(source))
                    .isInstanceOf(TemplateError.class)
                    .hasMessageContaining("nested");
        }
    }

    private static String render(String source) {
        return Template.render(source, Map.of("messages", MESSAGES), NOW).text();
    }

    private static Map<String, String> message(String role, String content) {
        Map<String, String> message = new LinkedHashMap<>();
        message.put("role", role);
        message.put("content", content);
        return message;
    }
}

package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.report.Chart;
import io.tiermem.cli.report.Page;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The pages of {@code --report} hold the figures that their commands print, and names stay text. */
class ReportTest {
    private static final String MARKUP = "\"></script><img src=x onerror='alert(1)'><!-- &amp; %s";
    private static final String ESCAPED =
            "&quot;&gt;&lt;/script&gt;&lt;img src=x onerror='alert(1)'&gt;&lt;!-- &amp;amp; %s";

    @TempDir
    Path home;

    private final ObjectMapper mapper = new ObjectMapper();
    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();
    private String html = "";

    @Test
    void namesStayTextAndOnlyThePagesOwnScriptMayRun() throws IOException, NoSuchAlgorithmException {
        var axis = Chart.Axis.linear(MARKUP, MARKUP);
        var series = new Chart.Series(MARKUP, Chart.Style.POINTS, 0, List.of(1.0));
        html = new Page("generate", MARKUP, false)
                .section(MARKUP)
                .note(MARKUP)
                .quote(MARKUP)
                .list(List.of(MARKUP))
                .table(List.of(List.of(MARKUP, MARKUP)))
                .chart(new Chart(axis, axis, MARKUP, List.of(1.0), List.of(series)))
                .toHtml();
        assertThat(html)
                .contains("<h1>" + ESCAPED + "</h1>", "Permission is hereby granted", "default-src 'none'")
                .doesNotContain("<img", "<!--", "<link", "<script src", "url(", "<mark>")
                .containsOnlyOnce("</script");
        assertThat(values(chart(ESCAPED, 0), MARKUP)).containsExactly(1.0);
        byte[] hash = MessageDigest.getInstance("SHA-256")
                .digest(between(html, "<script>", "</script>").getBytes(UTF_8));
        assertThat(between(html, "script-src 'sha256-", "'"))
                .isEqualTo(Base64.getEncoder().encodeToString(hash));
    }

    @Test
    void planDrawsTheStepThatItEstimated() throws IOException {
        JsonNode plan = report(
                "plan --weights 4GB --layers 8 --hbm 2GB@1000GB/s --cxl 64GB@32GB/s --batch 1,64 --page-size 32MiB");
        assertThat(html.lines().filter(line -> line.contains("<h2>"))).allMatch(line -> line.contains("emulated"));
        assertThat(numbers(chart("Cost by batch size", 0).at("/series/0/values")))
                .containsExactly(
                        plan.at("/configurations/0/batches/0/cost_per_million_tokens")
                                .asDouble(),
                        plan.at("/configurations/0/batches/1/cost_per_million_tokens")
                                .asDouble());
        JsonNode engine = chart("Transfers beside compute", 0);
        assertLast(numbers(engine.get("xs")), plan.get("seconds_per_step").asDouble());
        assertLast(
                values(engine, "Stalled"), plan.get("stalled_seconds_per_step").asDouble());
        assertLast(
                values(engine, "Computing"),
                plan.get("compute_seconds_per_step").asDouble());
        List<Double> read = values(chart("Transfers beside compute", 1), "From CXL");
        assertLast(
                read,
                read.getFirst() + plan.at("/placement/cxl/read_bytes_per_step").asDouble() / 1e9);
        assertLast(values(chart("Occupancy", 0), "HBM budget"), 2);
    }

    @Test
    void replayDrawsEachPolicyAtEachCapacity() throws IOException {
        Files.write(
                home.resolve("a&b.jsonl"),
                Stream.of(1, 1, 2, 1).map(id -> "{\"hash_ids\": [" + id + "]}").toList());
        report("replay @a&b.jsonl --blocks 1");
        assertThat(html).contains("a&amp;b.jsonl</h1>");
        JsonNode chart = chart("Hit rate by capacity", 0);
        assertThat(numbers(chart.get("xs"))).containsExactly(1.0, 2.0);
        assertThat(values(chart, "LRU")).containsExactly(25.0, 50.0);
        assertThat(values(chart, "Optimal")).containsExactly(50.0, 50.0);
        assertThat(values(chart("Hit rate and occupancy", 0), "Hit rate")).containsExactly(0.0, 100.0, 0.0, 0.0);
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void generateDrawsWhatTheTiersHeld() throws IOException {
        JsonNode result = report("generate --model demo --tokens 3 --prompt <b>");
        assertThat(html).contains("<blockquote>&lt;b&gt;</blockquote>").doesNotContain("<mark>");
        assertLast(
                values(chart("Occupancy", 0), "DRAM"),
                result.at("/tiers/dram/bytes").asDouble() / (1 << 20));
        assertThat(values(chart("Time of each token", 0), "Time")).hasSize(2);
    }

    /** Each command would fail in another way if it had started. */
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "generate --model ./absent --report @absent/r.html | folder does not exist",
                "replay absent --blocks 1 --report @               | it is a folder",
                "plan --report @trace.jsonl/r.html                 | folder does not exist",
                "replay @trace.jsonl --blocks 1 --report @trace.jsonl | would overwrite",
                "replay absent --blocks 1 --report @old.html       | cannot find",
                "replay absent --blocks 1 --report @new.html       | cannot find",
            })
    void aBadPathFailsFirstAndAFailureChangesNoFile(String command, String problem) throws IOException {
        Path trace = Files.writeString(home.resolve("trace.jsonl"), "{\"hash_ids\": [1]}");
        Path old = Files.writeString(home.resolve("old.html"), "old");
        assertThat(run(command)).isEqualTo(1);
        assertThat(err.toString()).hasLineCount(1).contains(problem);
        assertThat(out.toString()).isEmpty();
        assertThat(home.toFile().list()).containsExactlyInAnyOrder("trace.jsonl", "old.html");
        assertThat(trace).content().contains("hash_ids");
        assertThat(old).hasContent("old");
    }

    /** A leading {@code @} stands for the test's folder. */
    private int run(String command) {
        var environment = new Environment(Map.of("HOME", home.toString(), "HF_HUB_OFFLINE", "1"));
        return new Cli(new Terminal(new PrintWriter(out), new PrintWriter(err), 0), environment)
                .run(Stream.of(command.split(" "))
                        .map(word -> word.startsWith("@")
                                ? home.resolve(word.substring(1)).toString()
                                : word)
                        .toArray(String[]::new));
    }

    private JsonNode report(String command) throws IOException {
        assertThat(run(command + " --json --report @report.html")).as("%s", err).isZero();
        html = Files.readString(home.resolve("report.html"));
        return mapper.readTree(out.toString());
    }

    private JsonNode chart(String heading, int index) throws IOException {
        String figure = between(html, "<h2>" + heading, "</section>").split("<figure", -1)[index + 1];
        return mapper.readTree(between(figure, "data-chart=\"", "\"")
                .replace("&quot;", "\"")
                .replace("&lt;", "<")
                .replace("&gt;", ">")
                .replace("&amp;", "&"));
    }

    private static String between(String text, String start, String end) {
        assertThat(text).contains(start);
        int from = text.indexOf(start) + start.length();
        return text.substring(from, text.indexOf(end, from));
    }

    private static List<Double> values(JsonNode chart, String label) {
        return numbers(chart.get("series")
                .valueStream()
                .filter(series -> series.get("label").asText().equals(label))
                .findFirst()
                .orElseThrow()
                .get("values"));
    }

    private static List<Double> numbers(JsonNode array) {
        return array.valueStream().map(JsonNode::asDouble).toList();
    }

    private static void assertLast(List<Double> values, double expected) {
        assertThat(values.getLast()).isPositive().isCloseTo(expected, withinPercentage(0.01));
    }
}

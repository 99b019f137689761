package io.tiermem.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.cli.CliTest.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class RoutingReplayTest {
    static final String HEADER = "token,layer,expert,bytes\n";

    @TempDir
    Path folder;

    Result replay(String csv, String... options) throws IOException {
        String file = Files.writeString(folder.resolve("routing.csv"), csv).toString();
        return CliTest.run(
                Map.of(),
                Stream.concat(Stream.of("replay", file, "--json"), Stream.of(options))
                        .toArray(String[]::new));
    }

    long read(String csv, String dram, String policy) throws IOException {
        return replay(csv, "--dram", dram, "--policy", policy)
                .json()
                .required("bytes_read_per_token")
                .asLong();
    }

    /** Each of 20 tokens uses the one expert of each of three layers, in rows of a given format. */
    static String loop(String format) {
        return IntStream.range(0, 60)
                .mapToObj(i -> format.formatted(i / 3, i % 3))
                .collect(Collectors.joining());
    }

    @Test
    void aLoopLargerThanTheCacheDefeatsLruAlone() throws IOException {
        String csv = HEADER + loop("%d,%d,0,1000000\n");
        assertThat(read(csv, "2MB", "lru")).isEqualTo(3_000_000);
        assertThat(read(csv, "2MB", "optimal")).isEqualTo(1_500_000);
        assertThat(read(csv, "3MB", "default")).isZero();
    }

    @Test
    void theDefaultLearnsThatTokensAlternate() throws IOException {
        var csv = new StringBuilder(HEADER);
        var random = new SplittableRandom(1);
        for (int token = 0; token < 200; token++) {
            for (int layer = 0; layer < 8; layer++) {
                int topic = 100 + token / 20 * 2 + token % 2;
                for (int expert : new int[] {topic, random.nextInt(100)}) {
                    csv.append("%d,%d,%d,1000\n".formatted(token, layer, expert));
                }
            }
        }
        assertThat(read(csv.toString(), "20000B", "default")).isLessThan(read(csv.toString(), "20000B", "lru") * 3 / 4);
    }

    static Stream<Arguments> spellings() {
        return Stream.of(
                Arguments.of("\uFEFFToken,Layer,Expert,Bytes\r\n", "%d,%d,0,1000000\r\n"),
                Arguments.of("# " + HEADER, "%d,%d,0.000000000000000000e+00,1.000000000000000000e+06\n"),
                Arguments.of("A title\n\ntoken;layer;expert;bytes\n", "%d;%d;0;1.000.000\n;;;\n"),
                Arguments.of("bytes\tnote\ttoken\tlayer\texpert\n", "1000000.0\tx\t%d\t%d\t0\n"),
                Arguments.of("\"token\", \"layer\", \"expert\", \"bytes\"\n", "%d, %d, 0, \"1,000,000\"\n"));
    }

    @ParameterizedTest
    @MethodSource("spellings")
    void aTraceAsSpreadsheetsSaveItReadsTheSame(String header, String row) throws IOException {
        assertThat(read(header + loop(row), "2MB", "lru")).isEqualTo(3_000_000);
    }

    @Test
    void mistakesAreNamed() throws IOException {
        String good = HEADER + loop("%d,%d,0,1000000\n");
        replay(good).assertFails(2, "--dram");
        replay(good, "--blocks", "5").assertFails(2, "--dram");
        replay(good, "--dram", "1KiB").assertFails(1, "the minimum is 1MiB");
        replay(loop("%d,%d,0,1\n"), "--dram", "1G").assertFails(1, "no header");
        replay(HEADER + "0,0,0,1\n", "--dram", "1G").assertFails(1, "only 1 tokens");
        replay(good + "20,0,1,1.234\n", "--dram", "1G").assertFails(1, "line 62", "'1.234'");
        replay(good + "20,0,1,3.06E+06\n", "--dram", "1G").assertFails(1, "line 62", "plain digits");
        replay(good + "#DIV/0!,0,1,5\n", "--dram", "1G").assertFails(1, "line 62", "'#DIV/0!'");
        replay(good + "# A comment\n#N/A,0,1,5\n", "--dram", "1G").assertFails(1, "line 63", "'#N/A'");
        replay(good + "20,0,0,5\n", "--dram", "1G").assertFails(1, "line 62", "one size");
        replay(good + "3,0,0,1000000\n", "--dram", "1G").assertFails(1, "line 62", "sort the rows");
    }

    @Test
    void theReportComparesThePolicies() throws IOException {
        Path page = folder.resolve("page.html");
        replay(HEADER + loop("%d,%d,0,1000000\n"), "--dram", "2MB", "--report", page.toString())
                .json();
        assertThat(page).content().contains("Reads by capacity", "Optimal");
    }
}

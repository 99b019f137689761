package io.tiermem.cli.hub;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.nio.file.Path;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RateLimitTest {
    @TempDir
    Path home;

    private final RecordingDisplay display = new RecordingDisplay();
    private MockHub hub;

    @BeforeEach
    void publishAModel() throws IOException {
        hub = new MockHub();
        hub.put("tiny-Q4_K_M.gguf", "weights");
    }

    @AfterEach
    void stop() {
        hub.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"GET /api/.*", "HEAD .*config.json", "HEAD .*gguf", "GET /acme/.*gguf", "GET /tiny.*gguf"})
    void waitsAtEveryKindOfRequestAndSaysSo(String request) {
        hub.interrupt(request, 2, 429, Map.of("Retry-After", "7"));

        assertThat(fetch()).hasContent("weights");
        assertThat(display.waits).containsExactly(7L, 7L);
        assertThat(display.notes)
                .contains("127.0.0.1 is limiting requests (HTTP 429); waiting 7 s before trying again");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            429 | Retry-After | 300                                                   | 300
            429 | Retry-After | 2.5                                                   | 3
            429 | Retry-After | 0                                                     | 1
            429 | Retry-After | Wed, 21 Oct 2015 07:28:00 GMT                         | 1
            429 | Retry-After | soon                                                  | 1
            503 | Retry-After | 20                                                    | 20
            429 | RateLimit   | "api";r=0;t=55                                        | 55
            429 | RateLimit   | "day";r=900;t=8000, "a"; r=0; t=9, "resolvers";r=0;t=40 | 40
            """)
    void waitsAsTheReplySays(int status, String header, String value, long seconds) {
        hub.interrupt(".*", 1, status, Map.of(header, value));

        fetch();

        assertThat(display.waits).containsExactly(seconds);
    }

    @Test
    void waitsUntilADate() {
        var date = ZonedDateTime.now(ZoneOffset.UTC).plusSeconds(300);
        hub.interrupt(".*", 1, 429, Map.of("Retry-After", DateTimeFormatter.RFC_1123_DATE_TIME.format(date)));

        fetch();

        assertThat(display.waits).singleElement().matches(seconds -> seconds > 100 && seconds <= 300);
    }

    @Test
    void backsOffWithoutAdviceAndThenGivesUp() {
        hub.interrupt("GET /tiny.*", 100, 429, Map.of());

        assertThatThrownBy(this::fetch).hasMessageContainingAll("HTTP 429", "after 5 waits", "set HF_TOKEN");
        assertThat(display.waits).containsExactly(1L, 2L, 4L, 8L, 16L);
    }

    @ParameterizedTest
    @CsvSource({"3600, 0", "200, 1"})
    void startsNoWaitThatPassesTheLimit(String seconds, int waits) {
        hub.interrupt(".*", 100, 429, Map.of("Retry-After", seconds));

        assertThatThrownBy(this::fetch)
                .isInstanceOf(HubException.class)
                .hasMessageContainingAll("a wait of " + seconds + " s", "limit of 360 s");
        assertThat(display.waits).hasSize(waits);
    }

    private Path fetch() {
        var environment = new Environment(Map.of("HOME", home.toString(), "HF_ENDPOINT", hub.endpoint()));
        return new Hub(environment, MockHub.MODEL).fetch(display, _ -> {});
    }
}

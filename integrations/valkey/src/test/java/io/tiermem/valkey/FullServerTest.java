package io.tiermem.valkey;

import static io.tiermem.valkey.Blocks.STRIPED;
import static io.tiermem.valkey.Blocks.chain;
import static io.tiermem.valkey.Blocks.key;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.valkey.servers.LocalServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Servers of 4 MiB that hide CONFIG, as managed ones do. Thirty blocks are 9 MB. */
@NeedsServer
class FullServerTest {
    private final ByteArrayOutputStream log = new ByteArrayOutputStream();
    private final PrintStream standardError = System.err;

    @TempDir
    Path folder;

    @BeforeEach
    void captureTheLog() {
        System.setErr(new PrintStream(log, true, UTF_8));
    }

    @AfterEach
    void releaseTheLog() {
        System.setErr(standardError);
    }

    @ParameterizedTest
    @ValueSource(strings = {"volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"})
    void aVolatilePolicyEvictsBlocks(String policy) throws IOException {
        try (var server = server(policy);
                var blocks = new Blocks(server.uri(), STRIPED)) {
            server.call("SET", "foreign", "x");
            assertThat(chain(30)).allMatch(blocks::write);
            assertThat(server.call("KEYS", "*")).hasSizeBetween(6, 6 * 14).contains("foreign");
            assertThat(log.toString(UTF_8)).doesNotContain("is full");
        }
    }

    @Test
    void warnsOnceOfAServerThatEvictsNothing() throws IOException {
        try (var server = server("noeviction");
                var blocks = new Blocks(server.uri(), STRIPED)) {
            assertThat(chain(30).stream().filter(blocks::write).count()).isLessThan(15);
            assertThat(log.toString(UTF_8))
                    .containsOnlyOnce(server.seed() + " is full")
                    .contains("allkeys-lru");
        }
    }

    @Test
    void blocksThatWereStoredWithoutAnExpiryBecomeEvictable() throws IOException {
        try (var server = server("volatile-lru");
                var blocks = new Blocks(server.uri(), STRIPED)) {
            server.call("SET", "foreign", "x");
            fillWithoutExpiry(server, blocks);
            LocalServer.await("room", () -> chain(30).stream().allMatch(blocks::write));
            assertThat(server.call("TTL", "foreign")).containsExactly("-1");
        }
    }

    @Test
    void saysWhenItMayNotSetAnExpiry() throws IOException {
        try (var server = server("volatile-lru");
                var blocks = new Blocks(server.uri(), STRIPED)) {
            server.call("ACL", "SETUSER", "default", "-pexpire");
            fillWithoutExpiry(server, blocks);
            assertThat(blocks.write(key(0))).isFalse();
            LocalServer.await("the warning", () -> log.toString(UTF_8).contains("refuses SCAN or PEXPIRE"));
        }
    }

    @Test
    void theUriLimitsABlocksLife() throws IOException {
        try (var server = server("volatile-lru");
                var blocks = new Blocks(server.uri() + "&ttl=2h", 8)) {
            assertThat(blocks.write(key(0))).isTrue();
            assertThat(Long.parseLong(server.call("TTL", blocks.name(key(0), 0)).getFirst()))
                    .isBetween(7000L, 7200L);
        }
    }

    private LocalServer server(String policy) throws IOException {
        return new LocalServer(
                folder, "--maxmemory", "4mb", "--maxmemory-policy", policy, "--rename-command", "CONFIG", "");
    }

    /** One script writes them all, which takes the server well past its limit. */
    private static void fillWithoutExpiry(LocalServer server, Blocks blocks) throws IOException {
        var command = new ArrayList<>(List.of(
                "EVAL",
                "for _, key in ipairs(KEYS) do redis.call('SET', key, string.rep('x', 50000)) end return 1",
                "100"));
        for (int number = 100; number < 200; number++) {
            command.add(blocks.name(key(number), 0));
        }
        server.call(command.toArray(String[]::new));
    }
}

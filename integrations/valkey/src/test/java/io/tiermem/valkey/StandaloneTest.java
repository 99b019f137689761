package io.tiermem.valkey;

import static io.tiermem.valkey.Blocks.STRIPED;
import static io.tiermem.valkey.Blocks.chain;
import static io.tiermem.valkey.Blocks.failure;
import static io.tiermem.valkey.Blocks.key;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.valkey.servers.LocalServer;
import io.tiermem.valkey.servers.SlowLink;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@NeedsServer
class StandaloneTest {
    private LocalServer server;
    private Blocks blocks;

    @BeforeEach
    void start(@TempDir Path folder) throws IOException {
        server = new LocalServer(folder);
        blocks = new Blocks(server.uri(), STRIPED);
    }

    @AfterEach
    void stop() {
        blocks.close();
        server.close();
    }

    @Test
    void aBlockMayBeLargerThanTheBytesInFlightAndIsAMissAtAnotherSize() {
        try (var large = new Blocks(server.uri(), (9 << 20) + 7)) {
            assertThat(large.write(key(0)) && large.read(key(0))).isTrue();
            assertThat(blocks.read(key(0))).isFalse();
        }
    }

    /** The sample follows docs/kv-format.md. */
    @Test
    void keepsVersion1() throws IOException {
        String name = "tiermem:1:0000000000000001:0000000000000002000000000000000300000000000000040000000000000005"
                + ":9:0{48756}";
        String header = "544d5601" + "00000000" + "0000000000000001" + "0000000000000002" + "0000000000000003"
                + "0000000000000004" + "0000000000000005" + "0000000000000009" + "0466e8993684f7d1";
        String value = new String(HexFormat.of().parseHex(header), ISO_8859_1) + "123456789";
        var key = new BlockKey(1, 2, 3, 4, 5);
        MemorySegment block = Arena.ofAuto().allocateFrom("123456789").asSlice(0, 9);
        try (var small = new Blocks(server.uri(), 9)) {
            assertThat(small.pool().write(key, block, null).join()).isTrue();
            assertThat(server.call("GET", name)).containsExactly(value);
            assertThat(small.pool().read(key, block.fill((byte) 0)).join()).isTrue();
            assertThat(block.toArray(JAVA_BYTE)).asString(ISO_8859_1).isEqualTo("123456789");
        }
    }

    /** Commit 0c7ff09 wrote the sample. A line has a stripe's name and header, and byte i of the block is i % 251. */
    @Test
    void opensAStripedSampleOfVersion1() throws IOException {
        byte[] bytes = new byte[STRIPED];
        for (int index = 0; index < STRIPED; index++) {
            bytes[index] = (byte) (index % 251);
        }
        List<String> stripes = Files.readAllLines(Path.of("src/test/resources/valkey-format-1.txt"));
        for (int stripe = 0; stripe < stripes.size(); stripe++) {
            String[] fields = stripes.get(stripe).split(" ", 2);
            String header = new String(HexFormat.of().parseHex(fields[1]), ISO_8859_1);
            String body = new String(bytes, ISO_8859_1).substring(stripe * STRIPED / 6, (stripe + 1) * STRIPED / 6);
            server.call("SET", fields[0], header + body);
        }
        var key = new BlockKey(-1, -2, 3, 4, 5);
        MemorySegment block = blocks.empty();
        assertThat(blocks.pool().lookup(List.of(key)).join()).isOne();
        assertThat(blocks.pool().read(key, block).join()).isTrue();
        assertThat(block.mismatch(MemorySegment.ofArray(bytes))).isEqualTo(-1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"missing", "flipped", "longer", "list", "of another block", "moved", "of another write"})
    void aBadStripeIsAMissUntilItIsWrittenAgain(String fault) throws IOException {
        String name = blocks.name(key(0), 2);
        blocks.pool().write(key(0), blocks.content(key(9)), null).join();
        server.call("COPY", name, "earlier");
        assertThat(blocks.write(key(0)) && blocks.write(key(1))).isTrue();
        switch (fault) {
            case "missing" -> server.call("DEL", name);
            case "flipped" -> server.call("BITFIELD", name, "INCRBY", "u1", "9999", "1");
            case "longer" -> server.call("APPEND", name, "x");
            case "list" -> {
                server.call("DEL", name);
                server.call("LPUSH", name, "x");
            }
            case "of another block" -> server.call("COPY", blocks.name(key(1), 2), name, "REPLACE");
            case "moved" -> server.call("COPY", blocks.name(key(0), 1), name, "REPLACE");
            default -> server.call("RENAME", "earlier", name);
        }
        assertThat(blocks.read(key(0))).isFalse();
        assertThat(blocks.write(key(0)) && blocks.read(key(0))).isTrue();
    }

    @Test
    void theServerExpiresEveryStripe() throws IOException {
        blocks.pool().write(key(0), blocks.empty(), Duration.ofHours(1)).join();
        for (int stripe = 0; stripe < 6; stripe++) {
            assertThat(Long.parseLong(
                            server.call("TTL", blocks.name(key(0), stripe)).getFirst()))
                    .isBetween(3000L, 3600L);
        }
        blocks.pool().write(key(0), blocks.empty(), Duration.ofNanos(1)).join();
        LocalServer.await("expiry", () -> server.call("KEYS", "*").isEmpty());
    }

    @Test
    void deletesOneTenantAndNothingElse() throws IOException {
        server.call("SET", "foreign", "x");
        try (var small = new Blocks(server.uri(), 8)) {
            assertThat(blocks.write(key(1, 0)) && blocks.write(key(2, 0)) && small.write(key(1, 0)))
                    .isTrue();
            blocks.pool().delete(1).join();
        }
        assertThat(blocks.read(key(2, 0))).isTrue();
        assertThat(server.call("KEYS", "*")).hasSize(7).contains("foreign");
    }

    @Test
    void databasesAreApart() {
        try (var other = new Blocks(server.uri().replace("?", "/3?"), STRIPED)) {
            assertThat(other.write(key(0)) && other.read(key(0))).isTrue();
            assertThat(blocks.read(key(0))).isFalse();
        }
    }

    @Test
    void aFullServerDeclinesWritesAndServesReads() throws IOException {
        server.call("CONFIG", "SET", "maxmemory", "4mb");
        long stored = chain(30).stream().filter(blocks::write).count();
        assertThat(stored).isBetween(1L, 14L);
        assertThat(chain(30).stream().filter(blocks::read).count()).isEqualTo(stored);
        assertThat(server.call("KEYS", "*")).hasSize(6 * (int) stored);
    }

    @Test
    void reconnectsToAServerThatStartsLateOrAgain() throws IOException {
        blocks.awaitService();
        server.kill();
        try (var late = new Blocks(server.uri(), STRIPED)) {
            assertThat(failure(late.pool().lookup(chain(1)))).hasMessageContaining(server.seed());
            assertThat(failure(blocks.pool().read(key(0), blocks.empty()))).hasMessageContaining(server.seed());
            server.restart();
            late.awaitService();
            blocks.awaitService();
        }
    }

    @Test
    void givesUpOnASilentServer() throws IOException {
        try (var hasty = new Blocks("valkey://" + server.seed() + "?timeout=200ms", STRIPED)) {
            hasty.awaitService();
            server.pause();
            assertThat(failure(hasty.pool().read(key(-1), hasty.empty())).reason())
                    .isEqualTo(Reason.TIMEOUT);
            server.resume();
            hasty.awaitService();
        }
    }

    @Test
    void aLateReplyLeavesTheSegmentAlone() throws IOException {
        try (var link = new SlowLink(server, Integer.MAX_VALUE)) {
            Address address = Address.parse("valkey://" + link.seed() + "?timeout=20s", System::getenv);
            try (var hasty =
                    new Blocks(new ValkeyPool(address, new Format(STRIPED), Duration.ofMillis(400)), STRIPED)) {
                hasty.awaitService();
                MemorySegment into = hasty.empty();
                link.rate(STRIPED);
                assertThat(failure(hasty.pool().read(key(-1), into)).reason()).isEqualTo(Reason.TIMEOUT);
                into.fill((byte) 0);
                link.rate(Integer.MAX_VALUE);
                hasty.awaitService(); // Replies come in order, so the late ones are through.
                assertThat(into.mismatch(hasty.empty())).isEqualTo(-1);
            }
        }
    }

    @Test
    void closingEndsEveryCallAndThread() throws IOException {
        blocks.awaitService();
        server.pause();
        var calls = chain(100).stream()
                .map(key -> blocks.pool().write(key, blocks.empty(), null))
                .toList();
        blocks.close();
        assertThat(calls).allMatch(CompletableFuture::isCompletedExceptionally);
        assertThat(failure(blocks.pool().lookup(chain(1)))).hasMessageContaining("closed");
        LocalServer.await(
                "the threads to end",
                () -> Thread.getAllStackTraces().keySet().stream()
                        .noneMatch(thread -> thread.getName().matches(".*(lettuce|valkey).*")));
    }

    @Test
    void blockBytesStayOffTheHeap() {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        try (var large = new Blocks(server.uri(), 6 << 20)) {
            large.awaitService();
            MemorySegment block = large.empty();
            long before = threads.getTotalThreadAllocatedBytes();
            for (BlockKey key : chain(8)) {
                assertThat(large.pool().write(key, block, null).join()).isTrue();
                assertThat(large.pool().read(key, block).join()).isTrue();
            }
            assertThat(threads.getTotalThreadAllocatedBytes() - before).isLessThan(8 * block.byteSize() / 10);
        }
    }
}

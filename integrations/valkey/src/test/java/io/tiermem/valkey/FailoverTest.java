package io.tiermem.valkey;

import static io.tiermem.valkey.Blocks.STRIPED;
import static io.tiermem.valkey.Blocks.chain;
import static io.tiermem.valkey.Blocks.failure;
import static io.tiermem.valkey.Blocks.key;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.valkey.servers.LocalServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** A primary and its replica, without a cluster. */
@NeedsServer
class FailoverTest {
    @TempDir
    Path folder;

    private LocalServer first;
    private LocalServer second;

    @BeforeEach
    void start() throws IOException {
        first = new LocalServer(folder);
        second = new LocalServer(folder);
    }

    @AfterEach
    void stop() {
        first.close();
        second.close();
    }

    @Test
    void leavesADemotedServerAndComesBack() throws IOException {
        try (var blocks = new Blocks(uri(first, second), STRIPED)) {
            assertThat(blocks.write(key(0))).isTrue();
            second.follow(first);
            second.call("REPLICAOF", "NO", "ONE");
            first.follow(second);
            assertThat(failure(blocks.pool().write(key(1), blocks.empty(), null)))
                    .hasMessageContaining("READONLY");
            blocks.awaitService();
            assertThat(blocks.read(key(0))).isTrue();

            first.call("REPLICAOF", "NO", "ONE");
            second.kill();
            blocks.awaitService();
        }
    }

    @Test
    void prefersAPrimaryAndReadsFromALoneReplica() throws IOException {
        second.follow(first);
        try (var both = new Blocks(uri(second, first), STRIPED);
                var alone = new Blocks(uri(second), STRIPED)) {
            assertThat(both.write(key(0))).isTrue();
            LocalServer.await("the copy", () -> alone.read(key(0)));
            assertThat(failure(alone.pool().delete(2))).hasMessageContaining("list the primary too");
            LocalServer.await("a read", () -> alone.read(key(0)));
        }
    }

    @Test
    void followsASentinelWhileTheOldPrimaryStillTakesWrites() throws IOException {
        second.follow(first);
        try (var dead = LocalServer.sentinel(folder, "kv", first);
                var sentinel = LocalServer.sentinel(folder, "kv", first)) {
            dead.kill();
            try (var blocks = new Blocks(uri(dead, sentinel).replace("?", "/3?sentinel=kv&"), STRIPED)) {
                assertThat(blocks.write(key(0))).isTrue();
                LocalServer.await(
                        "the copy",
                        () -> second.call("INFO", "keyspace").getFirst().contains("db3:keys=6"));
                // The sentinel can no longer demote the old primary or drop its clients, as in a partition.
                first.call("ACL", "SETUSER", "default", "-slaveof", "-replicaof", "-multi", "-client|kill");
                LocalServer.await(
                        "the failover",
                        () -> !sentinel.call("SENTINEL", "FAILOVER", "kv").isEmpty());
                LocalServer.await(
                        "the new primary",
                        () -> second.call("CLIENT", "LIST")
                                .getFirst()
                                .lines()
                                .anyMatch(client -> client.contains("db=3") && client.contains("cmd=unlink")));
                assertThat(first.call("ROLE")).startsWith("master");

                sentinel.kill();
                first.kill();
                blocks.awaitService();
                assertThat(blocks.read(key(0))).isTrue();
                assertThat(failure(blocks.pool().delete(1))).hasMessageContaining("no sentinel confirms");
            }
        }
    }

    @Test
    void namesMistakesWithSentinels() throws IOException {
        try (var sentinel = LocalServer.sentinel(folder, "kv", first);
                var unnamed = new Blocks(sentinel.uri(), 8);
                var misnamed = new Blocks(sentinel.uri() + "&sentinel=vk", 8);
                var misplaced = new Blocks(first.uri() + "&sentinel=kv", 8)) {
            assertThat(failure(unnamed.pool().lookup(chain(1)))).hasMessageContaining("add sentinel=NAME");
            assertThat(failure(misnamed.pool().lookup(chain(1)))).hasMessageContaining("no such primary");
            assertThat(failure(misplaced.pool().lookup(chain(1)))).hasMessageContaining("no sentinel");
        }
    }

    /** Managed services fail over in this way. Only Linux has a second loopback address. */
    @Test
    @EnabledOnOs(OS.LINUX)
    void resolvesTheNameAgain() throws IOException {
        Path hosts = Files.writeString(folder.resolve("hosts"), "127.0.0.1 pool.test");
        assertThat(Programs.java("-Djdk.net.hosts.file=" + hosts, "-Dsun.net.inetaddr.ttl=0", Renamed.class.getName()))
                .contains("It moved");
    }

    /** Moves a name to another server, in a JVM that takes its names from a file. */
    static final class Renamed {
        private Renamed() {}

        public static void main(String[] arguments) throws IOException {
            Path hosts = Path.of(System.getProperty("jdk.net.hosts.file"));
            try (var old = new LocalServer(hosts.getParent());
                    var _ = new LocalServer(hosts.getParent(), "--bind", "127.0.0.2", "--port", "" + old.port());
                    var blocks = new Blocks(old.uri().replace("127.0.0.1", "pool.test"), 8)) {
                blocks.awaitService();
                old.call("REPLICAOF", "127.0.0.2", "" + old.port());
                failure(blocks.pool().write(key(0), blocks.empty(), null));
                // The name lags behind the failover, so the client first finds the same server again.
                LocalServer.await(
                        "a new connection",
                        () -> old.call("CLIENT", "LIST").getFirst().contains("cmd=unlink"));
                Files.writeString(hosts, "127.0.0.2 pool.test");
                blocks.awaitService();
                System.out.println("It moved");
            }
        }
    }

    private static String uri(LocalServer... servers) {
        return "valkey://" + Stream.of(servers).map(LocalServer::seed).collect(joining(",")) + "?timeout=20s";
    }
}

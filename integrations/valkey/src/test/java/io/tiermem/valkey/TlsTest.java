package io.tiermem.valkey;

import static io.tiermem.valkey.Blocks.STRIPED;
import static io.tiermem.valkey.Blocks.chain;
import static io.tiermem.valkey.Blocks.failure;
import static io.tiermem.valkey.Blocks.key;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.tiermem.api.TierMemException;
import io.tiermem.valkey.servers.LocalCluster;
import io.tiermem.valkey.servers.LocalServer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** OpenSSL makes the keys, in the forms that users have. The servers' certificate names localhost and no address. */
@NeedsServer
class TlsTest {
    @TempDir
    static Path folder;

    private final List<Integer> ports = new ArrayList<>();

    @BeforeAll
    static void makeCertificates() throws IOException {
        String curve = "ec -pkeyopt ec_paramgen_curve:prime256v1";
        for (String pair : List.of("server " + curve, "ec " + curve, "stranger " + curve, "rsa rsa:2048")) {
            String[] words = pair.split(" ", 2);
            Programs.openssl(
                    folder,
                    ("req -x509 -nodes -newkey %2$s -subj /CN=%1$s -keyout %1$s.key -out %1$s.crt"
                                    + " -addext subjectAltName=DNS:localhost")
                            .formatted(words[0], words[1]));
        }
        Programs.openssl(folder, "pkey -traditional -in ec.key -out ec.bare");
        Programs.openssl(folder, "pkey -traditional -in rsa.key -out rsa.bare");
        Programs.openssl(folder, "pkey -aes256 -passout pass:hunter2 -in ec.key -out ec.locked");
        Programs.openssl(folder, "pkey -traditional -aes256 -passout pass:hunter2 -in rsa.key -out rsa.locked");
        Programs.openssl(folder, "x509 -in server.crt -outform der -out server.der");
        Files.writeString(folder.resolve("trusted"), text("server.crt") + text("ec.crt") + text("rsa.crt"));
        Files.writeString(folder.resolve("both"), "\uFEFF" + (text("ec.key") + text("ec.crt")).replace("\n", "\r\n"));
    }

    @Test
    void checksTheAuthorityAndTheName() throws IOException {
        try (var _ = server("no")) {
            assertWorks(uri("localhost", "ca-file=./server.crt"));
            assertWorks(uri("localhost", "ca-file=./server.der"));
            assertWorks(uri("127.0.0.1", "ca-file=./server.crt&tls-name=localhost"));
            assertFails(uri("127.0.0.1", "ca-file=./server.crt"), "tls-name=NAME");
            assertFails(uri("127.0.0.1", "ca-file=./server.crt&tls-name=other.invalid"), "tls-name=NAME");
            assertFails(uri("127.0.0.1", "ca-file=./stranger.crt&tls-name=localhost"), "ca-file");
            assertFails(uri("localhost", "ttl=1d"), "ca-file");
        }
    }

    @Test
    void aClusterMayAnnounceAddresses() throws IOException {
        try (var cluster = new LocalCluster(folder, 2, () -> options("yes") + " --tls-cluster yes")) {
            String files = "ca-file=./server.crt&cert-file=./both";
            assertWorks(uri("localhost", files));
            assertWorks(uri("127.0.0.1", files + "&tls-name=localhost"));
            assertFails(uri("127.0.0.1", files), "tls-name=NAME");

            // The node's certificate now comes from a trusted authority, but is for another name.
            Programs.openssl(folder, "req -x509 -key ec.key -subj /CN=other.invalid -out other.crt");
            Files.writeString(folder.resolve("two"), text("server.crt") + text("other.crt"));
            cluster.nodes()
                    .getLast()
                    .call("CONFIG", "SET", "tls-cert-file", "../other.crt", "tls-key-file", "../ec.key");
            try (var blocks = new Blocks(uri("localhost", "ca-file=./two&cert-file=./both"), STRIPED)) {
                failure(blocks.pool().write(key(0), blocks.empty(), null));
                assertThat(cluster.nodes().getLast().call("KEYS", "*")).isEmpty();
            }
        }
    }

    @Test
    void aSentinelMayAnnounceAnAddress() throws IOException {
        try (var primary = new LocalServer(folder, (options("yes") + " --tls-replication yes").split(" ", -1));
                var sentinel = LocalServer.sentinel(
                        folder, "plain", primary, options("yes").split("--", -1))) {
            sentinel.call("SENTINEL", "MONITOR", "kv", "127.0.0.1", "" + ports.removeFirst(), "1");
            assertWorks(uri("localhost", "ca-file=./server.crt&cert-file=./both&sentinel=kv"));
        }
    }

    @Test
    void showsAClientCertificateInEachForm() throws IOException {
        try (var _ = server("yes")) {
            String uri = uri("localhost", "ca-file=./server.crt");
            for (String key : List.of("ec.key", "ec.bare", "rsa.key", "rsa.bare")) {
                assertWorks(uri + paths("&cert-file=./" + key.replaceFirst("\\..*", ".crt") + "&key-file=./" + key));
            }
            assertFails(uri, "client certificate");
            assertFails(uri + paths("&cert-file=./stranger.crt&key-file=./stranger.key"), "client certificate");
        }
    }

    @Test
    void aRenewedCertificateTakesEffect() throws IOException {
        Path file = Files.writeString(folder.resolve("renewed"), text("stranger.crt") + text("stranger.key"));
        try (var _ = server("yes");
                var blocks = new Blocks(uri("localhost", "ca-file=./server.crt&cert-file=./renewed"), 8)) {
            failure(blocks.pool().lookup(chain(1)));
            Files.writeString(file, text("both"));
            blocks.awaitService();
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            cert-file=./ec.crt                         | key-file=PATH
            cert-file=./ec.key&key-file=./ec.crt       | without certificates
            cert-file=./ec.crt&key-file=./stranger.key | not that of the first certificate
            cert-file=./ec.crt&key-file=./rsa.bare     | not that of the first certificate
            cert-file=./ec.crt&key-file=./ec.locked    | encrypted
            cert-file=./rsa.crt&key-file=./rsa.locked  | encrypted
            """)
    void refusesFilesThatCannotWork(String files, String problem) {
        assertThatThrownBy(() -> Address.parse("valkeys://localhost?" + paths(files), System::getenv))
                .isInstanceOf(TierMemException.class)
                .hasMessageContaining(problem)
                .hasNoCause();
    }

    private LocalServer server(String checkClients) throws IOException {
        return new LocalServer(folder, options(checkClients).split(" ", -1));
    }

    private String options(String checkClients) {
        ports.add(LocalServer.freePort());
        return "--tls-cert-file ../server.crt --tls-key-file ../server.key --tls-ca-cert-file ../trusted"
                + " --tls-auth-clients " + checkClients + " --tls-port " + ports.getLast();
    }

    private String uri(String host, String options) {
        return "valkeys://" + host + ":" + ports.getFirst() + "?timeout=20s&" + paths(options);
    }

    private static String paths(String options) {
        return options.replace("=./", "=" + folder + "/");
    }

    private static String text(String file) throws IOException {
        return Files.readString(folder.resolve(file));
    }

    private static void assertWorks(String uri) {
        try (var blocks = new Blocks(uri, STRIPED)) {
            assertThat(blocks.write(key(0)) && blocks.read(key(0))).isTrue();
            blocks.pool().delete(1).join();
        }
    }

    private static void assertFails(String uri, String remedy) {
        try (var blocks = new Blocks(uri, STRIPED)) {
            assertThat(failure(blocks.pool().lookup(chain(1)))).hasMessageContaining(remedy);
        }
    }
}

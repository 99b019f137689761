package io.tiermem.valkey;

import static io.tiermem.valkey.Blocks.chain;
import static io.tiermem.valkey.Blocks.key;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.valkey.servers.LocalCluster;
import io.tiermem.valkey.servers.LocalServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@NeedsServer
class SecurityTest {
    private static final String SECRET = "hunter2hunter2";

    /** The rights that docs/pools.md gives. */
    private static final String RIGHTS =
            "~tiermem:* +get +set +exists +unlink +scan +pexpire +ping +info +select +asking +cluster|nodes";

    @TempDir
    Path folder;

    @Test
    void noSecretReachesALogOrAnErrorAtAnyLevel() throws Exception {
        try (var plain = new LocalServer(folder, "--requirepass", SECRET);
                var quoting = new LocalServer(folder, "--rename-command", "AUTH", "");
                var sentinel = LocalServer.sentinel(
                        folder, "kv", plain, "requirepass s" + SECRET, "sentinel auth-pass kv " + SECRET);
                var cluster = new LocalCluster(folder, 1)) {
            LocalServer node = cluster.nodes().getFirst();
            node.call(("ACL SETUSER kv on >" + SECRET + " " + RIGHTS).split(" ", -1));
            node.call("ACL", "SETUSER", "default", "off");
            String watched = sentinel.uri().replace("//", "//:" + SECRET + "@") + "&sentinel=kv";
            Path right = Files.writeString(folder.resolve("right"), "s" + SECRET);
            Path wrong = Files.writeString(folder.resolve("wrong"), SECRET + "s");
            String output = Programs.java(
                    "-Dorg.slf4j.simpleLogger.defaultLogLevel=trace",
                    Client.class.getName(),
                    plain.uri().replace("//", "//:" + SECRET + "@"),
                    node.uri().replace("//", "//kv:" + SECRET + "@"),
                    plain.uri().replace("//", "//:" + SECRET + "x@"),
                    plain.uri(),
                    quoting.uri().replace("//", "//:" + SECRET + "@"),
                    watched + "&sentinel-password-file=" + right,
                    watched + "&sentinel-password-file=" + wrong,
                    watched);
            List<String> results =
                    output.lines().filter(line -> line.startsWith("=> ")).toList();
            assertThat(results).hasSize(8);
            assertThat(results.subList(0, 2)).allMatch(line -> line.endsWith("works"), "works");
            assertThat(results.subList(2, 4)).allMatch(line -> line.endsWith("the password"), "names the password");
            assertThat(results.get(4)).contains("unknown command");
            assertThat(results.get(5)).endsWith("works");
            assertThat(results.subList(6, 8)).allMatch(line -> line.contains("sentinel-password-env"));
            assertThat(output).contains("DEBUG io.lettuce");
            String hex = HexFormat.of().formatHex(SECRET.getBytes(ISO_8859_1));
            assertThat(output.lines().filter(line -> line.contains(SECRET) || line.contains(hex)))
                    .isEmpty();
        }
    }

    /** Tries each URI, in a JVM whose logs are all on. */
    static final class Client {
        private Client() {}

        public static void main(String[] uris) {
            for (String uri : uris) {
                try (var blocks = new Blocks(uri, 8)) {
                    boolean hit = blocks.write(key(0)) && blocks.read(key(0));
                    int found = blocks.pool().lookup(chain(2)).join();
                    blocks.pool().delete(1).join();
                    System.out.println("=> " + blocks + (hit && found == 1 ? " works" : " misses"));
                } catch (CompletionException e) {
                    System.out.println("=> " + e.getMessage());
                    e.printStackTrace(System.out);
                }
            }
        }
    }
}

package io.tiermem.valkey;

import static io.tiermem.valkey.Blocks.STRIPED;
import static io.tiermem.valkey.Blocks.chain;
import static io.tiermem.valkey.Blocks.failure;
import static io.tiermem.valkey.Blocks.key;
import static org.assertj.core.api.Assertions.assertThat;

import io.lettuce.core.cluster.SlotHash;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.valkey.servers.LocalCluster;
import io.tiermem.valkey.servers.LocalServer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

@NeedsServer
class ClusterTest {
    private static LocalCluster cluster;
    private static List<LocalServer> nodes;

    @BeforeAll
    static void start(@TempDir Path folder) throws IOException {
        cluster = new LocalCluster(folder, 3);
        nodes = cluster.nodes();
    }

    @AfterAll
    static void stop() {
        cluster.close();
    }

    @BeforeEach
    void empty() throws IOException {
        cluster.awaitHealth();
        for (LocalServer node : nodes) {
            node.call("FLUSHALL");
        }
    }

    private static Blocks open(String timeout) {
        return new Blocks("valkey://" + cluster.seeds() + "?timeout=" + timeout, STRIPED);
    }

    @Test
    void oneSeedFindsAllNodesAndEachHoldsAThirdOfABlock() throws IOException {
        try (var blocks = new Blocks(nodes.getFirst().uri(), STRIPED)) {
            assertThat(blocks.write(key(1, 0)) && blocks.write(key(2, 0))).isTrue();
            for (LocalServer node : nodes) {
                assertThat(node.call("KEYS", Format.pattern(1))).hasSize(2);
            }
            blocks.pool().delete(1).join();
            for (LocalServer node : nodes) {
                assertThat(node.call("KEYS", Format.pattern(1))).isEmpty();
            }
            assertThat(blocks.read(key(2, 0))).isTrue();
        }
    }

    @Test
    void outlivesANodeThatIsKilledUnderLoad() throws IOException {
        try (var blocks = open("20s");
                var load = new Load(blocks)) {
            assertThat(blocks.write(key(100))).isTrue();
            load.awaitHits();
            nodes.getFirst().kill();
            load.awaitFailures();
            assertThat(failure(blocks.pool().delete(7))).hasMessageContaining("The pool");
            try (var newcomer = open("20s")) {
                assertThat(failure(newcomer.pool().read(key(100), blocks.empty())))
                        .hasMessageContaining("The pool");
                nodes.getFirst().restart();
                newcomer.awaitService();
            }
            load.awaitHits();
            assertThat(blocks.read(key(100)))
                    .as("a block that lost two stripes")
                    .isFalse();
        }
    }

    @Test
    void outlivesANodeThatIsPausedUnderLoad() throws IOException {
        try (var blocks = open("300ms");
                var load = new Load(blocks)) {
            LocalServer.await("a write", () -> blocks.write(key(100)));
            load.awaitHits();
            nodes.get(1).pause();
            try {
                load.awaitFailures();
            } finally {
                nodes.get(1).resume();
            }
            load.awaitHits();
            LocalServer.await("the earlier block", () -> blocks.read(key(100)));
        }
    }

    @Test
    void followsAFailover(@TempDir Path folder) throws IOException {
        try (var pair = new LocalCluster(folder, 1)) {
            LocalServer primary = pair.nodes().getFirst();
            LocalServer replica = pair.addReplica(folder, primary);
            try (var blocks = new Blocks(primary.uri(), STRIPED)) {
                assertThat(blocks.write(key(0))).isTrue();
                LocalServer.await("the copy", () -> replica.call("DBSIZE").contains("6"));
                primary.kill();
                replica.call("CLUSTER", "FAILOVER", "TAKEOVER");
                LocalServer.await("the replica", () -> blocks.read(key(0)));
                assertThat(blocks.write(key(1))).isTrue();
            }
        }
    }

    @Test
    void losesNothingToReshardingUnderLoad() throws IOException {
        try (var blocks = open("20s");
                var load = new Load(blocks)) {
            load.awaitHits();
            for (BlockKey key : chain(Load.BLOCKS)) {
                assertThat(blocks.write(key)).isTrue();
                String name = blocks.name(key, 5);
                int slot = SlotHash.getSlot(name);
                LocalServer from = nodes.get(slot * 3 / SlotHash.SLOT_COUNT);
                LocalServer to = nodes.get((nodes.indexOf(from) + 1) % 3);
                cluster.startMove(slot, from, to);
                assertThat(blocks.read(key) && blocks.write(key)).as("by ASK").isTrue();
                assertThat(failure(blocks.pool().delete(7))).hasMessageContaining("slots are moving");
                cluster.finishMove(slot, to);
                assertThat(blocks.read(key) && blocks.write(key)).as("by MOVED").isTrue();
                assertThat(to.call("EXISTS", name)).containsExactly("1");
                cluster.startMove(slot, to, from);
                cluster.finishMove(slot, from);
            }
            assertThat(blocks.pool().lookup(chain(Load.BLOCKS)).join()).isEqualTo(Load.BLOCKS);
            load.awaitHits();
            assertThat(load.failures()).isEmpty();
        }
    }
}

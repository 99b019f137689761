package io.tiermem.valkey.servers;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** Primaries, each with an equal run of the slots. The others serve on when one is lost. */
public final class LocalCluster implements AutoCloseable {
    private static final int SLOTS = 16_384;

    private final List<LocalServer> nodes = new ArrayList<>();
    private final List<Integer> buses = new ArrayList<>();
    private final Supplier<String> moreOptions;

    /** Starts one, and waits until it serves. */
    public LocalCluster(Path parent, int size) throws IOException {
        this(parent, size, () -> "");
    }

    /** Starts one whose nodes each take more options, with spaces between them. */
    public LocalCluster(Path parent, int size, Supplier<String> moreOptions) throws IOException {
        this.moreOptions = moreOptions;
        try {
            for (int i = 0; i < size; i++) {
                LocalServer node = launch(parent);
                node.call("CLUSTER", "SET-CONFIG-EPOCH", "" + (i + 1));
                node.call("CLUSTER", "ADDSLOTSRANGE", "" + i * SLOTS / size, "" + ((i + 1) * SLOTS / size - 1));
                meet(node);
            }
            awaitHealth();
        } catch (IOException | RuntimeException e) {
            close();
            throw e;
        }
    }

    public List<LocalServer> nodes() {
        return List.copyOf(nodes);
    }

    /** Returns every node's {@code host:port}, with commas. */
    public String seeds() {
        return nodes.stream().map(LocalServer::seed).collect(joining(","));
    }

    /** Waits until every node serves and knows every slot's owner. */
    public void awaitHealth() {
        for (LocalServer node : nodes) {
            LocalServer.await("the cluster", () -> {
                String info = node.call("CLUSTER", "INFO").getFirst();
                return info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:" + SLOTS);
            });
        }
    }

    /** Adds a node that copies another, and waits until it has caught up. */
    public LocalServer addReplica(Path parent, LocalServer primary) throws IOException {
        LocalServer replica = launch(parent);
        meet(replica);
        primary.call("CONFIG", "SET", "repl-diskless-sync-delay", "0");
        LocalServer.await(
                "the primary",
                () -> !replica.call("CLUSTER", "REPLICATE", id(primary)).isEmpty());
        LocalServer.await("the copy", () -> replica.call("ROLE").contains("connected"));
        awaitHealth();
        return replica;
    }

    /** Moves a slot's keys. Until {@link #finishMove}, the old owner sends clients on with ASK. */
    public void startMove(int slot, LocalServer from, LocalServer to) throws IOException {
        to.call("CLUSTER", "SETSLOT", "" + slot, "IMPORTING", id(from));
        from.call("CLUSTER", "SETSLOT", "" + slot, "MIGRATING", id(to));
        for (String key : from.call("CLUSTER", "GETKEYSINSLOT", "" + slot, "1000000")) {
            from.call("MIGRATE", LocalServer.HOST, "" + to.port(), key, "0", "60000", "REPLACE");
        }
    }

    /** Gives the slot to its new owner. The old one then sends clients on with MOVED. */
    public void finishMove(int slot, LocalServer to) throws IOException {
        String owner = id(to);
        to.call("CLUSTER", "SETSLOT", "" + slot, "NODE", owner);
        for (LocalServer node : nodes) {
            node.call("CLUSTER", "SETSLOT", "" + slot, "NODE", owner);
        }
    }

    @Override
    public void close() {
        nodes.forEach(LocalServer::close);
    }

    private LocalServer launch(Path parent) throws IOException {
        buses.add(LocalServer.freePort());
        String options = "--cluster-enabled yes --cluster-require-full-coverage no --cluster-announce-ip "
                + LocalServer.HOST + " --cluster-port " + buses.getLast() + " " + moreOptions.get();
        nodes.add(new LocalServer(parent, options.strip().split(" ", -1)));
        return nodes.getLast();
    }

    private void meet(LocalServer newest) throws IOException {
        for (int i = 0; i < nodes.size() - 1; i++) {
            newest.call("CLUSTER", "MEET", LocalServer.HOST, "" + nodes.get(i).port(), "" + buses.get(i));
        }
    }

    private static String id(LocalServer node) throws IOException {
        return node.call("CLUSTER", "MYID").getFirst();
    }
}

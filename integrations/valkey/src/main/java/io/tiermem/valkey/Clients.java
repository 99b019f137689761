package io.tiermem.valkey;

import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.ClientOptions;
import io.lettuce.core.MaintNotificationsConfig;
import io.lettuce.core.RedisChannelHandler;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisCommandExecutionException;
import io.lettuce.core.RedisConnectionStateListener;
import io.lettuce.core.RedisException;
import io.lettuce.core.RedisURI;
import io.lettuce.core.SocketOptions;
import io.lettuce.core.SslOptions;
import io.lettuce.core.SslVerifyMode;
import io.lettuce.core.TimeoutOptions;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.cluster.ClusterClientOptions;
import io.lettuce.core.cluster.ClusterTopologyRefreshOptions;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.cluster.models.partitions.RedisClusterNode;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.metrics.CommandLatencyRecorder;
import io.lettuce.core.protocol.ProtocolVersion;
import io.lettuce.core.resource.ClientResources;
import io.lettuce.core.resource.Delay;
import io.netty.resolver.DefaultAddressResolverGroup;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.tiermem.api.TierMemException.Reason;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Lettuce's clients, settings and threads. It belongs to the connector's thread, and its methods wait. */
final class Clients implements AutoCloseable {
    private static final int MOST_THREADS = 8;
    private static final Duration REFRESH_PERIOD = Duration.ofSeconds(10);
    private static final Duration LEAST_BETWEEN_REFRESHES = Duration.ofSeconds(1);
    private static final long SHUTDOWN_SECONDS = 2;
    private static final String UNUSED_KEY = "tiermem:probe";

    private final Address address;
    private final ClientResources resources;
    private final RedisClient standalone;
    private @Nullable RedisClusterClient cluster;
    private @Nullable StatefulRedisClusterConnection<String, String> toCluster;

    /** Runs {@code dialling} as a connection is about to go to the network, and {@code lost} when one has ended. */
    Clients(Address address, Runnable dialling, Runnable lost) {
        this.address = address;
        resources = ClientResources.builder()
                .ioThreadPoolSize(Math.clamp(Runtime.getRuntime().availableProcessors(), 2, MOST_THREADS))
                .computationThreadPoolSize(2)
                .threadFactoryProvider(name -> new DefaultThreadFactory("tiermem-" + name, true))
                .commandLatencyRecorder(CommandLatencyRecorder.disabled())
                .reconnectDelay(
                        Delay.exponential(Connector.FIRST_PAUSE, Connector.LAST_PAUSE, 2, TimeUnit.MILLISECONDS))
                // Netty's own resolver ignores the system's name services, and may fall back on public servers.
                .addressResolverGroup(DefaultAddressResolverGroup.INSTANCE)
                .nettyCustomizer(new Channels(address, dialling))
                .build();
        standalone = RedisClient.create(resources);
        // Lettuce would return to the same server, which may no longer be the primary.
        standalone.setOptions(options().mutate().autoReconnect(false).build());
        standalone.addListener(new RedisConnectionStateListener() {
            @Override
            public void onRedisDisconnected(RedisChannelHandler<?, ?> connection) {
                lost.run();
            }
        });
    }

    /** Connects to a server, to its cluster if it is in one, or to the primary that it names if it is a sentinel. */
    Servers connect(Address.Seed seed) {
        if (address.sentinel() == null) {
            return connect(seed, null);
        }
        Sentinel sentinel = Sentinel.ask(
                address,
                address.sentinel(),
                () -> standalone.connect(StringCodec.ASCII, uri(seed, address.sentinelLogin(), 0)));
        try {
            return connect(sentinel.primary(), sentinel);
        } catch (RuntimeException e) {
            sentinel.close();
            throw e;
        }
    }

    @Override
    public void close() {
        if (toCluster != null) {
            awaitEnd(toCluster.closeAsync()); // The client would close each node's connection twice, and warn.
        }
        shutDown(cluster);
        shutDown(standalone);
        resources.shutdown(0, SHUTDOWN_SECONDS, TimeUnit.SECONDS).awaitUninterruptibly(SHUTDOWN_SECONDS * 1000);
    }

    private Servers connect(Address.Seed seed, @Nullable Sentinel sentinel) {
        StatefulRedisConnection<String, String> connection = standalone.connect(StringCodec.ASCII, uri(seed));
        try {
            if (!isInCluster(connection)) {
                return new Servers(
                        connection, () -> List.of(confirmed(connection, sentinel)), isReplica(connection), sentinel);
            }
        } catch (RuntimeException e) {
            connection.close();
            throw e;
        }
        connection.close();
        return connectToCluster();
    }

    /** Fails unless a server is still the primary, since a scan of any other could miss keys. */
    private static StatefulRedisConnection<String, String> confirmed(
            StatefulRedisConnection<String, String> connection, @Nullable Sentinel sentinel) {
        if (sentinel != null && !sentinel.confirms()) {
            throw new RedisException("no sentinel confirms which server is the primary");
        }
        connection.sync().unlink(UNUSED_KEY);
        return connection;
    }

    /** Tries a write that changes nothing. Unlike ROLE and INFO, that needs no further right. */
    private boolean isReplica(StatefulRedisConnection<String, String> connection) {
        try {
            connection.sync().unlink(UNUSED_KEY);
            return false;
        } catch (RedisCommandExecutionException e) {
            if (Failures.isReply(e, "ERR unknown command")
                    && connection.sync().info("server").contains("_mode:sentinel")) {
                throw Failures.of(
                        Reason.BAD_INPUT, address, "is a sentinel; add sentinel=NAME with its primary's name");
            }
            return Failures.isFromReplica(e);
        }
    }

    private static boolean isInCluster(StatefulRedisConnection<String, String> connection) {
        try {
            return connection.sync().clusterNodes() != null;
        } catch (RedisCommandExecutionException e) {
            if (Failures.isReply(e, "ERR") || Failures.isReply(e, "NOPERM")) {
                return false;
            }
            throw e;
        }
    }

    private Servers connectToCluster() {
        shutDown(cluster);
        RedisClusterClient client = RedisClusterClient.create(
                resources, address.seeds().stream().map(this::uri).toList());
        cluster = client;
        client.setOptions(ClusterClientOptions.builder(options())
                .validateClusterNodeMembership(false) // A redirect may name a node that has just joined.
                .topologyRefreshOptions(ClusterTopologyRefreshOptions.builder()
                        .enablePeriodicRefresh(REFRESH_PERIOD)
                        .adaptiveRefreshTriggersTimeout(LEAST_BETWEEN_REFRESHES)
                        .build())
                .build());
        StatefulRedisClusterConnection<String, String> connection = client.connect(StringCodec.ASCII);
        toCluster = connection;
        // Lettuce would connect to a node on its first command, and reject that command.
        CompletableFuture.allOf(connectToPrimaries(connection).toArray(CompletableFuture<?>[]::new))
                .handle((_, _) -> true)
                .join();
        Supplier<List<StatefulRedisConnection<String, String>>> primaries = () -> {
            client.refreshPartitions();
            return connectToPrimaries(connection).stream()
                    .map(CompletableFuture::join)
                    .toList();
        };
        return new Servers(connection, primaries, false, null);
    }

    private static List<CompletableFuture<StatefulRedisConnection<String, String>>> connectToPrimaries(
            StatefulRedisClusterConnection<String, String> connection) {
        return connection.getPartitions().stream()
                .filter(node -> !node.hasNoSlots() && node.is(RedisClusterNode.NodeFlag.UPSTREAM))
                .map(node -> connection.getConnectionAsync(
                        node.getUri().getHost(), node.getUri().getPort()))
                .toList();
    }

    private ClientOptions options() {
        SslOptions.Builder tls = SslOptions.builder().jdkSslProvider();
        if (address.tls() != null) {
            tls.sslContext(address.tls()::configure);
        }
        return ClientOptions.builder()
                .protocolVersion(ProtocolVersion.RESP2)
                .maintNotificationsConfig(MaintNotificationsConfig.disabled())
                .disconnectedBehavior(ClientOptions.DisconnectedBehavior.REJECT_COMMANDS)
                .timeoutOptions(TimeoutOptions.enabled(ValkeyPool.deadline(address)))
                .socketOptions(SocketOptions.builder()
                        .connectTimeout(address.timeout().multipliedBy(4))
                        .keepAlive(true)
                        .build())
                .sslOptions(tls.build())
                .build();
    }

    private RedisURI uri(Address.Seed seed) {
        return uri(seed, address.login(), address.database());
    }

    private RedisURI uri(Address.Seed seed, Address.Login login, int database) {
        RedisURI.Builder uri = RedisURI.Builder.redis(seed.host(), seed.port())
                .withDatabase(database)
                .withSsl(address.tls() != null)
                .withVerifyPeer(SslVerifyMode.FULL)
                .withTimeout(ValkeyPool.deadline(address));
        if (!login.user().isEmpty()) {
            uri.withAuthentication(login.user(), login.password().toCharArray());
        } else if (!login.password().isEmpty()) {
            uri.withPassword(login.password().toCharArray());
        }
        return uri.build();
    }

    private static void shutDown(@Nullable AbstractRedisClient client) {
        if (client != null) {
            awaitEnd(client.shutdownAsync(0, SHUTDOWN_SECONDS, TimeUnit.SECONDS));
        }
    }

    private static void awaitEnd(CompletableFuture<?> closing) {
        closing.copy()
                .orTimeout(SHUTDOWN_SECONDS, TimeUnit.SECONDS)
                .handle((_, _) -> true)
                .join();
    }
}

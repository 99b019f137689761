package io.tiermem.valkey;

import io.lettuce.core.KeyScanCursor;
import io.lettuce.core.ScanArgs;
import io.lettuce.core.ScanCursor;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.IntegerOutput;
import io.lettuce.core.output.StatusOutput;
import io.lettuce.core.protocol.AsyncCommand;
import io.lettuce.core.protocol.Command;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A standalone server or a cluster that has been reached. In a cluster, Lettuce routes, follows redirects and
 * reconnects. Otherwise the connector replaces it when it is lost or demoted.
 *
 * @param nodes gives a connection to each primary of the moment, and may wait
 * @param isReplica whether it refused writes when it was reached
 * @param sentinel the one that named it, if any
 */
record Servers(
        StatefulConnection<String, String> connection,
        Supplier<List<StatefulRedisConnection<String, String>>> nodes,
        boolean isReplica,
        @Nullable Sentinel sentinel) {
    private static final int KEYS_PER_SCAN = 1000;

    static CommandArgs<String, String> key(String name) {
        return new CommandArgs<>(StringCodec.ASCII).addKey(name);
    }

    boolean isCluster() {
        return !(connection instanceof StatefulRedisConnection);
    }

    /** Says whether to look for the primary again. It may wait for a sentinel. */
    boolean isOutdated() {
        return !isCluster() && (!connection.isOpen() || (sentinel != null && !sentinel.confirms()));
    }

    /** Closes its connections once the commands that were sent have their replies. */
    void retire() {
        var _ = send(new Command<>(CommandType.PING, new StatusOutput<>(StringCodec.ASCII)))
                .whenComplete((_, _) -> {
                    var _ = connection.closeAsync();
                });
        if (sentinel != null) {
            sentinel.close();
        }
    }

    List<StatefulRedisConnection<String, String>> primaries() {
        return nodes.get();
    }

    <T> CompletableFuture<T> send(Command<String, String, T> command) {
        var reply = new AsyncCommand<>(command);
        try {
            connection.dispatch(reply);
        } catch (RuntimeException e) {
            reply.completeExceptionally(e);
        }
        return reply;
    }

    /** Sends a command that takes one key and answers with a number. */
    CompletableFuture<Long> count(CommandType type, String name) {
        return send(new Command<>(type, new IntegerOutput<>(StringCodec.ASCII), key(name)));
    }

    /** Sends a command for each of a primary's keys that match a pattern, and waits for the replies. */
    static void forEachKey(
            StatefulRedisConnection<String, String> primary,
            String pattern,
            Function<String, CompletableFuture<?>> command) {
        ScanArgs match = ScanArgs.Builder.matches(pattern).limit(KEYS_PER_SCAN);
        for (ScanCursor cursor = ScanCursor.INITIAL; !cursor.isFinished(); ) {
            KeyScanCursor<String> page = primary.sync().scan(cursor, match);
            CompletableFuture.allOf(page.getKeys().stream().map(command).toArray(CompletableFuture<?>[]::new))
                    .join();
            cursor = page;
        }
    }
}

package io.tiermem.examples.chat;

import io.tiermem.TierMem;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TieredMemory;
import io.tiermem.jlama.JlamaModel;
import io.tiermem.server.ApiKeys;
import io.tiermem.server.ApiServer;
import io.tiermem.server.Limits;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.Pattern;

/**
 * The server of {@code tiermem serve} on loopback, with a KV cache that outlives the process. Any API key is accepted,
 * and each is a tenant, so that no user can tell from a hit what another has asked. Arguments: a model's folder, a folder
 * for the cache, and a port.
 */
public final class ChatServer {
    /** Its clients may send anything else, and rely on that being ignored. */
    private static final Pattern MEMBERS = Pattern.compile("model|messages|user|max_tokens|max_completion_tokens"
            + "|temperature|seed|stop|stream|stream_options|tools|functions|response_format|n");

    /** An answer has at most 256 tokens, unless its request says otherwise. */
    private static final Limits LIMITS = new Limits(
            Limits.DEFAULT.bodyBytes(),
            Limits.DEFAULT.connections(),
            Limits.DEFAULT.patience(),
            256,
            MEMBERS.asMatchPredicate());

    private ChatServer() {}

    public static void main(String[] args) throws InterruptedException {
        if (args.length != 3 || !args[2].matches("\\d{1,5}")) {
            System.err.println("Arguments: MODEL_FOLDER KV_FOLDER PORT");
            System.exit(2);
        }
        try {
            ApiServer server =
                    start(TierMem.builder().build(), Path.of(args[0]), Path.of(args[1]), Integer.parseInt(args[2]));
            Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(server)));
            System.out.println("Serving http://localhost:" + server.port() + "/v1");
        } catch (TierMemException | IllegalArgumentException e) {
            System.err.println("Cannot serve on port " + args[2] + ": " + e.getMessage());
            System.exit(1);
        }
        Thread.currentThread().join(); // The server's threads do not keep the JVM alive.
    }

    static ApiServer start(TieredMemory memory, Path model, Path kv, int port) {
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
        ApiServer server = ApiServer.bind(address, ApiKeys.anySecret(), LIMITS);
        server.serve("tiermem", JlamaModel.load(memory, model, cache -> cache.folder(kv, "10GiB")), memory);
        return server;
    }

    private static void stop(ApiServer server) {
        try {
            server.stop(Duration.ofSeconds(10));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
        }
    }
}

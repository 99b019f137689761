package io.tiermem.cli;

import io.tiermem.api.KvCache;
import io.tiermem.cli.env.Environment;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** The options that add a KV cache. */
final class KvOptions {
    private static final String DEFAULT_QUOTA = "10GiB";

    /** Even a slow drive is much faster than computing on a CPU, so it is worth a long wait. */
    private static final Duration FOLDER_DEADLINE = Duration.ofSeconds(20);

    @Option(
            names = "--kv-dir",
            paramLabel = "DIR",
            description = "Keep the KV cache in this folder, so that later runs skip what they share with this one.")
    @Nullable
    String folder;

    @Option(
            names = "--kv-quota",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "The most that --kv-dir may hold. Default: " + DEFAULT_QUOTA)
    @Nullable
    Long quota;

    @Option(
            names = "--pool",
            paramLabel = "URI",
            description = "Share the KV cache through a pool, such as shm:/dev/shm/kv or valkey://localhost:6379."
                    + " TLS and Sentinel go in the URI too, as in valkeys://HOST?sentinel=NAME&cert-file=PEM.")
    @Nullable
    String pool;

    @Option(names = "--rehash", description = "Hash the weights again, even if their files look unchanged.")
    void rehash(boolean on) {
        if (on) {
            System.setProperty("tiermem.rehash", "true");
        }
    }

    /** Refuses options that would have no effect. */
    void check(CommandSpec command, boolean baseline) {
        if (quota != null && folder == null) {
            throw new ParameterException(command.commandLine(), "--kv-quota limits a folder, so it needs --kv-dir");
        } else if (folder != null && folder.isBlank()) {
            throw new ParameterException(command.commandLine(), "--kv-dir is empty, and needs a folder's name");
        } else if (baseline && (folder != null || pool != null)) {
            throw new ParameterException(command.commandLine(), "--baseline has no KV cache, so no --kv-dir or --pool");
        }
    }

    /** Returns null if no cache is asked for. */
    @Nullable
    Consumer<KvCache.Builder> settings(Environment environment) {
        return folder == null && pool == null ? null : cache -> apply(cache, environment);
    }

    private void apply(KvCache.Builder cache, Environment environment) {
        if (folder != null) {
            cache.folder(environment.expand(folder), Objects.toString(quota, DEFAULT_QUOTA));
        }
        if (pool != null) {
            cache.pool(pool);
        } else {
            cache.deadline(FOLDER_DEADLINE);
        }
    }
}

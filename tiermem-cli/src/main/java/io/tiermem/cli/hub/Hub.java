package io.tiermem.cli.hub;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.net.UnknownHostException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import javax.net.ssl.SSLHandshakeException;

/** Turns the name of a model on the Hugging Face hub into a folder or a file in the user's cache. */
public final class Hub {
    private static final Pattern NAME = Pattern.compile("(\\w[\\w.-]{0,95}/)?\\w[\\w.-]{0,95}");

    private final Environment environment;
    private final HubSettings settings;
    private final String model;
    private final HubCache cache;
    private final GgufRepository gguf;

    /** Addresses one model, whose name must pass {@link #isName}. */
    public Hub(Environment environment, String model) {
        if (!isName(model)) {
            throw new IllegalArgumentException("not a hub name: " + model);
        }
        this.environment = environment;
        this.settings = new HubSettings(environment);
        this.model = model;
        this.cache = new HubCache(settings.cache(), model);
        this.gguf = new GgufRepository(environment, model, Optional.empty());
    }

    /** Returns whether the text has the form {@code owner/name} or {@code name}. */
    public static boolean isName(String text) {
        return NAME.matcher(text).matches() && !text.contains("..") && !text.contains("--");
    }

    /** Returns the current snapshot of a cache's {@code models--OWNER--NAME} folder, and any other path as it is. */
    public static Path snapshotOrSelf(Path path) {
        return new HubCache(path).mainSnapshot().filter(Files::isDirectory).orElse(path);
    }

    /** Returns the model's folder if the cache has all its weights. Uses no network. */
    public Optional<Path> cachedWeights() {
        return cached().filter(Snapshot::hasWeights).map(Snapshot::folder);
    }

    /** Returns the model's configuration if the cache has it, as after a refused download. Uses no network. */
    public Optional<Path> cachedConfig() {
        return cache.snapshots().stream()
                .map(snapshot -> snapshot.resolve(Snapshot.CONFIG))
                .filter(Files::isRegularFile)
                .findFirst();
    }

    /** Warns if a path is a snapshot in a cache, and lacks files that change a model's answers. Uses no network. */
    public static void warnOfGaps(Path path, Consumer<String> notes) {
        var snapshot = new Snapshot(path);
        HubCache.holding(path)
                .filter(_ -> snapshot.has(Snapshot.TOKENIZER))
                .flatMap(cache -> Gaps.of(cache, snapshot).warning())
                .ifPresent(warning -> notes.accept(
                        "Warning: " + path + " " + warning + "; give the model's hub name to fetch what is missing"));
    }

    /**
     * Returns a folder with all that an engine needs, and uses the network only if the cache may lack some of it. For a
     * repository that has GGUF files instead of safetensors, it returns the first shard of the default quantization.
     *
     * @param check sees a folder before its weights are downloaded, and throws if the model cannot run
     * @throws HubException if the hub does not deliver
     */
    public Path fetch(Progress.Factory progress, Consumer<Path> check) {
        Optional<Snapshot> usable = cached().filter(Snapshot::canRun);
        if (usable.isPresent()) {
            return complete(usable.get(), progress);
        }
        // A cached GGUF may come from a repository that has safetensors too, and the name alone means those.
        if (settings.offline() || isKnownToLackSafetensors()) {
            Optional<Path> file = gguf.cached(progress::note);
            if (file.isPresent()) {
                return file.get();
            }
        }
        if (settings.offline()) {
            throw new HubException("'" + model + "' is not a folder or a cached model, and HF_HUB_OFFLINE is set;"
                    + " unset it, or use --model demo");
        }
        try {
            return download(repository(progress), check);
        } catch (HubException e) {
            return gguf.cached(progress::note).orElseThrow(() -> e);
        }
    }

    /**
     * Another client may have left out files that change the answers, such as the chat template. The model runs whether
     * or not they can be fetched, with a warning if not.
     */
    private Path complete(Snapshot snapshot, Progress.Factory progress) {
        Gaps gaps = Gaps.of(cache, snapshot);
        if (gaps.warning().isPresent()) {
            fill(gaps, progress)
                    .flatMap(obstacle -> Gaps.of(cache, snapshot).warning().map(text -> text + "; " + obstacle))
                    .ifPresent(text -> progress.note("Warning: the cached copy of " + model + " " + text));
        }
        return snapshot.folder();
    }

    /** Fetches what is missing, or returns the obstacle and its remedy. */
    private Optional<String> fill(Gaps gaps, Progress.Factory progress) {
        if (settings.offline()) {
            return Optional.of("run once without HF_HUB_OFFLINE to fetch what is missing");
        }
        try {
            return repository(progress).complete(gaps)
                    ? Optional.empty()
                    : Optional.of("the hub did not deliver, so check the network and HF_TOKEN, and run again");
        } catch (HubException | TierMemException e) {
            return Optional.of(String.valueOf(e.getMessage()));
        }
    }

    private SafetensorsRepository repository(Progress.Factory progress) {
        return new SafetensorsRepository(model, settings, cache, new HubHttp(environment, model, progress), progress);
    }

    private Optional<Snapshot> cached() {
        return cache.mainSnapshot().map(Snapshot::new);
    }

    private boolean isKnownToLackSafetensors() {
        return cache.isAbsent(Snapshot.CONFIG) || (cache.isAbsent(Snapshot.WEIGHTS) && cache.isAbsent(Snapshot.INDEX));
    }

    private Path download(SafetensorsRepository repository, Consumer<Path> check) {
        Optional<RemoteFile> config = repository.findConfig();
        return config.flatMap(file -> repository.download(file, check))
                .or(() -> gguf.fetchInstead(repository.hub(), repository.progress()))
                .orElseThrow(() -> config.isPresent()
                        ? repository.lacks(Snapshot.WEIGHTS)
                        : new HubException("'" + model + "' is not a folder, and "
                                + repository.hub().host() + " has no such model with a " + Snapshot.CONFIG
                                + " or GGUF files; check the name"));
    }

    static TierMemException unwritable(HubSettings settings, IOException failure) {
        return new TierMemException(
                Reason.IO,
                "cannot write the model cache " + settings.cache() + " (" + explain(failure) + "); "
                        + Remedies.of(failure, "set HF_HOME to a writable folder"),
                failure);
    }

    /** Says in a few words why a transfer failed. */
    static String explain(IOException failure) {
        return switch (failure) {
            case UnknownHostException _ -> "no address for " + failure.getMessage();
            case ConnectException _ -> "no connection";
            case SocketTimeoutException _ -> "timed out";
            case SSLHandshakeException _ -> "TLS failed; if a proxy signs the certificates, set SSL_CERT_FILE";
            case AccessDeniedException _ -> "permission denied";
            default -> Objects.requireNonNullElse(failure.getMessage(), "input or output failed");
        };
    }
}

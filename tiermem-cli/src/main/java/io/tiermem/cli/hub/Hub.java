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
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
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

    /**
     * Returns a folder with all that an engine needs, and uses the network only if the cache lacks some of it. For a
     * repository that has GGUF files instead of safetensors, it returns the first shard of the default quantization.
     *
     * @throws HubException if the hub does not deliver
     */
    public Path fetch(Progress.Factory progress) {
        Optional<Snapshot> usable = cached().filter(Snapshot::canRun);
        // Another client may have left out the tokenizer's settings, which hold the chat template.
        if (usable.isPresent() && (usable.get().has(Snapshot.TOKENIZER_CONFIG) || settings.offline())) {
            return usable.get().folder();
        }
        // A cached GGUF may come from a repository that has safetensors too, and the name alone means those.
        if (settings.offline() || (usable.isEmpty() && isKnownToLackSafetensors())) {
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
            return download(new HubHttp(environment, model), progress);
        } catch (HubException e) {
            return usable.map(Snapshot::folder)
                    .or(() -> gguf.cached(progress::note))
                    .orElseThrow(() -> e);
        }
    }

    private Optional<Snapshot> cached() {
        return cache.mainSnapshot().map(Snapshot::new);
    }

    private boolean isKnownToLackSafetensors() {
        return cache.isAbsent(Snapshot.CONFIG) || (cache.isAbsent(Snapshot.WEIGHTS) && cache.isAbsent(Snapshot.INDEX));
    }

    private Path download(HubHttp hub, Progress.Factory progress) {
        Optional<RemoteFile> config = find(hub, "main", Snapshot.CONFIG);
        if (config.isEmpty()) {
            return gguf.fetchInstead(hub, progress)
                    .orElseThrow(() -> new HubException("'" + model + "' is not a folder, and " + hub.host()
                            + " has no such model with a " + Snapshot.CONFIG + " or GGUF files; check the name"));
        }
        String commit = config.get().commit();
        return find(hub, commit, Snapshot.WEIGHTS)
                .or(() -> find(hub, commit, Snapshot.INDEX))
                .map(weights -> download(hub, config.get(), weights, progress))
                .or(() -> gguf.fetchInstead(hub, progress))
                .orElseThrow(() -> lacks(Snapshot.WEIGHTS));
    }

    /** Takes every file from one commit, and asks for all the required ones before it downloads any. */
    private Path download(HubHttp hub, RemoteFile config, RemoteFile weights, Progress.Factory progress) {
        String commit = config.commit();
        List<RemoteFile> files = new ArrayList<>(List.of(config, require(hub, commit, Snapshot.TOKENIZER)));
        Snapshot.OPTIONAL.forEach(name -> find(hub, commit, name).ifPresent(files::add));
        files.add(weights); // Last, so that a snapshot with weights has the optional files too.

        var snapshot = new Snapshot(cache.snapshot(commit));
        try {
            for (RemoteFile file : files) {
                if (!snapshot.has(file.name())) {
                    new Download(hub, cache, file).run(progress);
                }
            }
            for (String shard : weights.name().equals(Snapshot.INDEX) ? snapshot.shards() : List.<String>of()) {
                if (!snapshot.has(shard)) {
                    new Download(hub, cache, require(hub, commit, shard)).run(progress);
                }
            }
            cache.setMain(commit);
        } catch (IOException e) {
            throw unwritable(settings, e);
        }
        return snapshot.folder();
    }

    static TierMemException unwritable(HubSettings settings, IOException failure) {
        return new TierMemException(
                Reason.IO,
                "cannot write the model cache " + settings.cache() + " (" + explain(failure) + "); "
                        + Remedies.of(failure, "set HF_HOME to a writable folder"),
                failure);
    }

    private RemoteFile require(HubHttp hub, String commit, String name) {
        return find(hub, commit, name).orElseThrow(() -> lacks(name));
    }

    private Optional<RemoteFile> find(HubHttp hub, String revision, String name) {
        try {
            return hub.find(revision, name);
        } catch (IOException e) {
            throw new HubException(
                    "cannot reach " + hub.host() + " (" + explain(e) + "), and '" + model
                            + "' is not a folder or a cached model; "
                            + Remedies.of(e, "check the network, or use --model demo"),
                    e);
        }
    }

    private HubException lacks(String name) {
        return new HubException(
                model + " has no " + name + "; choose a model with safetensors weights and a " + Snapshot.TOKENIZER);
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

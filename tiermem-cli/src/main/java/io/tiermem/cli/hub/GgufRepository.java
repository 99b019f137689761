package io.tiermem.cli.hub;

import io.tiermem.api.spi.Remedies;
import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;

/** Turns a repository on the hub and a quantization into the first shard of a GGUF model on this machine. */
public final class GgufRepository {
    private final Environment environment;
    private final HubSettings settings;
    private final String repository;
    private final GgufChoice choice;
    private final HubCache cache;

    /** Addresses a repository, whose name must pass {@link Hub#isName}. Without a quantization, it chooses one. */
    public GgufRepository(Environment environment, String repository, Optional<String> quantization) {
        if (!Hub.isName(repository)) {
            throw new IllegalArgumentException("not a hub name: " + repository);
        }
        this.environment = environment;
        this.settings = new HubSettings(environment);
        this.repository = repository;
        this.choice = new GgufChoice(repository, quantization);
        this.cache = new HubCache(settings.cache(), repository);
    }

    /** Returns the model if a cache has all its shards, and says which it chose if none was named. Uses no network. */
    public Optional<Path> cached(Consumer<String> notes) {
        Map<GgufModel, Path> models = GgufCaches.search(environment, repository);
        Optional<GgufModel> model = choice.among(sorted(models));
        if (model.isPresent() && choice.wanted().isEmpty()) {
            notes.accept("Using " + repository + ":" + model.get().label()
                    + ", which is in the cache; name another quantization after the colon");
        }
        return model.map(models::get);
    }

    /**
     * Returns the model, and uses the network only if no cache has it.
     *
     * @throws HubException if the hub does not deliver
     */
    public Path fetch(Progress.Factory progress) {
        return cached(progress::note).orElseGet(() -> {
            if (settings.offline()) {
                throw new HubException("'" + choice + "' is not a cached model" + cachedLabels()
                        + ", and HF_HUB_OFFLINE is set; unset it, or use --model demo");
            }
            var hub = new HubHttp(environment, repository, progress);
            return download(hub, list(hub), progress);
        });
    }

    /** Serves a name without a quantization that has no safetensors model. Returns nothing if it has no GGUF either. */
    Optional<Path> fetchInstead(HubHttp hub, Progress.Factory progress) {
        Optional<Path> cached = cached(progress::note);
        if (cached.isPresent()) {
            return cached;
        }
        return findListing(hub)
                .filter(listing -> !GgufModel.among(listing.files()).isEmpty())
                .map(listing -> download(hub, listing, progress));
    }

    private Listing list(HubHttp hub) {
        return findListing(hub)
                .orElseThrow(() -> new HubException(hub.host() + " does not list the files of " + repository
                        + "; check the name and HF_ENDPOINT, or download the file and give its path"));
    }

    private Optional<Listing> findListing(HubHttp hub) {
        try {
            return hub.list();
        } catch (IOException e) {
            throw unreachable(hub, e);
        }
    }

    /** Takes every shard from one commit, and asks for all of them before it downloads any. */
    private Path download(HubHttp hub, Listing listing, Progress.Factory progress) {
        GgufModel model = choose(listing, progress);
        var snapshot = new Snapshot(cache.snapshot(listing.commit()));
        List<RemoteFile> files = model.files().stream()
                .filter(name -> !snapshot.has(name))
                .map(name -> require(hub, listing.commit(), name))
                .toList();
        try {
            for (RemoteFile file : files) {
                new Download(hub, cache, file).run(progress);
            }
            for (String name : List.of(Snapshot.CONFIG, Snapshot.WEIGHTS, Snapshot.INDEX)) {
                if (!listing.files().contains(name)) {
                    cache.setAbsent(listing.commit(), name);
                }
            }
            // Moving the branch would hide a safetensors model that is cached from an earlier commit.
            if (cache.mainSnapshot()
                    .map(Snapshot::new)
                    .filter(Snapshot::hasWeights)
                    .isEmpty()) {
                cache.setMain(listing.commit());
            }
        } catch (IOException e) {
            throw Hub.unwritable(settings, e);
        }
        return snapshot.folder().resolve(model.files().getFirst());
    }

    private GgufModel choose(Listing listing, Progress.Factory progress) {
        List<GgufModel> models = GgufModel.among(listing.files());
        if (models.isEmpty()) {
            throw new HubException(repository + " has no GGUF model; give the name alone for its safetensors, or a"
                    + " repository of GGUF files, whose name often ends in -GGUF");
        }
        GgufModel model = choice.among(models)
                .orElseThrow(() -> new HubException(repository + " has no quantization '"
                        + choice.wanted().orElseThrow() + "'; choose one of " + GgufChoice.labels(models)));
        if (choice.wanted().isEmpty()) {
            progress.note("Using " + repository + ":" + model.label() + ", as no quantization was named; it has "
                    + GgufChoice.labels(models));
        }
        return model;
    }

    private RemoteFile require(HubHttp hub, String commit, String name) {
        try {
            return hub.find(commit, name)
                    .orElseThrow(
                            () -> new HubException(repository + " has no " + name + "; choose another quantization"));
        } catch (IOException e) {
            throw unreachable(hub, e);
        }
    }

    private HubException unreachable(HubHttp hub, IOException failure) {
        return new HubException(
                "cannot reach " + hub.host() + " (" + Hub.explain(failure) + "), and '" + choice
                        + "' is not a cached model" + cachedLabels() + "; "
                        + Remedies.of(failure, "check the network, or use --model demo"),
                failure);
    }

    private String cachedLabels() {
        List<GgufModel> models = sorted(GgufCaches.search(environment, repository));
        return models.isEmpty() ? "" : " (the cache has " + GgufChoice.labels(models) + ")";
    }

    private static List<GgufModel> sorted(Map<GgufModel, Path> models) {
        return models.keySet().stream()
                .sorted(Comparator.comparing(GgufModel::stem))
                .toList();
    }
}

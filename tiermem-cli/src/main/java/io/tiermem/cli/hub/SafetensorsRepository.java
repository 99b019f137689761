package io.tiermem.cli.hub;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import io.tiermem.jlama.internal.Preflight;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;

/** Brings the files of a safetensors model into the cache, all from one commit. */
record SafetensorsRepository(
        String model, HubSettings settings, HubCache cache, HubHttp hub, Progress.Factory progress) {

    Optional<RemoteFile> findConfig() {
        return find("main", Snapshot.CONFIG);
    }

    /**
     * Downloads the model, or returns nothing if it has no safetensors weights. Of a repository with several copies of
     * them, such as Mistral's {@code consolidated.safetensors}, it takes only the one that the configuration describes.
     *
     * @param check sees the folder once it has the configuration, and again once it has all but the weights
     */
    Optional<Path> download(RemoteFile config, Consumer<Path> check) {
        String commit = config.commit();
        Optional<RemoteFile> weights = find(commit, Snapshot.WEIGHTS).or(() -> find(commit, Snapshot.INDEX));
        if (weights.isEmpty()) {
            return Optional.empty();
        }
        var snapshot = new Snapshot(cache.snapshot(commit));
        fetch(config);
        refuseUnless(() -> check.accept(snapshot.folder()));
        fetch(require(commit, Snapshot.TOKENIZER));
        Snapshot.OPTIONAL.forEach(name -> fetchOrNoteAbsence(commit, name, find(commit, name)));
        refuseUnless(() -> check.accept(snapshot.folder()));

        List<RemoteFile> files = missingWeights(snapshot, weights.get());
        // The configuration only hints at the type: a quantized model keeps that of its original.
        if (!files.isEmpty() && snapshot.declaresHalfPrecision()) {
            refuseUnless(() -> RemoteHeader.types(hub, files.getFirst()).forEach(Preflight::checkType));
        }
        files.forEach(this::fetch);
        try {
            cache.setMain(commit);
        } catch (IOException e) {
            throw Hub.unwritable(settings, e);
        }
        return Optional.of(snapshot.folder());
    }

    /**
     * Fetches what a snapshot lacks from its own commit, so that its weights stay. The snapshot may well be complete,
     * so the question whether a file exists gets little time.
     *
     * @return whether the hub answered every question, and has every file that is known to be missing
     * @throws HubException if the hub has a file and does not deliver it
     */
    boolean complete(Gaps gaps) {
        String commit = gaps.snapshot().commit();
        boolean hasAll = true;
        for (String name : gaps.all()) {
            boolean exists = gaps.missing().contains(name);
            Optional<RemoteFile> file;
            try {
                file = (exists ? hub : hub.impatient()).find(commit, name);
            } catch (IOException | HubException _) {
                return false;
            }
            fetchOrNoteAbsence(commit, name, file);
            hasAll &= file.isPresent() || !exists;
        }
        return hasAll;
    }

    HubException lacks(String name) {
        return new HubException(
                model + " has no " + name + "; choose a model with safetensors weights and a " + Snapshot.TOKENIZER);
    }

    /** Asks for every shard, so that a model that lacks one costs no download. */
    private List<RemoteFile> missingWeights(Snapshot snapshot, RemoteFile weightsOrIndex) {
        if (weightsOrIndex.name().equals(Snapshot.WEIGHTS)) {
            return List.of(weightsOrIndex);
        }
        fetch(weightsOrIndex);
        return snapshot.shards().stream()
                .filter(shard -> !snapshot.has(shard))
                .map(shard -> require(snapshot.commit(), shard))
                .toList();
    }

    private void refuseUnless(Runnable check) {
        try {
            check.run();
        } catch (TierMemException e) {
            String other = e.reason() == Reason.BAD_INPUT ? ", or use a GGUF version of it" : "";
            throw new TierMemException(
                    e.reason(),
                    model + " cannot run, so its weights were not downloaded: " + e.getMessage() + other,
                    e);
        }
    }

    /** A note that the commit has no such file saves later runs the question. */
    private void fetchOrNoteAbsence(String commit, String name, Optional<RemoteFile> file) {
        if (file.isPresent()) {
            fetch(file.get());
            return;
        }
        try {
            cache.setAbsent(commit, name);
        } catch (IOException _) {
            // A complete model in a read-only cache still runs, and the next run asks again.
        }
    }

    private void fetch(RemoteFile file) {
        try {
            if (!new Snapshot(cache.snapshot(file.commit())).has(file.name())) {
                new Download(hub, cache, file).run(progress);
            }
        } catch (IOException e) {
            throw Hub.unwritable(settings, e);
        }
    }

    private RemoteFile require(String commit, String name) {
        return find(commit, name).orElseThrow(() -> lacks(name));
    }

    private Optional<RemoteFile> find(String revision, String name) {
        try {
            return hub.find(revision, name);
        } catch (IOException e) {
            throw new HubException(
                    "cannot reach " + hub.host() + " (" + Hub.explain(e) + "), and '" + model
                            + "' is not a folder or a cached model; "
                            + Remedies.of(e, "check the network, or use --model demo"),
                    e);
        }
    }
}

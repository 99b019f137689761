package io.tiermem.cli;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import io.tiermem.cli.hub.GgufRepository;
import io.tiermem.cli.hub.Hub;
import io.tiermem.jlama.internal.GeneratedModel;
import io.tiermem.jlama.internal.Preflight;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Decides what a user means by a model: the demo, a path, a model in a local store, or one on the hub, in that order.
 * A GGUF model is given as a regular file, its first shard.
 */
record ModelLocator(Terminal terminal, Environment environment) {
    static final String DEMO = "demo";
    static final String DEMO_MOE = "demo-moe";

    /** Returns whether a located model is GGUF. It goes by the content, since Ollama's files have no extension. */
    static boolean isGguf(Path model) {
        return GgufPaths.isGguf(model);
    }

    /** Returns a model that can run, downloading it if need be. */
    Path fetch(String model) {
        Optional<Path> local = local(model);
        local.ifPresent(path -> Hub.warnOfGaps(path, new DownloadDisplay(terminal)::note));
        return GgufPaths.firstShardOrSelf(local.orElseGet(() -> fetch(name(model))));
    }

    /** Returns a model that is on this machine already. A folder with a configuration stays one, for the planner. */
    Path find(String model) {
        return find(model, Optional::empty);
    }

    /** As {@link #find}, but takes a hub model's cached {@code config.json} if its weights are not there. */
    Path findShape(String model) {
        return find(
                model,
                () -> Optional.of(name(model))
                        .filter(ModelName::isPlain)
                        .flatMap(name -> new Hub(environment, name.path()).cachedConfig()));
    }

    private Path find(String model, Supplier<Optional<Path>> otherwise) {
        Path path = local(model)
                .or(() -> stored(name(model), new DownloadDisplay(terminal)::note))
                .or(otherwise)
                .orElseThrow(() -> notStored(model));
        return Files.exists(path.resolve("config.json")) ? path : GgufPaths.firstShardOrSelf(path);
    }

    /** As {@link #fetch}, but prints nothing, and returns nothing if the model needs a download. */
    Optional<Path> ready(String model) {
        return local(model).or(() -> stored(name(model), _ -> {})).map(GgufPaths::firstShardOrSelf);
    }

    /** Returns nothing if the model is neither the demo nor an existing path. */
    private Optional<Path> local(String model) {
        if (model.isBlank()) {
            throw badInput("the model's name is empty; give a file, a folder, a hub name or demo");
        }
        if (model.equals(DEMO)) {
            return Optional.of(demo());
        } else if (model.equals(DEMO_MOE)) {
            return Optional.of(GeneratedGguf.demo(environment.createOwnCache().resolve(DEMO_MOE)));
        }
        return Optional.of(environment.expand(model)).filter(Files::exists).map(Hub::snapshotOrSelf);
    }

    private ModelName name(String model) {
        if (model.matches("(?i)https?://.*")) {
            throw badInput("'" + model + "' is a web address; give the hub name alone, as in owner/model or"
                    + " owner/model:Q4_K_M");
        }
        ModelName name = ModelName.parse(model).orElseThrow(() -> noSuchPath(model));
        if (name.tag().filter(String::isBlank).isPresent()) {
            throw badInput("'" + model + "' has nothing after its colon; add a quantization such as Q4_K_M, or a tag");
        }
        return name;
    }

    private Path fetch(ModelName name) {
        var display = new DownloadDisplay(terminal);
        if (name.isPlain()) {
            var hub = new Hub(environment, name.path());
            Optional<Path> pulled = hub.cachedWeights().isPresent() ? Optional.empty() : pulled(name, display::note);
            return pulled.orElseGet(() -> hub.fetch(display, Preflight::check));
        }
        return stored(name, display::note)
                .orElseGet(() -> gguf(name).orElseThrow().fetch(display));
    }

    /** Returns nothing only if the hub may have the model. */
    private Optional<Path> stored(ModelName name, Consumer<String> notes) {
        if (name.isPlain()) {
            return new Hub(environment, name.path())
                    .cachedWeights()
                    .or(() -> pulled(name, notes))
                    .or(() -> gguf(name).flatMap(repository -> repository.cached(notes)));
        }
        return gguf(name).flatMap(repository -> repository.cached(notes)).or(() -> pulled(name, notes));
    }

    private Optional<GgufRepository> gguf(ModelName name) {
        return name.repository().map(repository -> new GgufRepository(environment, repository, name.quantization()));
    }

    /** Looks in Ollama's store, and fails if the model is not there and can be nowhere else. */
    private Optional<Path> pulled(ModelName name, Consumer<String> notes) {
        var store = new OllamaStore(environment);
        String tag = name.tag().orElse(OllamaStore.DEFAULT_TAG);
        for (String candidate : name.ollamaNames()) {
            Optional<Path> weights = store.find(candidate, tag);
            if (weights.isPresent()) {
                notes.accept("Using " + candidate + ":" + tag + " from Ollama's store");
                return weights;
            }
        }
        List<String> tags = store.tags(name.path());
        boolean onHub = name.repository().isPresent();
        if (!tags.isEmpty() && (!onHub || !name.path().contains("/"))) {
            throw badInput("Ollama's store has " + name.path() + " only with the tags " + String.join(", ", tags)
                    + "; name one, as in " + name.path() + ":" + tags.getFirst() + ", or run 'ollama pull "
                    + name.path() + ":" + tag + "'");
        }
        if (!onHub) {
            throw name.tag().isEmpty()
                    ? noSuchPath(name.path())
                    : badInput("'" + name.path() + ":" + tag + "' is not a file or a model in Ollama's store; run"
                            + " 'ollama pull " + name.path() + ":" + tag + "', set OLLAMA_MODELS to a store that you"
                            + " can read, or give owner/repo:QUANT on the hub");
        }
        return Optional.empty();
    }

    private static TierMemException notStored(String model) {
        return badInput("'" + model + "' is not a file, a folder or a cached model; check the path, or download it with"
                + " generate --model " + model + " or, if that cannot run it, with hf download");
    }

    private TierMemException noSuchPath(String model) {
        return badInput(
                "cannot find " + environment.expand(model).toAbsolutePath().normalize()
                        + "; check the path, or give a hub name such as owner/model, or demo");
    }

    private Path demo() {
        return GeneratedModel.demo(environment.createOwnCache().resolve(DEMO));
    }

    private static TierMemException badInput(String message) {
        return new TierMemException(Reason.BAD_INPUT, message);
    }
}

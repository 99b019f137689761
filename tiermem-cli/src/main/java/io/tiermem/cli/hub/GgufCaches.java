package io.tiermem.cli.hub;

import io.tiermem.cli.env.Environment;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Finds a repository's GGUF models on this machine, whoever downloaded them.
 *
 * <p>llama.cpp uses the Hugging Face cache, or that layout in {@code LLAMA_CACHE}. Its older releases keep one flat
 * folder, with {@code OWNER_REPO_FILE} beside {@code manifest=OWNER=REPO=TAG.json}.
 */
final class GgufCaches {
    private static final int MAX_DEPTH = 9;

    private final String repository;
    private final Map<GgufModel, Path> found = new LinkedHashMap<>();

    private GgufCaches(String repository) {
        this.repository = repository;
    }

    /** Returns each model that has all its shards in one place, with the first of them. */
    static Map<GgufModel, Path> search(Environment environment, String repository) {
        var caches = new GgufCaches(repository);
        caches.addSnapshots(new HubSettings(environment).cache());
        Stream.concat(
                        environment.path("LLAMA_CACHE").stream(),
                        Stream.of(
                                environment.userCache().resolve("llama.cpp"),
                                environment.expand("~/Library/Caches/llama.cpp")))
                .forEach(folder -> {
                    caches.addSnapshots(folder);
                    caches.addFlat(folder.toAbsolutePath());
                });
        return caches.found;
    }

    /** Quantizations are downloaded at different times, so they may belong to different commits. */
    private void addSnapshots(Path root) {
        for (Path snapshot : new HubCache(root, repository).snapshots()) {
            add(files(snapshot, MAX_DEPTH), snapshot::resolve);
        }
    }

    private void addFlat(Path folder) {
        String prefix = repository.replace('/', '_') + "_";
        List<String> names = files(folder, 1);
        // The files of owner/repo_v2 start as those of owner/repo do, and only the manifests tell them apart.
        List<String> longerPrefixes = names.stream()
                .filter(name -> name.matches("manifest=[^=]+=[^=]+=.*"))
                .map(name -> name.replaceFirst("manifest=([^=]+)=([^=]+)=.*", "$1_$2_"))
                .filter(other -> other.startsWith(prefix) && !other.equals(prefix))
                .toList();
        List<String> own = names.stream()
                .filter(name ->
                        name.startsWith(prefix) && longerPrefixes.stream().noneMatch(name::startsWith))
                .map(name -> name.substring(prefix.length()))
                .toList();
        add(own, name -> folder.resolve(prefix + name));
    }

    /** The first place that has a quantization hides the copies in later ones. */
    private void add(List<String> names, Function<String, Path> place) {
        List<GgufModel> earlier = List.copyOf(found.keySet());
        for (GgufModel model : GgufModel.among(names)) {
            if (names.containsAll(model.files()) && earlier.stream().noneMatch(other -> isCopy(model, other))) {
                found.put(model, place.apply(model.files().getFirst()));
            }
        }
    }

    private static boolean isCopy(GgufModel model, GgufModel other) {
        return model.stem().replace('/', '_').equals(other.stem().replace('/', '_'));
    }

    /** Returns relative paths. A link counts only if it leads to a file, and an unreadable cache counts as empty. */
    private static List<String> files(Path folder, int depth) {
        try {
            Path real = folder.toRealPath();
            try (Stream<Path> paths = Files.walk(real, depth)) {
                return paths.filter(Files::isRegularFile)
                        .map(file -> real.relativize(file).toString().replace(File.separatorChar, '/'))
                        .toList();
            }
        } catch (IOException | UncheckedIOException _) {
            return List.of();
        }
    }
}

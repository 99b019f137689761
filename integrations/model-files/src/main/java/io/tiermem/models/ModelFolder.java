package io.tiermem.models;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Finds the one model in a folder. */
final class ModelFolder {
    private static final String INDEX_SUFFIX = ".safetensors.index.json";
    private static final List<String> STANDARD_NAMES = List.of("model" + INDEX_SUFFIX, "model.safetensors");
    private static final int MAX_LISTED = 20;

    private ModelFolder() {}

    /** Returns the model's index, its only file, or one of its numbered files. */
    static Path find(Path folder) {
        try {
            return choose(snapshotOrSelf(folder));
        } catch (IOException e) {
            throw Errors.unreadable(folder, e);
        } catch (UncheckedIOException e) {
            throw Errors.unreadable(folder, new IOException(e.getMessage(), e));
        }
    }

    /** In a Hugging Face cache, {@code models--OWNER--NAME/refs/main} names the current folder under snapshots. */
    private static Path snapshotOrSelf(Path folder) throws IOException {
        Path ref = folder.resolve("refs", "main");
        if (!Files.isRegularFile(ref)) {
            return folder;
        }
        try (InputStream in = Files.newInputStream(ref)) {
            String commit = new String(in.readNBytes(128), ISO_8859_1).strip();
            return commit.matches("\\w+") && Files.isDirectory(folder.resolve("snapshots", commit))
                    ? folder.resolve("snapshots", commit)
                    : folder;
        }
    }

    private static Path choose(Path folder) throws IOException {
        List<Path> files;
        try (Stream<Path> list = Files.list(folder)) {
            files = list.filter(file -> !name(file).startsWith(".") && !Files.isDirectory(file))
                    .sorted()
                    .toList();
        }
        // A config.json describes the weights with the standard name, whatever other copies lie beside them.
        if (files.contains(folder.resolve("config.json"))) {
            for (String name : STANDARD_NAMES) {
                if (files.contains(folder.resolve(name))) {
                    return folder.resolve(name);
                }
            }
        }
        List<Path> models = withoutCopies(models(files));
        if (models.size() == 1) {
            return models.getFirst();
        }
        if (!models.isEmpty()) {
            String names =
                    models.stream().limit(MAX_LISTED).map(ModelFolder::name).collect(joining(", "));
            throw Errors.badInput(
                    folder,
                    "holds " + models.size() + " models (" + names + (models.size() > MAX_LISTED ? ", ..." : "")
                            + "); give the path of one");
        }
        for (Path file : files) {
            if (endsWith(file, ".pt", ".pth", ".ckpt") || name(file).matches("pytorch_model.*\\.bin")) {
                throw Errors.badInput(
                        folder,
                        "holds only PyTorch weights (" + name(file) + "); download or convert them as safetensors");
            }
        }
        throw Errors.badInput(folder, "holds no .safetensors or .gguf file; give the folder or file with the weights");
    }

    /** Keeps one file for each model. A projector counts as one only if there is no other. */
    private static List<Path> models(List<Path> files) {
        List<Path> indexes =
                files.stream().filter(file -> endsWith(file, INDEX_SUFFIX)).toList();
        Set<Path> shards = new HashSet<>();
        for (Path index : indexes) {
            Format.INDEX.require(index, "named as an index");
            shards.addAll(SafetensorsIndex.read(index).shards());
        }
        Set<Path> firstParts = new HashSet<>();
        Stream<Path> others = files.stream()
                .filter(file -> endsWith(file, ".safetensors", ".gguf") && !shards.contains(file))
                .filter(file -> firstParts.add(
                        PartName.of(file).map(name -> name.part(1)).orElse(file)));
        return preferring(Stream.concat(indexes.stream(), others).toList(), file -> !isProjector(file));
    }

    /**
     * Mistral ships its weights twice, the second time as {@code consolidated} files. And where there is an index, it
     * decides which safetensors files are the model.
     */
    private static List<Path> withoutCopies(List<Path> models) {
        List<Path> safetensors =
                models.stream().filter(file -> !endsWith(file, ".gguf")).toList();
        List<Path> originals = preferring(safetensors, file -> !name(file).startsWith("consolidated"));
        List<Path> kept = preferring(originals, file -> endsWith(file, INDEX_SUFFIX));
        return models.stream()
                .filter(file -> kept.contains(file) || !safetensors.contains(file))
                .toList();
    }

    /** Returns the files that pass a test, or all if none does. */
    private static List<Path> preferring(List<Path> files, Predicate<Path> test) {
        return files.stream().anyMatch(test) ? files.stream().filter(test).toList() : files;
    }

    /** A multimodal model keeps its vision or audio projector in a GGUF file of its own. */
    private static boolean isProjector(Path file) {
        return endsWith(file, ".gguf") && name(file).toLowerCase(Locale.ROOT).contains("mmproj");
    }

    private static boolean endsWith(Path file, String... suffixes) {
        return Stream.of(suffixes).anyMatch(name(file).toLowerCase(Locale.ROOT)::endsWith);
    }

    private static String name(Path file) {
        return String.valueOf(file.getFileName());
    }
}

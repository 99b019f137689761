package io.tiermem.cli;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Reads the models that Ollama has pulled. It changes nothing, and does not need Ollama to run.
 *
 * <pre>
 * manifests/HOST/NAMESPACE/MODEL/TAG   lists the model's layers by digest
 * blobs/sha256-DIGEST                  a layer's bytes
 * </pre>
 */
record OllamaStore(Environment environment) {
    static final String DEFAULT_TAG = "latest";

    private static final List<String> DEFAULT_PREFIX = List.of("registry.ollama.ai", "library");
    private static final String WEIGHTS = "application/vnd.ollama.image.model";
    private static final int MAX_MANIFEST_BYTES = 16 << 20;

    /** The user's own store, and those of the system service in Ollama's installer and in distributions' packages. */
    private static final List<String> DEFAULT_STORES = List.of(
            "~/.ollama/models",
            "/usr/share/ollama/.ollama/models",
            "/var/lib/ollama/.ollama/models",
            "/var/lib/ollama",
            "/var/snap/ollama/common/models");

    /** Returns the weights of {@code [[HOST/]NAMESPACE/]MODEL}, ignoring case as Ollama does. */
    Optional<Path> find(String name, String tag) {
        for (Path store : stores()) {
            Optional<Path> manifest =
                    folder(store, name).flatMap(folder -> child(folder, tag)).filter(Files::isRegularFile);
            if (manifest.isPresent()) {
                return Optional.of(weights(store, manifest.get(), name + ":" + tag));
            }
        }
        return Optional.empty();
    }

    /** Returns the tags under which a model was pulled. */
    List<String> tags(String name) {
        return stores().stream()
                .flatMap(store -> folder(store, name).stream())
                .flatMap(folder -> children(folder).stream())
                .map(OllamaStore::fileName)
                .distinct()
                .sorted()
                .toList();
    }

    private List<Path> stores() {
        return environment
                .path("OLLAMA_MODELS")
                .map(List::of)
                .orElseGet(
                        () -> DEFAULT_STORES.stream().map(environment::expand).toList());
    }

    private static Optional<Path> folder(Path store, String name) {
        List<String> given = List.of(name.split("/", -1));
        if (given.size() > 3) {
            return Optional.empty();
        }
        Optional<Path> folder = Optional.of(store.resolve("manifests"));
        for (String part : Stream.concat(DEFAULT_PREFIX.stream().limit(3L - given.size()), given.stream())
                .toList()) {
            folder = folder.flatMap(parent -> child(parent, part));
        }
        return folder;
    }

    /** Compares with what the folder lists, so a name such as {@code ..} leads nowhere. An exact match comes first. */
    private static Optional<Path> child(Path folder, String name) {
        return children(folder).stream()
                .filter(path -> fileName(path).equalsIgnoreCase(name))
                .min(Comparator.comparing(path -> !fileName(path).equals(name)));
    }

    private static List<Path> children(Path folder) {
        try (Stream<Path> paths = Files.list(folder)) {
            return paths.toList();
        } catch (IOException | UncheckedIOException _) {
            return List.of();
        }
    }

    private static Path weights(Path store, Path manifest, String model) {
        List<JsonNode> layers = read(manifest, model)
                .path("layers")
                .valueStream()
                .filter(layer -> layer.path("mediaType").asText().equals(WEIGHTS))
                .toList();
        if (layers.size() != 1) {
            throw new TierMemException(
                    Reason.BAD_INPUT,
                    "Ollama's " + model + " has " + layers.size() + " GGUF files of weights instead of one, as a cloud"
                            + " model does; pull another tag, or give owner/repo:QUANT on the hub");
        }
        String digest = layers.getFirst().path("digest").asText();
        if (!digest.matches("sha256[:-][0-9a-f]{64}")) {
            throw damaged(model, manifest + " has no valid digest");
        }
        Path blob = store.resolve("blobs", digest.replace(':', '-')).toAbsolutePath();
        if (!Files.isRegularFile(blob)) {
            throw damaged(model, blob + " is missing");
        }
        return blob;
    }

    private static JsonNode read(Path manifest, String model) {
        if (!Files.isReadable(manifest)) {
            throw new TierMemException(
                    Reason.IO, "cannot read " + manifest + "; get access to Ollama's store, as through its group");
        }
        try (InputStream in = Files.newInputStream(manifest)) {
            JsonNode json = new ObjectMapper().readTree(in.readNBytes(MAX_MANIFEST_BYTES));
            if (!json.isObject()) {
                throw damaged(model, manifest + " is not a manifest");
            }
            return json;
        } catch (IOException _) {
            throw damaged(model, manifest + " is not readable JSON");
        }
    }

    private static TierMemException damaged(String model, String problem) {
        return new TierMemException(
                Reason.BAD_INPUT,
                "Ollama's " + model + " is damaged: " + problem + "; run 'ollama pull " + model + "'");
    }

    private static String fileName(Path path) {
        return String.valueOf(path.getFileName());
    }
}

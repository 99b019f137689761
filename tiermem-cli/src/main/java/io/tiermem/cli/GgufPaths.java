package io.tiermem.cli;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.tiermem.api.TieredMemory;
import io.tiermem.models.ModelFiles;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;

/** Recognizes GGUF models on disk, and finds the file by which llama.cpp opens one. */
final class GgufPaths {
    private static final byte[] MAGIC = "GGUF".getBytes(US_ASCII);

    private GgufPaths() {}

    static boolean isGguf(Path path) {
        if (!Files.isRegularFile(path)) {
            return false;
        }
        try (InputStream in = Files.newInputStream(path)) {
            return Arrays.equals(in.readNBytes(MAGIC.length), MAGIC);
        } catch (IOException _) {
            return false; // The reader that opens it next says why.
        }
    }

    /**
     * Returns the first shard for a GGUF model's folder or any of its shards, and any other path as it is. The reader
     * decides, so a missing shard or a file that only has the name of a GGUF is reported here.
     */
    static Path firstShardOrSelf(Path path) {
        if (!needsReading(path)) {
            return path;
        }
        try (TieredMemory memory = InspectCommand.runtimeForHeaders();
                ModelFiles model = ModelFiles.open(memory, path)) {
            Path first = model.files().getFirst();
            return isGguf(first) ? first : path;
        }
    }

    private static boolean needsReading(Path path) {
        if (Files.isDirectory(path)) {
            return holdsGgufName(path);
        }
        return isGguf(path) ? name(path).matches(".*-\\d+-of-\\d+.*") : hasGgufName(path);
    }

    private static boolean holdsGgufName(Path folder) {
        try (Stream<Path> files = Files.list(folder)) {
            return files.anyMatch(GgufPaths::hasGgufName);
        } catch (IOException | UncheckedIOException _) {
            return false; // The reader that opens it next says why.
        }
    }

    private static boolean hasGgufName(Path file) {
        return name(file).matches("(?i).*\\.gguf");
    }

    private static String name(Path path) {
        return String.valueOf(path.getFileName());
    }
}

package io.tiermem.cli.hub;

import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * One model's part of the Hugging Face cache, laid out as Hugging Face's own client does it.
 *
 * <pre>
 * models--OWNER--NAME/refs/main               the commit
 * models--OWNER--NAME/blobs/ETAG              a file's bytes
 * models--OWNER--NAME/snapshots/COMMIT/FILE   a relative link to its blob
 * models--OWNER--NAME/.no_exist/COMMIT/FILE   an empty file, if the commit has no such file
 * models--OWNER--NAME/trees/COMMIT.json       all files of the commit, if Hugging Face's client listed them
 * .locks/models--OWNER--NAME/ETAG.lock
 * </pre>
 */
final class HubCache {
    private final Path folder;
    private final Path locks;

    HubCache(Path root, String model) {
        this(root.resolve("models--" + model.replace("/", "--")));
    }

    HubCache(Path folder) {
        this.folder = folder.toAbsolutePath();
        this.locks = this.folder.resolveSibling(".locks").resolve(String.valueOf(this.folder.getFileName()));
    }

    /** Returns the cache of which a folder is a snapshot, if it is one. */
    static Optional<HubCache> holding(Path snapshot) {
        Path path = snapshot.toAbsolutePath();
        return Optional.ofNullable(path.getParent())
                .filter(parent -> parent.endsWith("snapshots") && isCommit(String.valueOf(path.getFileName())))
                .map(Path::getParent)
                .map(HubCache::new);
    }

    static boolean isCommit(String text) {
        return text.matches("[0-9a-f]{40}");
    }

    /** Returns the snapshot of the main branch. It may lack files. */
    Optional<Path> mainSnapshot() {
        try {
            return Optional.of(Files.readString(mainRef()).strip())
                    .filter(HubCache::isCommit)
                    .map(this::snapshot);
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    /** Returns all snapshots: that of the main branch, and then the others from the newest on. */
    List<Path> snapshots() {
        try (Stream<Path> all = Files.list(folder.resolve("snapshots"))) {
            Stream<Path> newestFirst = all.sorted(
                    Comparator.comparingLong((Path path) -> path.toFile().lastModified())
                            .reversed());
            return Stream.concat(mainSnapshot().stream(), newestFirst)
                    .distinct()
                    .toList();
        } catch (IOException | UncheckedIOException _) {
            return List.of();
        }
    }

    /** Returns whether the main branch is known to have no such file. */
    boolean isAbsent(String name) {
        return mainSnapshot()
                .filter(main -> isAbsent(String.valueOf(main.getFileName()), name))
                .isPresent();
    }

    boolean isAbsent(String commit, String name) {
        return Files.exists(absence(commit, name));
    }

    /** Returns the names of all files of a commit, if the cache has a list of them. */
    Optional<List<String>> tree(String commit) {
        try {
            JsonNode tree = new ObjectMapper()
                    .readTree(folder.resolve("trees", commit + ".json").toFile());
            return Optional.of(tree.path("files"))
                    .filter(files -> tree.path("format_version").asInt() == 1 && files.isObject())
                    .map(files -> files.propertyStream().map(Map.Entry::getKey).toList());
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    void setAbsent(String commit, String name) throws IOException {
        Path mark = absence(commit, name);
        Files.createDirectories(mark.resolveSibling(""));
        Files.write(mark, new byte[0]);
    }

    void setMain(String commit) throws IOException {
        Path draft = draftFor(mainRef());
        Files.writeString(draft, commit);
        Files.move(draft, mainRef(), ATOMIC_MOVE);
    }

    Path snapshot(String commit) {
        return folder.resolve("snapshots").resolve(commit);
    }

    Path blob(RemoteFile file) {
        return folder.resolve("blobs").resolve(file.etag());
    }

    /** Python's client locks with flock, which Java's locks do not exclude, so the two must not share this file. */
    Path partialBlob(RemoteFile file) {
        return blob(file).resolveSibling(file.etag() + ".tiermem.incomplete");
    }

    Path lock(RemoteFile file) {
        return locks.resolve(file.etag() + ".lock");
    }

    /** Puts a downloaded file into its snapshot. */
    void link(RemoteFile file) throws IOException {
        Path entry = snapshot(file.commit()).resolve(file.name());
        Path draft = draftFor(entry);
        try {
            Files.createSymbolicLink(draft, entry.resolveSibling("").relativize(blob(file)));
        } catch (IOException | UnsupportedOperationException _) {
            Files.copy(blob(file), draft); // A drive such as exFAT has no links.
        }
        Files.move(draft, entry, ATOMIC_MOVE);
    }

    private Path absence(String commit, String name) {
        return folder.resolve(".no_exist", commit, name);
    }

    private Path mainRef() {
        return folder.resolve("refs").resolve("main");
    }

    /** Returns an unused name outside the folders that other clients list, and makes the target's folder. */
    private Path draftFor(Path target) throws IOException {
        Files.createDirectories(target.resolveSibling(""));
        return folder.resolve(UUID.randomUUID() + ".incomplete");
    }
}

package io.tiermem.inference.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The small file that remembers one digest of some files, as docs/kv-format.md describes. Its check covers the files'
 * identities and the digest, so a memo that is stale, torn or damaged just does not match.
 */
final class DigestMemo {
    private static final String VERSION = "tiermem digest 1";
    private static final int MOST_BYTES = 4096;

    private final Path file;
    private final String kind;
    private final List<FileIdentity> identities;

    DigestMemo(Path folder, String kind, List<FileIdentity> identities) {
        this.kind = kind;
        this.identities = identities;
        var name = new Sha256().text(VERSION).text(kind);
        identities.forEach(identity -> name.text(identity.device() + " " + identity.inode()));
        file = folder.resolve(name.hex());
    }

    /** Returns the folder of all memos. The launcher and the command line find their cache by the same rule. */
    static Path folder(Function<String, @Nullable String> properties, Function<String, @Nullable String> environment) {
        String home = setting(environment, "HOME")
                .or(() -> setting(properties, "user.home"))
                .orElse(".");
        String folder = setting(properties, "tiermem.digests")
                .or(() -> setting(environment, "TIERMEM_CACHE").map(cache -> cache + "/digests"))
                .orElseGet(() -> setting(environment, "XDG_CACHE_HOME").orElse("~/.cache") + "/tiermem/digests");
        return folder.startsWith("~/") ? Path.of(home, folder.substring(1)) : Path.of(folder);
    }

    private static Optional<String> setting(Function<String, @Nullable String> source, String name) {
        return Optional.ofNullable(source.apply(name)).map(String::strip).filter(value -> !value.isEmpty());
    }

    Optional<String> read() {
        try (InputStream in = Files.newInputStream(file)) {
            String content = new String(in.readNBytes(MOST_BYTES), UTF_8);
            return content.lines().skip(1).findFirst().filter(digest -> content.equals(content(digest)));
        } catch (IOException e) {
            return Optional.empty();
        }
    }

    void write(String digest) {
        try {
            Files.createDirectories(file.toAbsolutePath().getParent());
            Files.writeString(file, content(digest));
        } catch (IOException e) {
            LoggerFactory.getLogger("io.tiermem")
                    .warn(
                            "Cannot write {}, so the next start hashes the weights again; {}",
                            file,
                            Remedies.of(e, "set TIERMEM_CACHE to a writable folder"));
        }
    }

    private String content(String digest) {
        var check = new Sha256().text(VERSION).text(kind);
        for (FileIdentity each : identities) {
            check.text(each.device() + " " + each.inode() + " " + each.size() + " " + each.changed());
        }
        return VERSION + "\n" + digest + "\n" + check.text(digest).hex() + "\n";
    }
}

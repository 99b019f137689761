package io.tiermem.cli.env;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** The environment variables of a run. One that is blank counts as unset. */
public final class Environment {
    private static final Set<String> TRUE = Set.of("1", "on", "yes", "true");

    private final Map<String, String> variables;

    /** Wraps a map such as {@link System#getenv()}. */
    public Environment(Map<String, String> variables) {
        this.variables = Map.copyOf(variables);
    }

    /** Returns the value of the first of these variables that is set. */
    public Optional<String> get(String... names) {
        return Arrays.stream(names)
                .map(name -> variables.getOrDefault(name, "").strip())
                .filter(value -> !value.isEmpty())
                .findFirst();
    }

    /** Returns whether a variable is 1, on, yes or true. */
    public boolean isOn(String name) {
        return TRUE.contains(get(name).orElse("").toLowerCase(Locale.ROOT));
    }

    /** Returns the path in the first of these variables that is set. */
    public Optional<Path> path(String... names) {
        return get(names).map(this::expand);
    }

    /** Returns the folder in which the user's programs keep their caches. */
    public Path userCache() {
        return path("XDG_CACHE_HOME").orElseGet(() -> expand("~/.cache"));
    }

    /** Makes and returns tiermem's own cache folder, which the launcher finds by the same rule. */
    public Path createOwnCache() {
        Path cache = path("TIERMEM_CACHE").orElseGet(() -> userCache().resolve("tiermem"));
        try {
            return Files.createDirectories(cache);
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO, "cannot make the cache folder " + cache + "; set TIERMEM_CACHE to a writable one", e);
        }
    }

    /** Expands a leading tilde, which a shell leaves alone in quotes and in {@code --model=~/x}. */
    public Path expand(String path) {
        if (!path.equals("~") && !path.startsWith("~/")) {
            return Path.of(path);
        }
        return Path.of(get("HOME").orElseGet(() -> System.getProperty("user.home")), path.substring(1));
    }
}

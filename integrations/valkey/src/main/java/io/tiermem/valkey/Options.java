package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The options of a pool's URI, and the variables and files that they name. No error quotes a value. */
final class Options {
    private static final List<String> NAMES = List.of(
            "user-env",
            "user-file",
            "password-env",
            "password-file",
            "ca-file",
            "cert-file",
            "key-file",
            "tls-name",
            "sentinel",
            "sentinel-user-env",
            "sentinel-user-file",
            "sentinel-password-env",
            "sentinel-password-file",
            "timeout",
            "ttl");
    private static final Pattern DURATION = Pattern.compile("([1-9]\\d{0,5})(ms|s|m|h|d)");
    private static final int LONGEST_SECRET = 4096;

    private final Map<String, String> values = new HashMap<>();
    private final Function<String, @Nullable String> environment;

    Options(String query, Function<String, @Nullable String> environment) {
        this.environment = environment;
        for (String option : query.isEmpty() ? new String[0] : query.split("&", -1)) {
            String[] pair = option.split("=", 2);
            if (!NAMES.contains(pair[0])) {
                throw bad("has an unknown option; use " + String.join(", ", NAMES));
            }
            if (pair.length == 1 || pair[1].isEmpty() || values.put(pair[0], decode(pair[1])) != null) {
                throw bad("has " + pair[0] + " twice or without a value; give it one value");
            }
        }
    }

    boolean has(String name) {
        return values.containsKey(name);
    }

    @Nullable
    String get(String name) {
        return values.get(name);
    }

    Duration duration(String name, Duration otherwise, String examples) {
        String text = values.get(name);
        if (text == null) {
            return otherwise;
        }
        Matcher parts = DURATION.matcher(text);
        if (!parts.matches()) {
            throw bad("has a bad " + name + "; write one such as " + examples);
        }
        long count = Long.parseLong(parts.group(1));
        return switch (parts.group(2)) {
            case "ms" -> Duration.ofMillis(count);
            case "s" -> Duration.ofSeconds(count);
            case "m" -> Duration.ofMinutes(count);
            case "h" -> Duration.ofHours(count);
            default -> Duration.ofDays(count);
        };
    }

    /** Returns a user or a password from its variable, from its file or from the URI itself. Empty means none. */
    String credential(String name, String inline) {
        String variable = values.get(name + "-env");
        String file = values.get(name + "-file");
        if ((inline.isEmpty() ? 0 : 1) + (variable == null ? 0 : 1) + (file == null ? 0 : 1) > 1) {
            throw bad("gives the " + name + " in more than one way; keep one");
        }
        if (variable != null) {
            String value = environment.apply(variable);
            if (value == null || value.isEmpty()) {
                throw bad("has a " + name + "-env whose variable is not set; export it");
            }
            return value;
        }
        return file == null ? inline : line(name + "-file", file);
    }

    /** Returns the start of a file that an option names. */
    static byte[] read(String option, String file, int mostBytes) {
        try (InputStream in = Files.newInputStream(Path.of(file))) {
            return in.readNBytes(mostBytes);
        } catch (IOException | InvalidPathException e) {
            throw bad("has a " + option + " that cannot be read; " + Remedies.of(e, "check its path and permissions"));
        }
    }

    static String decode(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException _) {
            throw bad("has a % without two hex digits; write a percent sign as %25");
        }
    }

    static TierMemException bad(String problem) {
        return new TierMemException(Reason.BAD_INPUT, "The pool's URI " + problem);
    }

    private static String line(String option, String file) {
        byte[] bytes = read(option, file, LONGEST_SECRET + 1);
        List<String> lines = new String(bytes, UTF_8)
                .replaceFirst("^\uFEFF", "")
                .lines()
                .filter(line -> !line.isBlank())
                .toList();
        if (bytes.length > LONGEST_SECRET
                || lines.size() != 1
                || lines.getFirst().chars().anyMatch(each -> each == 0 || each == 0xFFFD)) {
            throw bad("has a " + option + " that is not one short line of UTF-8; put only the value in it");
        }
        return lines.getFirst();
    }
}

package io.tiermem.valkey;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.io.InputStream;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;

/**
 * A parsed pool URI. Any part of a malformed one may be a password, so no error quotes any, or has a cause that would.
 *
 * @param user empty for the server's default user
 * @param password empty for none
 * @param trust null for the JVM's certificate authorities
 * @param timeout how long a server that owes a reply may be silent
 */
record Address(
        String scheme,
        List<Seed> seeds,
        int database,
        String user,
        String password,
        @Nullable TrustManagerFactory trust,
        Duration timeout) {
    static final Set<String> SCHEMES = Set.of("valkey", "valkeys", "redis", "rediss");

    private static final List<String> OPTIONS =
            List.of("user-env", "user-file", "password-env", "password-file", "ca-file", "timeout");
    private static final Pattern URI = Pattern.compile(
            "(?<scheme>\\w+)://(?:(?<login>[^/?]*)@)?(?<seeds>[^/?@]*)(?:/(?<database>\\d{0,5}))?(?:\\?(?<options>[^@]*))?");
    private static final Pattern SEED = Pattern.compile("(?:([\\w.-]+)|\\[([\\p{XDigit}:.]+)])(?::(\\d{1,5}))?");
    private static final Pattern TIMEOUT = Pattern.compile("([1-9]\\d{0,5})(ms|s)");
    private static final int DEFAULT_PORT = 6379;
    private static final int LONGEST_SECRET = 4096;

    record Seed(String host, int port) {
        @Override
        public String toString() {
            return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
        }
    }

    static Address parse(String uri, Function<String, @Nullable String> environment) {
        Matcher parts = URI.matcher(uri);
        if (!parts.matches() || !SCHEMES.contains(parts.group("scheme").toLowerCase(Locale.ROOT))) {
            throw bad("is malformed; write valkey://[user:password@]host[:port][,host...][/database][?options],"
                    + " and percent-encode any @, /, ? or % in a value");
        }
        String scheme = parts.group("scheme").toLowerCase(Locale.ROOT);
        Map<String, String> options = options(text(parts, "options"));
        if (options.containsKey("ca-file") && !isTls(scheme)) {
            throw bad("has a ca-file but no TLS; start it with " + scheme + "s://");
        }
        String[] login = text(parts, "login").split(":", 2);
        if (login.length == 1) {
            // A lone word is a password, as it is to redis-cli, unless an option gives one.
            boolean isUser = options.containsKey("password-env") || options.containsKey("password-file");
            login = isUser ? new String[] {login[0], ""} : new String[] {"", login[0]};
        }
        String user = credential("user", decode(login[0]), options, environment);
        String password = credential("password", decode(login[1]), options, environment);
        if (!user.isEmpty() && password.isEmpty()) {
            throw bad("has a user but no password; add password-env=NAME or password-file=PATH");
        }
        return new Address(
                scheme,
                Arrays.stream(parts.group("seeds").split(",", -1))
                        .map(Address::seed)
                        .toList(),
                Integer.parseInt("0" + text(parts, "database")),
                user,
                password,
                options.containsKey("ca-file") ? trust(options.get("ca-file")) : null,
                timeout(options.getOrDefault("timeout", "500ms")));
    }

    boolean tls() {
        return isTls(scheme);
    }

    /** Takes the password out of a message from elsewhere, since a server may quote a command that it rejects. */
    String scrub(String message) {
        String line = message.replaceFirst("(?s),? with args beginning with.*", "");
        return (password.isEmpty() ? line : line.replace(password, "***")).replaceAll("\\s+", " ");
    }

    @Override
    public String toString() {
        return scheme + "://" + seeds.stream().map(Seed::toString).collect(joining(","))
                + (database == 0 ? "" : "/" + database);
    }

    private static boolean isTls(String scheme) {
        return scheme.equals("valkeys") || scheme.equals("rediss");
    }

    private static String text(Matcher parts, String group) {
        return parts.group(group) == null ? "" : parts.group(group);
    }

    private static Seed seed(String text) {
        Matcher parts = SEED.matcher(text);
        if (parts.matches()) {
            int port = parts.group(3) == null ? DEFAULT_PORT : Integer.parseInt(parts.group(3));
            if (port >= 1 && port <= 0xffff) {
                return new Seed(parts.group(1) == null ? parts.group(2) : parts.group(1), port);
            }
        }
        throw bad("has a bad host or port; write host, host:port or [IPv6]:port, with commas between several");
    }

    private static Map<String, String> options(String query) {
        var options = new HashMap<String, String>();
        for (String option : query.isEmpty() ? new String[0] : query.split("&", -1)) {
            String[] pair = option.split("=", 2);
            if (!OPTIONS.contains(pair[0])) {
                throw bad("has an unknown option; use " + String.join(", ", OPTIONS));
            }
            if (pair.length == 1 || pair[1].isEmpty() || options.put(pair[0], decode(pair[1])) != null) {
                throw bad("has " + pair[0] + " twice or without a value; give it one value");
            }
        }
        return options;
    }

    private static String credential(
            String name, String inline, Map<String, String> options, Function<String, @Nullable String> environment) {
        String variable = options.get(name + "-env");
        String file = options.get(name + "-file");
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

    private static String line(String option, String file) {
        try (InputStream in = Files.newInputStream(Path.of(file))) {
            byte[] bytes = in.readNBytes(LONGEST_SECRET + 1);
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
        } catch (IOException | InvalidPathException e) {
            throw bad("has a " + option + " that cannot be read; " + Remedies.of(e, "check its path and permissions"));
        }
    }

    private static TrustManagerFactory trust(String file) {
        try (InputStream in = Files.newInputStream(Path.of(file))) {
            KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
            store.load(null, null);
            for (Certificate certificate :
                    CertificateFactory.getInstance("X.509").generateCertificates(in)) {
                store.setCertificateEntry(Integer.toString(store.size()), certificate);
            }
            if (store.size() == 0) {
                throw new GeneralSecurityException();
            }
            var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            trust.init(store);
            return trust;
        } catch (IOException | InvalidPathException e) {
            throw bad("has a ca-file that cannot be read; " + Remedies.of(e, "check its path and permissions"));
        } catch (GeneralSecurityException _) {
            throw bad("has a ca-file without certificates; name a PEM file");
        }
    }

    private static Duration timeout(String text) {
        Matcher parts = TIMEOUT.matcher(text);
        if (!parts.matches()) {
            throw bad("has a bad timeout; write one such as 500ms or 2s");
        }
        long count = Long.parseLong(parts.group(1));
        return parts.group(2).equals("s") ? Duration.ofSeconds(count) : Duration.ofMillis(count);
    }

    private static String decode(String text) {
        try {
            return URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException _) {
            throw bad("has a % without two hex digits; write a percent sign as %25");
        }
    }

    private static TierMemException bad(String problem) {
        return new TierMemException(Reason.BAD_INPUT, "The pool's URI " + problem);
    }
}

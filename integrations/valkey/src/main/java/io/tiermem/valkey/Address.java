package io.tiermem.valkey;

import static io.tiermem.valkey.Options.bad;
import static io.tiermem.valkey.Options.decode;
import static java.util.stream.Collectors.joining;

import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A parsed pool URI. Any part of a malformed one may be a password, so no error quotes any, or has a cause that would.
 *
 * @param tls null for plain connections
 * @param sentinel the name under which the seeds watch a primary, or null if they are the servers themselves
 * @param timeout how long a server that owes a reply may be silent
 * @param ttl the longest that a block stays after its last write
 */
record Address(
        String scheme,
        List<Seed> seeds,
        int database,
        Login login,
        @Nullable Tls tls,
        @Nullable String sentinel,
        Login sentinelLogin,
        Duration timeout,
        Duration ttl) {
    static final Set<String> SCHEMES = Set.of("valkey", "valkeys", "redis", "rediss");

    private static final Pattern URI = Pattern.compile(
            "(?<scheme>\\w+)://(?:(?<login>[^/?]*)@)?(?<seeds>[^/?@]*)(?:/(?<database>\\d{0,5}))?(?:\\?(?<options>[^@]*))?");
    private static final Pattern SEED = Pattern.compile("(?:([\\w.-]+)|\\[([\\p{XDigit}:.]+)])(?::(\\d{1,5}))?");
    private static final int DEFAULT_PORT = 6379;
    private static final int DEFAULT_SENTINEL_PORT = 26_379;
    private static final Duration DEFAULT_TIMEOUT = Duration.ofMillis(500);
    private static final Duration LONGEST_TIMEOUT = Duration.ofDays(12);

    /** It stands for no limit. A key without any expiry could not be evicted under the volatile policies. */
    static final Duration LONGEST_TTL = Duration.ofDays(36_500);

    /** An empty user is the server's default user, and an empty password is none. */
    record Login(String user, String password) {
        static Login of(Options options, String prefix, String inlineUser, String inlinePassword) {
            String user = options.credential(prefix + "user", inlineUser);
            String password = options.credential(prefix + "password", inlinePassword);
            if (!user.isEmpty() && password.isEmpty()) {
                throw bad("has a %1$suser but no password; add %1$spassword-env=NAME or %1$spassword-file=PATH"
                        .formatted(prefix));
            }
            return new Login(user, password);
        }

        @Override
        public String toString() {
            return "***";
        }
    }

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
        var options = new Options(text(parts, "options"), environment);
        String[] login = text(parts, "login").split(":", 2);
        if (login.length == 1) {
            // A lone word is a password, as it is to redis-cli, unless an option gives one.
            boolean isUser = options.has("password-env") || options.has("password-file");
            login = isUser ? new String[] {login[0], ""} : new String[] {"", login[0]};
        }
        String sentinel = options.get("sentinel");
        Login sentinelLogin = Login.of(options, "sentinel-", "", "");
        if (sentinel == null && !sentinelLogin.password().isEmpty()) {
            throw bad("has a password for sentinels but no primary's name; add sentinel=NAME");
        }
        List<Seed> seeds = Arrays.stream(parts.group("seeds").split(",", -1))
                .map(text -> seed(text, sentinel == null ? DEFAULT_PORT : DEFAULT_SENTINEL_PORT))
                .toList();
        return new Address(
                scheme,
                seeds,
                Integer.parseInt("0" + text(parts, "database")),
                Login.of(options, "", decode(login[0]), decode(login[1])),
                Tls.of(scheme, seeds, options),
                sentinel,
                sentinelLogin,
                shorter(options.duration("timeout", DEFAULT_TIMEOUT, "500ms or 2s"), LONGEST_TIMEOUT),
                shorter(options.duration("ttl", LONGEST_TTL, "30m, 12h or 7d"), LONGEST_TTL));
    }

    /** Returns how long a block stays, given the cache's own limit if it has one. */
    Duration lifetime(@Nullable Duration limit) {
        return limit == null ? ttl : shorter(limit, ttl);
    }

    /** Returns the passwords, the longest first, since one may contain the other. */
    List<String> passwords() {
        return Stream.of(login.password(), sentinelLogin.password())
                .filter(password -> !password.isEmpty())
                .sorted(Comparator.comparingInt(String::length).reversed())
                .toList();
    }

    /** Takes the passwords out of a message from elsewhere, since a server may quote a command that it rejects. */
    String scrub(String message) {
        String line = message.replaceFirst("(?s),? with args beginning with.*", "");
        for (String password : passwords()) {
            line = line.replace(password, "***");
        }
        return line.replaceAll("\\s+", " ");
    }

    @Override
    public String toString() {
        return scheme + "://" + seeds.stream().map(Seed::toString).collect(joining(","))
                + (database == 0 ? "" : "/" + database) + (sentinel == null ? "" : "?sentinel=" + sentinel);
    }

    private static Duration shorter(Duration one, Duration other) {
        return one.compareTo(other) < 0 ? one : other;
    }

    private static String text(Matcher parts, String group) {
        return parts.group(group) == null ? "" : parts.group(group);
    }

    private static Seed seed(String text, int defaultPort) {
        Matcher parts = SEED.matcher(text);
        if (parts.matches()) {
            int port = parts.group(3) == null ? defaultPort : Integer.parseInt(parts.group(3));
            if (port >= 1 && port <= 0xffff) {
                return new Seed(parts.group(1) == null ? parts.group(2) : parts.group(1), port);
            }
        }
        throw bad("has a bad host or port; write host, host:port or [IPv6]:port, with commas between several");
    }
}

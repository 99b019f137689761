package io.tiermem.cli.hub;

import static java.net.HttpURLConnection.HTTP_NOT_FOUND;
import static java.net.HttpURLConnection.HTTP_OK;
import static java.net.HttpURLConnection.HTTP_PARTIAL;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.tiermem.cli.env.Environment;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;
import java.util.Arrays;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * The requests for the files of one model. An {@link IOException} is a failure that may pass; a {@link HubException} is
 * the hub's refusal. It uses {@link HttpURLConnection} because only that client can time out in the middle of a body.
 */
final class HubHttp {
    private static final int CONNECT_TIMEOUT_MILLIS = 10_000;
    private static final int IMPATIENT_TIMEOUT_MILLIS = 3_000;
    private static final int MAX_REDIRECTS = 10;
    private static final int MAX_LISTING_BYTES = 32 << 20;
    private static final Set<Integer> REDIRECTS = Set.of(301, 302, 303, 307, 308);

    private final String model;
    private final URI endpoint;
    private final Optional<String> token;
    private final int timeoutMillis;
    private final Network network;
    private final Progress.Factory display;
    private final boolean waitsOutLimits;

    /** A response, whose first byte is at {@code offset} in the file. */
    record Body(InputStream bytes, long offset) implements AutoCloseable {
        @Override
        public void close() throws IOException {
            bytes.close();
        }
    }

    HubHttp(Environment environment, String model, Progress.Factory display) {
        var settings = new HubSettings(environment);
        this.model = model;
        this.endpoint = settings.endpoint();
        this.token = settings.token();
        this.timeoutMillis = Math.toIntExact(settings.timeout().toMillis());
        this.network = new Network(environment);
        this.display = display;
        this.waitsOutLimits = true;
    }

    private HubHttp(HubHttp patient) {
        this.model = patient.model;
        this.endpoint = patient.endpoint;
        this.token = patient.token;
        this.timeoutMillis = Math.min(patient.timeoutMillis, IMPATIENT_TIMEOUT_MILLIS);
        this.network = patient.network;
        this.display = patient.display;
        this.waitsOutLimits = false;
    }

    /** Returns a client that soon gives up on a silent hub, and at once on one that asks it to wait. */
    HubHttp impatient() {
        return new HubHttp(this);
    }

    static boolean isWebAddress(URI address) {
        return address.getHost() != null
                && address.getPort() <= 0xFFFF
                && String.valueOf(address.getScheme()).matches("(?i)https?");
    }

    /** Lists the main branch, or returns nothing if the server, such as a mirror, has no listings. */
    Optional<Listing> list() throws IOException {
        HttpURLConnection reply = request("GET", URI.create(endpoint + "/api/models/" + model), 0, _ -> false);
        if (isAbsent(reply)) {
            reply.disconnect();
            return Optional.empty();
        }
        if (reply.getResponseCode() != HTTP_OK) {
            throw refusal(reply);
        }
        try (InputStream body = reply.getInputStream()) {
            return Listing.parse(body.readNBytes(MAX_LISTING_BYTES));
        }
    }

    /** Describes a file, if the model has it. The name must be a relative path inside the model. */
    Optional<RemoteFile> find(String revision, String name) throws IOException {
        URI address = address(revision, name);
        // The redirect to a large file's storage describes the file; the storage's own etag means something else.
        HttpURLConnection reply = request("HEAD", address, 0, r -> r.getHeaderField("X-Linked-Size") != null);
        int status = reply.getResponseCode();
        if (isAbsent(reply)) {
            return Optional.empty();
        }
        if (status != HTTP_OK && !REDIRECTS.contains(status)) {
            throw refusal(reply);
        }
        String commit = header(reply, "X-Repo-Commit");
        String etag = header(reply, "X-Linked-Etag", "ETag").replaceAll("^W/|\"", "");
        String size = header(reply, "X-Linked-Size", "Content-Length");
        if (!HubCache.isCommit(commit) || !etag.matches("[0-9a-f]{32,64}") || !size.matches("\\d{1,18}")) {
            throw new HubException(endpoint.getHost() + " did not describe " + name + " as a Hugging Face hub does;"
                    + " check HF_ENDPOINT, and whether the network wants a login");
        }
        return Optional.of(new RemoteFile(name, address(commit, name), commit, etag, Long.parseLong(size)));
    }

    /** Reads a file from an offset, or from its start if the server cannot resume. */
    Body read(RemoteFile file, long offset) throws IOException {
        HttpURLConnection reply = request("GET", file.address(), offset, _ -> false);
        return switch (reply.getResponseCode()) {
            case HTTP_OK -> new Body(reply.getInputStream(), 0);
            case HTTP_PARTIAL -> {
                if (!header(reply, "Content-Range").startsWith("bytes " + offset + "-")) {
                    reply.disconnect();
                    throw new IOException("it sent the wrong part of " + file.name());
                }
                yield new Body(reply.getInputStream(), offset);
            }
            default -> throw refusal(reply);
        };
    }

    String host() {
        return endpoint.getHost();
    }

    private URI address(String revision, String name) {
        String path = URLEncoder.encode(name, UTF_8).replace("+", "%20").replace("%2F", "/");
        return URI.create(endpoint + "/" + model + "/resolve/" + revision + "/" + path);
    }

    /** Returns whether the thing asked for is missing, as opposed to the whole model or commit. */
    private static boolean isAbsent(HttpURLConnection reply) throws IOException {
        return reply.getResponseCode() == HTTP_NOT_FOUND
                && !header(reply, "X-Error-Code").matches("RepoNotFound|RevisionNotFound");
    }

    /** After a wait it starts from the first address again, since the address of a redirect may have expired. */
    private HttpURLConnection request(String method, URI address, long offset, Predicate<HttpURLConnection> isEnough)
            throws IOException {
        var limit = new RateLimit(display, token.isPresent());
        HttpURLConnection reply = follow(method, address, offset, isEnough);
        while (waitsOutLimits && RateLimit.asksToWait(reply)) {
            limit.waitOut(reply);
            reply = follow(method, address, offset, isEnough);
        }
        return reply;
    }

    /** Follows redirects by hand, so that the token goes to the hub and nowhere else. */
    private HttpURLConnection follow(String method, URI first, long offset, Predicate<HttpURLConnection> isEnough)
            throws IOException {
        URI address = first;
        for (int hops = 0; hops <= MAX_REDIRECTS; hops++) {
            HttpURLConnection reply = prepare(method, address, offset);
            if (!REDIRECTS.contains(reply.getResponseCode()) || isEnough.test(reply)) {
                return reply;
            }
            address = redirectTarget(address, reply);
            reply.disconnect();
        }
        throw new IOException("too many redirects");
    }

    private HttpURLConnection prepare(String method, URI address, long offset) throws IOException {
        HttpURLConnection connection = network.open(address);
        connection.setRequestMethod(method);
        connection.setInstanceFollowRedirects(false);
        connection.setConnectTimeout(Math.min(CONNECT_TIMEOUT_MILLIS, timeoutMillis));
        connection.setReadTimeout(timeoutMillis);
        connection.setRequestProperty("User-Agent", "tiermem");
        connection.setRequestProperty("Accept", "*/*");
        connection.setRequestProperty("Accept-Encoding", "identity");
        if (offset > 0) {
            connection.setRequestProperty("Range", "bytes=" + offset + "-");
        }
        if (token.isPresent() && origin(address).equals(origin(endpoint))) {
            connection.setRequestProperty("Authorization", "Bearer " + token.get());
        }
        return connection;
    }

    private static URI redirectTarget(URI from, HttpURLConnection reply) throws IOException {
        try {
            URI target = from.resolve(header(reply, "Location"));
            if (isWebAddress(target)) {
                return target;
            }
            throw new IOException("a redirect leads to something that is not a web address");
        } catch (IllegalArgumentException e) {
            throw new IOException("a redirect is malformed", e);
        }
    }

    private static String origin(URI address) {
        String scheme = address.getScheme().toLowerCase(Locale.ROOT);
        int port = address.getPort() >= 0 ? address.getPort() : scheme.equals("https") ? 443 : 80;
        return scheme + "://" + address.getHost().toLowerCase(Locale.ROOT) + ":" + port;
    }

    private HubException refusal(HttpURLConnection reply) throws IOException {
        int status = reply.getResponseCode();
        String code = header(reply, "X-Error-Code");
        reply.disconnect();
        if (code.equals("GatedRepo")) {
            return new HubException(model + " is gated; accept its terms at " + endpoint + "/" + model + " and "
                    + (token.isPresent() ? "check that HF_TOKEN belongs to that account" : "set HF_TOKEN"));
        }
        return switch (status) {
            // The hub answers 401 for a model that does not exist, so as not to reveal private ones.
            case 401, 404 ->
                new HubException("'" + model + "' is not a folder, and " + host() + " has no such model; check the name"
                        + (token.isPresent() ? " and your token" : ", or set HF_TOKEN if it is private"));
            case 403 ->
                new HubException("'" + model + "' is not a folder, and " + host() + " refuses it (HTTP 403); check the"
                        + " name and HF_TOKEN, or use --model demo");
            default -> throw new IOException("HTTP " + status);
        };
    }

    /** Returns the first of these headers that the reply has, or nothing. */
    static String header(HttpURLConnection reply, String... names) {
        return Arrays.stream(names)
                .map(reply::getHeaderField)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse("");
    }
}

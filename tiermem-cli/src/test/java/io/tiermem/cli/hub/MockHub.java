package io.tiermem.cli.hub;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;

/** A hub on loopback. Like the real one it redirects small files within itself, and large ones to other storage. */
public final class MockHub implements AutoCloseable {
    public static final String MODEL = "acme/tiny";
    static final String COMMIT = "0123456789abcdef0123456789abcdef01234567";

    record Request(String method, String path, String token, String range) {}

    public final Map<String, byte[]> files = new ConcurrentHashMap<>();
    final List<Request> hubRequests = new CopyOnWriteArrayList<>();
    final List<Request> storageRequests = new CopyOnWriteArrayList<>();

    /** Replaces every answer of the hub, or of its storage. */
    volatile HttpHandler hubOverride;

    volatile HttpHandler storageOverride;
    volatile UnaryOperator<byte[]> tamper = bytes -> bytes;
    volatile boolean resumes = true;

    /** The storage hangs up after this many bytes of each response. */
    volatile int bytesPerResponse = Integer.MAX_VALUE;

    private volatile HttpHandler interruption = _ -> {};
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final HttpServer hub;
    private final HttpServer storage;

    public MockHub() throws IOException {
        hub = start(hubRequests, this::serveHub);
        storage = start(storageRequests, this::serveStorage);
    }

    public String endpoint() {
        return address(hub);
    }

    public void put(String name, String text) {
        files.put(name, text.getBytes(UTF_8));
    }

    void refuse(int status, String code) {
        hubOverride = exchange -> fail(exchange, status, code);
    }

    /** Answers the next requests whose method and path match a pattern with this status and these headers. */
    void interrupt(String pattern, int times, int status, Map<String, String> headers) {
        var left = new AtomicInteger(times);
        interruption = exchange -> {
            String request = exchange.getRequestMethod() + " " + exchange.getRequestURI();
            if (request.matches(pattern) && left.getAndDecrement() > 0) {
                headers.forEach(exchange.getResponseHeaders()::set);
                exchange.sendResponseHeaders(status, -1);
            }
        };
    }

    /** Returns the paths of the large files that were asked for. */
    public List<String> largeDownloads() {
        return storageRequests.stream().map(Request::path).toList();
    }

    public static String digest(String algorithm, byte[] bytes) {
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance(algorithm).digest(bytes));
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError(e);
        }
    }

    private HttpServer start(List<Request> log, HttpHandler handler) throws IOException {
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0), 0);
        server.setExecutor(threads);
        server.createContext("/", exchange -> {
            Headers headers = exchange.getRequestHeaders();
            log.add(new Request(
                    exchange.getRequestMethod(),
                    exchange.getRequestURI().toString(),
                    headers.getFirst("Authorization"),
                    headers.getFirst("Range")));
            exchange.getResponseHeaders().set("Connection", "close");
            try (exchange) {
                interruption.handle(exchange);
                if (exchange.getResponseCode() < 0) {
                    handler.handle(exchange);
                }
            }
        });
        server.start();
        return server;
    }

    private void serveHub(HttpExchange exchange) throws IOException {
        String path = exchange.getRequestURI().getPath();
        String name = path.replaceFirst(".*?/(main|" + COMMIT + ")/", "");
        byte[] bytes = files.get(name);
        Headers reply = exchange.getResponseHeaders();
        reply.set("X-Repo-Commit", COMMIT);
        if (hubOverride != null) {
            hubOverride.handle(exchange);
        } else if (path.equals("/api/models/" + MODEL)) {
            serveListing(exchange);
        } else if (!path.contains("/" + MODEL + "/")) {
            fail(exchange, 401, "RepoNotFound");
        } else if (bytes == null) {
            fail(exchange, 404, "EntryNotFound");
        } else if (name.endsWith(".safetensors") || name.endsWith(".gguf")) {
            reply.set("X-Linked-Etag", '"' + digest("SHA-256", bytes) + '"');
            reply.set("X-Linked-Size", String.valueOf(bytes.length));
            reply.set("Location", address(storage) + "/" + name.replace(" ", "%20"));
            exchange.sendResponseHeaders(302, -1);
        } else if (!path.startsWith("/cached/")) {
            reply.set("Location", "/cached" + exchange.getRequestURI().getRawPath());
            exchange.sendResponseHeaders(307, -1);
        } else {
            reply.set("ETag", "W/\"" + digest("SHA-1", bytes) + '"');
            if (exchange.getRequestMethod().equals("HEAD")) {
                reply.set("Content-Length", String.valueOf(bytes.length));
                exchange.sendResponseHeaders(200, -1);
            } else {
                exchange.sendResponseHeaders(200, bytes.length);
                exchange.getResponseBody().write(bytes);
            }
        }
    }

    private void serveListing(HttpExchange exchange) throws IOException {
        var siblings =
                files.keySet().stream().map(name -> Map.of("rfilename", name)).toList();
        byte[] json = new ObjectMapper().writeValueAsBytes(Map.of("id", MODEL, "sha", COMMIT, "siblings", siblings));
        exchange.sendResponseHeaders(200, json.length);
        exchange.getResponseBody().write(json);
    }

    private void serveStorage(HttpExchange exchange) throws IOException {
        if (storageOverride != null) {
            storageOverride.handle(exchange);
            return;
        }
        byte[] bytes = tamper.apply(
                files.get(exchange.getRequestURI().getPath().substring(1)).clone());
        String range = resumes ? exchange.getRequestHeaders().getFirst("Range") : null;
        int from = range == null ? 0 : Integer.parseInt(range.replaceAll("\\D", ""));
        if (range != null) {
            exchange.getResponseHeaders()
                    .set("Content-Range", "bytes " + from + "-" + (bytes.length - 1) + "/" + bytes.length);
        }
        exchange.sendResponseHeaders(range == null ? 200 : 206, bytes.length - from);
        exchange.getResponseBody().write(bytes, from, Math.min(bytesPerResponse, bytes.length - from));
        exchange.getResponseBody().flush();
    }

    private static void fail(HttpExchange exchange, int status, String code) throws IOException {
        exchange.getResponseHeaders().set("X-Error-Code", code);
        exchange.sendResponseHeaders(status, -1);
    }

    private static String address(HttpServer server) {
        return "http://127.0.0.1:" + server.getAddress().getPort();
    }

    @Override
    public void close() {
        hub.stop(0);
        storage.stop(0);
        threads.shutdownNow();
    }
}

package io.tiermem.valkey.servers;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A server process that keeps nothing on disk. It dies with the JVM at the latest. One thread at a time drives it. */
public final class LocalServer implements AutoCloseable {
    /** Why a test is skipped. */
    public static final String MISSING = "neither valkey-server nor redis-server is installed"
            + " (apt-get install redis-server, or set TIERMEM_VALKEY_SERVER)";

    static final String HOST = "127.0.0.1";
    static final Duration PATIENCE = Duration.ofSeconds(60);

    private static final String SETTINGS = "sentinel.conf";
    private static final Pattern READY = Pattern.compile("Ready to accept connections|Sentinel ID is");
    private static final Set<Integer> GIVEN_PORTS = ConcurrentHashMap.newKeySet();
    private static final Set<Process> RUNNING = ConcurrentHashMap.newKeySet();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> RUNNING.forEach(Process::destroyForcibly)));
    }

    private final int port = freePort();
    private final Path folder;
    private final List<String> options;
    private Process process;

    /**
     * Starts one, and waits until it serves.
     *
     * @param parent where it makes a folder for its log
     * @param options as on the server's command line
     */
    public LocalServer(Path parent, String... options) throws IOException {
        this(Files.createTempDirectory(parent, "valkey-"), List.of(options));
    }

    private LocalServer(Path folder, List<String> options) throws IOException {
        this.folder = folder;
        this.options = options;
        process = launch(folder, port, options);
    }

    /** Starts a sentinel that watches a primary under a name, and decides alone. The lines join its settings. */
    public static LocalServer sentinel(Path parent, String name, LocalServer primary, String... lines)
            throws IOException {
        Path folder = Files.createTempDirectory(parent, "sentinel-");
        Files.writeString(
                folder.resolve(SETTINGS),
                "sentinel monitor " + name + " " + HOST + " " + primary.port + " 1\n" + String.join("\n", lines));
        return new LocalServer(folder, List.of("--sentinel"));
    }

    /** Says whether there is a program to start. */
    public static boolean isInstalled() {
        return program().isPresent();
    }

    /** Returns a loopback port that is free, and that this method has not returned before. */
    public static int freePort() {
        for (int attempt = 0; attempt < 1000; attempt++) {
            try (var socket = new ServerSocket(0, 1, InetAddress.ofLiteral(HOST))) {
                if (GIVEN_PORTS.add(socket.getLocalPort())) {
                    return socket.getLocalPort();
                }
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
        throw new IllegalStateException("No loopback port is free");
    }

    /** Polls until something holds. An exception counts as "not yet". */
    public static void await(String what, Callable<Boolean> condition) {
        long end = System.nanoTime() + PATIENCE.toNanos();
        Exception last = new Exception("It never held");
        while (System.nanoTime() - end < 0) {
            try {
                if (condition.call()) {
                    return;
                }
            } catch (Exception e) {
                last = e;
            }
            LockSupport.parkNanos(10_000_000);
        }
        throw new IllegalStateException("Gave up waiting for " + what, last);
    }

    public int port() {
        return port;
    }

    /** Returns {@code host:port}. */
    public String seed() {
        return HOST + ":" + port;
    }

    /** Returns a pool's URI whose timeout is long enough for a loaded machine. */
    public String uri() {
        return "valkey://" + seed() + "?timeout=20s";
    }

    /** Runs a command on a connection of its own, and returns the reply's strings. Each char stands for one byte. */
    public List<String> call(String... command) throws IOException {
        try (var session = new Session(port)) {
            return session.call(command);
        }
    }

    /** Makes it a replica of another, and waits until it has caught up. */
    public void follow(LocalServer primary) throws IOException {
        primary.call("CONFIG", "SET", "repl-diskless-sync-delay", "0");
        call("REPLICAOF", HOST, Integer.toString(primary.port));
        await("the copy", () -> call("ROLE").contains("connected"));
    }

    /** Stops the process without closing its sockets. */
    public void pause() throws IOException {
        signal("STOP");
    }

    public void resume() throws IOException {
        signal("CONT");
    }

    /** Ends the process as a crash would. */
    public void kill() {
        process.destroyForcibly()
                .onExit()
                .orTimeout(PATIENCE.toSeconds(), TimeUnit.SECONDS)
                .join();
        RUNNING.remove(process);
    }

    /** Kills it and starts it again on its port, empty. A node keeps its place in its cluster. */
    public void restart() throws IOException {
        kill();
        process = launch(folder, port, options);
    }

    @Override
    public void close() {
        kill();
    }

    private void signal(String name) throws IOException {
        Process kill = new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start();
        if (kill.onExit().join().exitValue() != 0) {
            throw new IOException("Could not send SIG" + name + " to the server");
        }
    }

    private static Process launch(Path folder, int port, List<String> options) throws IOException {
        var command = new ArrayList<String>();
        command.add(program().orElseThrow(() -> new IOException(MISSING)).toString());
        if (Files.exists(folder.resolve(SETTINGS))) {
            command.add(SETTINGS);
        }
        command.addAll(List.of("--bind", HOST, "--port", Integer.toString(port), "--save", ""));
        command.addAll(options);
        Path log = folder.resolve("log");
        Process process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        RUNNING.add(process);
        await(
                "the server",
                () -> !process.isAlive() || READY.matcher(Files.readString(log)).find());
        if (!process.isAlive()) {
            throw new IOException("The server did not start: " + Files.readString(log));
        }
        return process;
    }

    private static Optional<Path> program() {
        Stream<Path> onPath = Stream.of("valkey-server", "redis-server")
                .flatMap(name -> Stream.of(
                                System.getenv().getOrDefault("PATH", "").split(File.pathSeparator))
                        .map(folder -> Path.of(folder, name)));
        return Stream.concat(
                        Stream.ofNullable(System.getenv("TIERMEM_VALKEY_SERVER"))
                                .map(Path::of),
                        onPath)
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .map(Path::toAbsolutePath)
                .findFirst();
    }
}

package io.tiermem.bench;

import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.llama.internal.ffi.ThreadPool;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Starts {@code ./tiermem serve} and llama-server, each with the same threads and from a cold page cache. */
final class Servers {
    /** Small, fixed and touched at once, so that the idle size holds all of it. */
    private static final String HEAP = "-Xms128m -Xmx128m -XX:+AlwaysPreTouch -XX:+ExitOnOutOfMemoryError";

    private final Libllama library;
    private final Path folder;
    private final Path scripts;
    final int threads;

    /** The memory of a server that has a tiny model and has answered once, with its whole heap. */
    record Idle(long resident, long anonymous) {}

    Servers(Libllama library, Path folder) throws IOException, InterruptedException {
        this.library = library;
        this.folder = folder;
        String named = System.getProperty("tiermem.scripts");
        if (named == null) {
            throw new IOException("this benchmark starts the launcher; run it as ./tiermem bench serve");
        }
        scripts = Path.of(named);
        try (var pool = new ThreadPool(library)) {
            threads = pool.threads();
        }
        var _ = output(scripts.resolveSibling("tiermem"), "--version"); // It builds now, and not in a timed start.
    }

    Idle idle() throws IOException, InterruptedException {
        Path tiny =
                new GeneratedGguf(1, 256, 4, 2, 64, 256, 4, 2, 1024).describe().write(folder.resolve("tiny.gguf"));
        try (Server server = tiermem(tiny, 256 << 20)) {
            var _ = server.ask(Answer.count(GeneratedGguf.FIRST_WORD, 4), 4);
            // Shared memory is the budget's.
            return new Idle(server.memory("VmRSS") - server.memory("RssShmem"), server.memory("RssAnon"));
        }
    }

    /** Starts tiermem without a folder for conversations. */
    Server tiermem(Path model, long budget) throws IOException, InterruptedException {
        return tiermem(model, budget, List.of());
    }

    Server tiermem(Path model, long budget, Path kvFolder) throws IOException, InterruptedException {
        uncache(kvFolder);
        return tiermem(model, budget, List.of("--kv-dir", kvFolder));
    }

    private Server tiermem(Path model, long budget, List<Object> more) throws IOException, InterruptedException {
        ProcessBuilder command = command(
                List.of(scripts.resolveSibling("tiermem"), "serve", "--model", model, "--port", 0),
                List.of("--dram", (budget >> 20) + "MiB", "--parallel", Users.COUNT),
                more);
        // The launcher splits these options at spaces, so the folder is named from the working directory.
        command.environment()
                .put("TIERMEM_JAVA_OPTS", HEAP + " -Dtiermem.digests=digests -Dtiermem.llama.threads=" + threads);
        if (library.name().contains("/")) {
            command.environment()
                    .put(
                            Libllama.VARIABLE,
                            Path.of(library.name()).toAbsolutePath().toString());
        }
        uncache(folder.resolve("digests"));
        uncache(scripts.resolveSibling("target/launcher/tiermem-cli"));
        return start(command, model);
    }

    /** Returns llama-server's file, after building it if need be. */
    Path buildPeer() throws IOException, InterruptedException {
        return Path.of(output(scripts.resolve("install-llama.sh"), "--server"));
    }

    /**
     * Starts llama-server. It repacks a model that fits, which is its fastest way, and maps one that does not. It has no
     * cache of old prompts, which would take memory from the model's pages.
     */
    Server peer(Path program, Path model, boolean fits) throws IOException, InterruptedException {
        ProcessBuilder command = command(
                List.of(program, "--model", model, "--host", "127.0.0.1", "--port", 0, "--offline", "--no-ui"),
                List.of("--threads", threads, "--parallel", Users.COUNT, "--ctx-size", Users.COUNT * Users.CONTEXT),
                List.of("--cache-ram", 0, fits ? "--repack" : "--no-repack"));
        command.environment().keySet().removeIf(name -> name.startsWith("LLAMA_"));
        return start(command, model);
    }

    private ProcessBuilder command(List<?>... parts) {
        List<String> words = new ArrayList<>();
        Stream.of(parts).forEach(part -> part.forEach(word -> words.add(word.toString())));
        return new ProcessBuilder(words).directory(folder.toFile());
    }

    private Server start(ProcessBuilder command, Path model) throws IOException, InterruptedException {
        Kernel.uncache(model);
        return new Server(command, folder.resolve("server.log"));
    }

    private static void uncache(Path folder) throws IOException {
        for (Path file : Files.exists(folder) ? Bench.files(folder) : List.<Path>of()) {
            Kernel.uncache(file);
        }
    }

    private static String output(Path script, String option) throws IOException, InterruptedException {
        return Programs.text(List.of(script.toString(), option), Map.of()).strip();
    }
}

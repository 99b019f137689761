package io.tiermem.cli;

import io.tiermem.api.KvCache;
import io.tiermem.api.TieredMemory;
import io.tiermem.inference.LanguageModel;
import io.tiermem.inference.internal.RequestQueue;
import io.tiermem.jlama.JlamaModel;
import io.tiermem.server.ApiKeys;
import io.tiermem.server.ApiServer;
import io.tiermem.server.Limits;
import io.tiermem.server.SystemPrompt;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** Serves a model until a signal stops it. Everything that can be checked is checked before the model loads. */
@Command(name = "serve", description = "Serve a model to several users, with OpenAI's API.", sortOptions = false)
final class ServeCommand implements Callable<Integer> {
    private static final long LEAST_BODY = 1 << 10;
    private static final long MOST_BODY = 256 << 20;

    private final Terminal terminal;
    private final ModelLocator models;

    @Mixin
    ModelOption model = new ModelOption();

    @Option(
            names = "--port",
            paramLabel = "N",
            converter = Values.Port.class,
            description = "0 picks a free one. Default: ${DEFAULT-VALUE}")
    int port = 8080;

    @Option(
            names = "--host",
            paramLabel = "HOST",
            description = "The address to listen on. Any but loopback needs API keys. Default: ${DEFAULT-VALUE}")
    String host = InetAddress.getLoopbackAddress().getHostAddress();

    @Mixin
    RuntimeOptions runtime = new RuntimeOptions();

    @Mixin
    KvOptions kv = new KvOptions();

    @Mixin
    KeyOptions keyOptions = new KeyOptions();

    @Option(
            names = "--public-prefix",
            paramLabel = "FILE",
            description =
                    "A system prompt, as text or JSON messages, whose cache all tenants share. It may be repeated.")
    List<String> publicPrefixes = new ArrayList<>();

    @Option(
            names = "--parallel",
            paramLabel = "N",
            converter = Values.Count.class,
            description = "How many requests may run at once. Default: ${DEFAULT-VALUE}")
    int parallel = 8;

    @Option(
            names = "--max-queue",
            paramLabel = "N",
            converter = Values.Count.class,
            description = "How many requests of one key may wait. Default: ${DEFAULT-VALUE}")
    int maxQueue = 128;

    @Option(
            names = "--max-body",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "The largest request. Default: 4MiB")
    long maxBody = Limits.DEFAULT.bodyBytes();

    @Option(
            names = "--drain-timeout",
            paramLabel = "SECONDS",
            converter = Values.Seconds.class,
            description = "How long requests may go on after SIGTERM. Default: 10")
    Duration drain = Duration.ofSeconds(10);

    @Option(
            names = "--no-repack",
            description = "Start at once, though a 4-bit GGUF model that fits would decode faster if it were repacked.")
    boolean noRepack;

    @Spec
    @SuppressWarnings("NullAway.Init") // picocli sets it.
    CommandSpec spec;

    ServeCommand(Terminal terminal, ModelLocator models) {
        this.terminal = terminal;
        this.models = models;
    }

    @Override
    public Integer call() throws InterruptedException, ReflectiveOperationException {
        kv.check(spec, false);
        Limits limits = limits();
        ApiKeys keys = ApiKeys.of(keyOptions.read(models.environment()));
        InetAddress address = address(keys);
        List<List<Map<String, String>>> prefixes = readPrefixes();
        try (ApiServer server = ApiServer.bind(new InetSocketAddress(address, port), keys, limits)) {
            StopSignal signal = start(server, prefixes);
            String name = host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host;
            terminal.out().println("Serving http://" + name + ":" + server.port() + "/v1");
            signal.await();
            server.stop(drain);
        }
        return 0;
    }

    private Limits limits() {
        if (parallel > RequestQueue.MOST_RUNNING) {
            throw usage("--parallel may be at most " + RequestQueue.MOST_RUNNING + ", not " + parallel);
        } else if (maxBody < LEAST_BODY || maxBody > MOST_BODY) {
            throw usage("--max-body must be from 1KiB to 256MiB, and a size needs its unit");
        }
        // There are twice as many connections as the model takes requests, so that it is the queue that fills.
        int connections = Math.clamp(2 * (2L * maxQueue + parallel), Limits.DEFAULT.connections(), Integer.MAX_VALUE);
        return new Limits((int) maxBody, connections, Limits.DEFAULT.patience(), Limits.DEFAULT.chatTokens());
    }

    @SuppressWarnings("AddressSelection") // A socket listens on one address, and the first is the system's choice.
    private InetAddress address(ApiKeys keys) {
        if (host.isBlank()) {
            throw usage("--host is empty, and needs an address such as 127.0.0.1");
        }
        try {
            InetAddress address = InetAddress.getByName(host);
            if (!address.isLoopbackAddress() && keys.acceptsAnyone()) {
                throw usage("other machines can reach --host " + host + ", so it needs --api-key, --api-key-file or "
                        + KeyOptions.VARIABLE);
            }
            return address;
        } catch (UnknownHostException _) {
            throw usage("--host " + host + " is no known name or address, such as 127.0.0.1, without a port");
        }
    }

    private List<List<Map<String, String>>> readPrefixes() {
        return publicPrefixes.stream()
                .map(models.environment()::expand)
                .flatMap(file -> SystemPrompt.parse(file.toString(), TextFile.read("--public-prefix", file)).stream())
                .toList();
    }

    /** Loads the model and hands it to the server, which will close it. Until then a signal ends the process at once. */
    private StopSignal start(ApiServer server, List<List<Map<String, String>>> prefixes)
            throws ReflectiveOperationException {
        var engines = new Engines(terminal, models, runtime);
        TieredMemory memory = engines.startRuntime(model.name);
        LanguageModel loaded = null;
        try {
            Path path = models.fetch(model.name);
            Consumer<KvCache.Builder> cache = Objects.requireNonNullElse(kv.settings(models.environment()), _ -> {});
            loaded = ModelLocator.isGguf(path)
                    ? engines.loadGguf(memory, path, cache, !noRepack)
                    : JlamaModel.load(memory, path, cache);
            loaded.limitRequests(parallel, maxQueue);
            prefixes.forEach(loaded::sharePrefix);
            var signal = new StopSignal();
            server.serve(publicName(), loaded, memory);
            return signal;
        } catch (RuntimeException e) {
            try (memory;
                    LanguageModel _ = loaded) {
                throw e;
            }
        }
    }

    /** Clients have no business knowing the server's folders. */
    private String publicName() {
        Path path = models.environment().expand(model.name);
        return Files.exists(path)
                ? String.valueOf(path.toAbsolutePath().normalize().getFileName())
                : model.name;
    }

    private ParameterException usage(String message) {
        return new ParameterException(spec.commandLine(), message);
    }
}

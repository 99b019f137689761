package io.tiermem.cli;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import io.tiermem.planner.trace.Replay;
import io.tiermem.planner.trace.Replay.Eviction;
import io.tiermem.planner.trace.RoutingReplay;
import io.tiermem.trace.Request;
import io.tiermem.trace.Routing;
import io.tiermem.trace.RoutingFile;
import io.tiermem.trace.TraceFile;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Gives the KV cache's hit rate on a trace of requests, or the slice cache's reads on a trace of routing. */
@Command(name = "replay", description = "Run a trace of requests, or of expert routing, through the cache's policy.")
final class ReplayCommand implements Runnable {
    private final Terminal terminal;

    @Parameters(
            paramLabel = "TRACE",
            description = "Requests in Mooncake's format, or routing as CSV; plain or gzipped.")
    String trace = "";

    @Option(
            names = "--blocks",
            paramLabel = "N",
            converter = Values.Count.class,
            description = "For requests: the cache's capacity, in blocks.")
    int blocks;

    @Option(
            names = "--dram",
            paramLabel = "SIZE",
            converter = Values.Size.class,
            description = "For routing: the memory for experts.")
    @Nullable
    Long dram;

    @Spec
    @Nullable
    CommandSpec spec;

    @Option(
            names = "--policy",
            paramLabel = "POLICY",
            converter = Values.Policy.class,
            description = "default, lru or optimal.")
    Eviction policy = Eviction.DEFAULT;

    @Mixin
    JsonOption json = new JsonOption();

    @Mixin
    ReportOption html = new ReportOption();

    ReplayCommand(Terminal terminal) {
        this.terminal = terminal;
    }

    @Override
    public void run() {
        boolean csv = trace.matches("(?is).*\\.csv(\\.gz)?");
        if ((blocks == 0) == (dram == null) || (csv && dram == null)) {
            throw new ParameterException(
                    Objects.requireNonNull(spec).commandLine(),
                    "give either --blocks=N, for a trace of requests, or --dram=SIZE, for a CSV trace of routing");
        }
        html.check();
        if (dram == null) {
            replayRequests();
        } else {
            replayRouting(dram);
        }
    }

    private void replayRouting(long capacity) {
        Routing routing = RoutingFile.read(Path.of(trace));
        var report = new RoutingReport(routing, capacity, policy, RoutingReplay.run(routing, capacity, policy));
        html.write(() -> report.page(trace));
        if (json.on) {
            terminal.printJson(report.json());
        } else {
            report.table().print(terminal.out());
        }
    }

    private void replayRequests() {
        List<Request> requests = TraceFile.read(Path.of(trace));
        Replay.Result result = Replay.run(requests, blocks, policy);
        String name = policy.name().toLowerCase(Locale.ROOT);
        Table table = new Table()
                .row("Hit rate", String.format(Locale.ROOT, "%.4f", result.hitRate()))
                .row("Hits", result.hitBlocks() + " of " + result.requestedBlocks() + " blocks")
                .row("Evicted", result.evictedBlocks() + " blocks")
                .row("Requests", String.valueOf(result.hits().size()))
                .row("Capacity", blocks + " blocks")
                .row("Policy", name);
        html.write(() -> new ReplayPage(requests, blocks, policy, result).build(trace, table));
        if (json.on) {
            terminal.printJson(JsonNodeFactory.instance
                    .objectNode()
                    .put("hit_rate", result.hitRate())
                    .put("hit_blocks", result.hitBlocks())
                    .put("requested_blocks", result.requestedBlocks())
                    .put("evicted_blocks", result.evictedBlocks())
                    .put("requests", result.hits().size())
                    .put("blocks", blocks)
                    .put("policy", name));
        } else {
            table.print(terminal.out());
        }
    }
}

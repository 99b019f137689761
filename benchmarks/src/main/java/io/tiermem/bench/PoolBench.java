package io.tiermem.bench;

import io.tiermem.valkey.servers.LocalServer;
import java.io.IOException;
import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Pools of KV blocks, on servers that it starts on loopback. docs/performance.md has the method. */
@Command(name = "pool", description = "Pools of KV blocks against a copy, a raw client, one node and recomputing.")
final class PoolBench extends Bench {
    private static final int DEAD_POOL_SECONDS = 30;

    @Option(names = "--model", description = "As for generate. Default: " + PromptReuse.DEFAULT_MODEL + ".")
    private String model = PromptReuse.DEFAULT_MODEL;

    @Option(names = "--no-model", description = "Leave out the figures that need a model.")
    private boolean noModel;

    @Override
    void measure(Path folder, Report report) throws Exception {
        say("Reading another process's blocks from shared memory");
        SharedReads.measure(report);
        say("Reading from a server");
        RemoteReads.measure(folder, report);
        say("Reading one block over emulated links");
        Stripes.measure(folder, report);
        if (!noModel) {
            measure(PromptReuse.of(model), folder, report);
        }
    }

    private static void measure(PromptReuse reuse, Path folder, Report report)
            throws IOException, InterruptedException {
        try (var server = new LocalServer(folder)) {
            String uri = "valkey://" + server.seed();
            PromptReuse.FirstToken first = reuse.firstToken("--pool", uri);
            report.atLeast("first_token_speedup", first.speedup(), 20);
            report.put("whole_run_speedup", first.wholeRunSpeedup());
            report.put("first_token_seconds", first.restored());
            report.put("recomputed_first_token_seconds", first.recomputed());
            server.pause();
            double paused = reuse.timeWithoutReuse("--pool", uri, DEAD_POOL_SECONDS);
            server.kill();
            double killed = reuse.timeWithoutReuse("--pool", uri, DEAD_POOL_SECONDS);
            report.atMost("time_with_dead_pool", Math.max(paused, killed), 1.05);
        }
    }
}

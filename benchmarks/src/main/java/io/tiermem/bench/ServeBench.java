package io.tiermem.bench;

import io.tiermem.api.Sizes;
import io.tiermem.bench.Users.Round;
import io.tiermem.llama.internal.ffi.Libllama;
import io.tiermem.trace.Routing;
import io.tiermem.trace.RoutingFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** {@code ./tiermem serve} beside llama-server, timed from a client's side. Both have the same threads and memory. */
@Command(name = "serve", description = "Many users of a model larger than memory, beside llama.cpp's llama-server.")
final class ServeBench extends Bench {
    private static final int PROMPT_TOKENS = 32;

    /** A dense model's token costs several times as much, so its users ask and get a quarter as many. */
    private static final int DENSE_DIVISOR = 4;

    enum Row {
        BATCH,
        USERS,
        FITS,
        RESTART,
        CROWD
    }

    @Option(
            names = "--only",
            paramLabel = "ROW",
            split = ",",
            description = "Run only these: batch, users, fits, restart, crowd. Default: all.")
    private Set<Row> rows = EnumSet.allOf(Row.class);

    @Option(
            names = "--routing",
            paramLabel = "FILE",
            description = "A CSV trace of routing, long enough for all 8 answers. Default: a seeded one.")
    private @Nullable Path routing;

    @Option(names = "--layers", description = "Layers of the generated model. Default: 24.")
    private int layers = 24;

    @Option(names = "--answer-tokens", paramLabel = "N", description = "The length of a user's answer. Default: 64.")
    private int answerTokens = 64;

    @Option(
            names = "--memory",
            paramLabel = "SIZE",
            description = "What the balloon leaves. Default: the model's size over 2.8.")
    private @Nullable String memory;

    @Option(
            names = "--no-balloon",
            description = "For a trial on a busy machine: limit only tiermem, by its budget. The peer gets all memory.")
    private boolean noBalloon;

    /** What runs under the balloon. */
    private interface Squeezed {
        void run(long memory, long budget) throws IOException, InterruptedException;
    }

    @Override
    void measure(Path folder, Report report) throws Exception {
        if (layers < 2 || answerTokens < DENSE_DIVISOR || answerTokens > Users.MOST_ANSWER_TOKENS) {
            throw new IOException("give at least 2 --layers, and --answer-tokens from " + DENSE_DIVISOR + " to "
                    + Users.MOST_ANSWER_TOKENS);
        }
        var users = new Users(PROMPT_TOKENS, answerTokens);
        var routed = new RoutedModel(layers, trace(), RoutedModel.WIDTH, users.countedAnswers());
        long leave = memory == null ? (long) (routed.byteSize() / RoutedModel.OVER_MEMORY) : Sizes.parse(memory);
        if (rows.contains(Row.FITS) && Balloon.available() < 2 * routed.byteSize() + (1L << 30)) {
            throw new IOException("llama-server needs twice the model's size to repack it; use fewer --layers");
        }
        Libllama library = GgufRun.tunedLibrary();
        var servers = new Servers(library, folder);
        Servers.Idle idle = servers.idle();
        if (leave < idle.anonymous() + 2 * Balloon.SLACK) {
            throw new IOException(Sizes.format(leave) + " leave no room for a budget; give more --memory or --layers");
        }
        report.put("libllama", library.release() + " " + String.join(" ", library.cpuFeatures()));
        report.put("threads", servers.threads);
        report.put("balloon", !noBalloon);
        var restart = new Restart(servers, folder, report);
        if (rows.contains(Row.RESTART)) {
            restart.requireSameTokens();
        }
        if (!Collections.disjoint(rows, Set.of(Row.USERS, Row.FITS, Row.RESTART))) {
            Path peer = rows.contains(Row.USERS) || rows.contains(Row.FITS) ? servers.buildPeer() : null;
            requireDisk(folder, routed.byteSize());
            say("Writing the mixture of experts");
            Path model = routed.writeCounting(folder.resolve("experts.gguf"));
            report.put("model_bytes", Files.size(model));
            if (peer != null) {
                var contest = new Contest(servers, peer, model, users, report);
                if (rows.contains(Row.FITS)) {
                    contest.whenItFits();
                }
                if (rows.contains(Row.USERS)) {
                    squeeze(leave, idle, report, "", (_, budget) -> contest.underBalloon(budget));
                }
            }
            if (rows.contains(Row.RESTART)) {
                squeeze(leave, idle, report, "restart_", (_, budget) -> restart.measure(model, budget));
            }
            Files.delete(model);
        }
        if (rows.contains(Row.BATCH)) {
            measureBatch(servers, folder, leave, idle, report);
        }
        if (rows.contains(Row.CROWD)) {
            new Crowd(Math.max(2, layers / 3)).measure(servers, idle, folder, report);
        }
    }

    private @Nullable Routing trace() {
        Routing trace = routing == null ? null : RoutingFile.read(routing);
        if (trace != null && trace.tokens() < Users.COUNT * answerTokens) {
            throw new IllegalArgumentException(routing + " has " + trace.tokens() + " tokens, and " + Users.COUNT
                    + " answers need " + Users.COUNT * answerTokens + "; give a longer trace or fewer --answer-tokens");
        }
        return trace;
    }

    private void squeeze(long leave, Servers.Idle idle, Report report, String prefix, Squeezed work)
            throws IOException, InterruptedException {
        Kernel.settle();
        try (Balloon balloon = noBalloon ? null : new Balloon(leave)) {
            long left = balloon == null ? leave : balloon.left;
            long budget = left - idle.anonymous() - Balloon.SLACK;
            report.put(prefix + "memory_bytes", left);
            report.put(prefix + "budget_bytes", budget);
            work.run(left, budget);
        }
    }

    /** Each way has a new server, so that neither finds the other's prompts. */
    private void measureBatch(Servers servers, Path folder, long leave, Servers.Idle idle, Report report)
            throws IOException, InterruptedException {
        requireDisk(folder, (long) (DenseModel.OVER_MEMORY * leave));
        Path model = DenseModel.write(folder, leave);
        var users = new Users(PROMPT_TOKENS / DENSE_DIVISOR, answerTokens / DENSE_DIVISOR);
        squeeze(leave, idle, report, "dense_", (left, budget) -> {
            report.put("dense_model_over_memory", (double) Files.size(model) / left);
            Round together;
            try (Server server = servers.tiermem(model, budget)) {
                var _ = users.warmUp(server);
                together = users.together(server);
                together.put(report, "dense_together");
            }
            try (Server server = servers.tiermem(model, budget)) {
                var _ = users.warmUp(server);
                Round inTurn = users.oneAfterAnother(server);
                inTurn.put(report, "dense_in_turn");
                report.atLeast("batch_speedup", together.tokensPerSecond() / inTurn.tokensPerSecond(), 3);
            }
        });
        Files.delete(model);
    }
}

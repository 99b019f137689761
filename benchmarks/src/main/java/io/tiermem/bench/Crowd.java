package io.tiermem.bench;

import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.LongAdder;

/**
 * Conversations whose keys and values need four times the budget, with clients that leave at random and ask again.
 *
 * <p>The large mixture of experts would compute for hours to make so many. This one is narrow and has many heads.
 */
final class Crowd {
    private static final int CONVERSATIONS = 32;
    private static final int OVER_BUDGET = 4;
    private static final int TURNS = 4;
    private static final int TURN_TOKENS = 128;
    private static final int ANSWER_TOKENS = 12;
    private static final double LEAVE_CHANCE = 0.25;

    private final GeneratedGguf shape;
    private final LongAdder requests = new LongAdder();
    private final LongAdder left = new LongAdder();
    private final LongAdder failed = new LongAdder();
    private final LongAdder promptTokens = new LongAdder();
    private final LongAdder cachedTokens = new LongAdder();

    Crowd(int layers) {
        shape = new GeneratedGguf(layers, 256, 32, 32, 128, 2048, 128, 2, 4096);
    }

    void measure(Servers servers, Servers.Idle idle, Path folder, Report report)
            throws IOException, InterruptedException {
        // A token has a key and a value of 16-bit floats in each head.
        long tokenBytes = 2L * Short.BYTES * shape.layers() * shape.kvHeads() * shape.headSize();
        long kvBytes = CONVERSATIONS * TURNS * TURN_TOKENS * tokenBytes;
        long budget = kvBytes / OVER_BUDGET;
        Bench.requireDisk(folder, 2 * kvBytes);
        Bench.say("With " + CONVERSATIONS + " conversations");
        Path model = shape.describe().write(folder.resolve("crowd.gguf"));
        Path kv = folder.resolve("crowd-kv");
        try (Server server = servers.tiermem(model, budget, kv)) {
            long start = System.nanoTime();
            var _ = Users.atOnce(CONVERSATIONS, number -> converse(server, new SplittableRandom(number)));
            double seconds = (System.nanoTime() - start) / 1e9;
            // The kernel's own peak misses no moment. It counts private, shared and mapped pages.
            long peak = server.memory("VmHWM");
            report.atMost("resident_over_limit", (double) (peak - idle.resident()) / budget, 1.10);
            report.none("failed_requests", failed.sum());
            report.put("crowd_peak_bytes", peak);
            report.put("crowd_final_private_bytes", server.memory("RssAnon"));
            report.put("crowd_final_shared_bytes", server.memory("RssShmem"));
            report.put("crowd_final_mapped_bytes", server.memory("RssFile"));
            report.put("crowd_idle_bytes", idle.resident());
            report.put("crowd_budget_bytes", budget);
            report.put("crowd_kv_bytes", kvBytes);
            report.put("crowd_model_bytes", Files.size(model));
            report.put("crowd_requests", requests.sum());
            report.put("crowd_requests_left", left.sum());
            report.put("crowd_cached_share", cachedTokens.doubleValue() / promptTokens.sum());
            report.put("crowd_seconds", seconds);
        }
        Files.delete(model);
        Bench.delete(kv);
    }

    /** Returns the conversation, which grows by the same number of tokens in each turn. */
    private List<Integer> converse(Server server, SplittableRandom random) throws InterruptedException {
        List<Integer> history = new ArrayList<>();
        for (int turn = 0; turn < TURNS; turn++) {
            random.ints(TURN_TOKENS - ANSWER_TOKENS, GeneratedGguf.FIRST_WORD, shape.vocabulary())
                    .forEach(history::add);
            try {
                while (random.nextDouble() < LEAVE_CHANCE) {
                    requests.increment();
                    server.askAndLeave(
                            history, ANSWER_TOKENS, random.nextBoolean() ? 0 : random.nextInt(1, ANSWER_TOKENS));
                    left.increment();
                }
                requests.increment();
                Answer answer = server.ask(history, ANSWER_TOKENS);
                promptTokens.add(history.size());
                cachedTokens.add(answer.cached());
                history.addAll(answer.tokens());
            } catch (IOException e) {
                failed.increment();
                Bench.say("A request failed: " + e);
            }
        }
        return history;
    }
}

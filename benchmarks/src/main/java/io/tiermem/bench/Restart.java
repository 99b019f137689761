package io.tiermem.bench;

import io.tiermem.llama.internal.generated.GeneratedGguf;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/** A conversation of 4,000 tokens whose server is stopped, and which then gets a new turn. */
record Restart(Servers servers, Path folder, Report report) {
    private static final int CONVERSATION_TOKENS = 4000;
    private static final int TURN_TOKENS = 32;
    private static final int ANSWER_TOKENS = 16;

    /** Times the new turn from the start of the process, with the conversation's folder and without any. */
    void measure(Path countingModel, long budget) throws IOException, InterruptedException {
        Path kv = folder.resolve("restart-kv");
        List<Integer> opening = opening(1);
        List<Integer> next;
        try (Server server = servers.tiermem(countingModel, budget, kv)) {
            next = newTurn(opening, timeFirstToken(server, opening, "first_start"));
        }
        double resumed;
        try (Server server = servers.tiermem(countingModel, budget, kv)) {
            Answer answer = timeFirstToken(server, next, "restart");
            resumed = server.secondsUntil(answer.firstToken());
            report.put("restart_prompt_tokens", next.size());
            report.put("restart_cached_tokens", answer.cached());
        }
        try (Server server = servers.tiermem(countingModel, budget)) {
            Answer answer = timeFirstToken(server, next, "no_cache");
            report.atLeast("restart_first_token_speedup", server.secondsUntil(answer.firstToken()) / resumed, 10);
        }
        Bench.delete(kv);
    }

    private Answer timeFirstToken(Server server, List<Integer> prompt, String name)
            throws IOException, InterruptedException {
        Answer answer = server.ask(prompt, ANSWER_TOKENS);
        answer.requireCountsOnFrom(prompt);
        double seconds = server.secondsUntil(answer.firstToken());
        Bench.say("%-24s %6.1f s to the first token".formatted(name, seconds));
        report.put(name + "_ready_seconds", server.readySeconds);
        report.put(name + "_first_token_seconds", seconds);
        return answer;
    }

    /**
     * Throws unless a resumed conversation gives the tokens of one that never stopped. A counting model would give them
     * from any state, so this takes a small model whose attention is sharp, and checks that its past matters.
     */
    void requireSameTokens() throws IOException, InterruptedException {
        Path model = writeAttentiveModel();
        Path kv = folder.resolve("resumed-kv");
        long budget = 512 << 20;
        List<Integer> opening = opening(1);
        List<Integer> next;
        Answer unbroken;
        try (Server server = servers.tiermem(model, budget)) {
            next = newTurn(opening, server.ask(opening, ANSWER_TOKENS));
            unbroken = server.ask(next, ANSWER_TOKENS);
            List<Integer> otherStart = new ArrayList<>(opening(2).subList(0, CONVERSATION_TOKENS / 8));
            otherStart.addAll(next.subList(otherStart.size(), next.size()));
            if (server.ask(otherStart, ANSWER_TOKENS).tokens().equals(unbroken.tokens())) {
                throw new IllegalStateException("the answer does not depend on the conversation's start");
            }
        }
        try (Server server = servers.tiermem(model, budget, kv)) {
            var _ = server.ask(opening, ANSWER_TOKENS);
        }
        try (Server server = servers.tiermem(model, budget, kv)) {
            Answer resumed = server.ask(next, ANSWER_TOKENS);
            boolean equal = resumed.tokens().equals(unbroken.tokens());
            if (!equal || resumed.cached() < CONVERSATION_TOKENS / 2) {
                throw new IllegalStateException("a resumed conversation found " + resumed.cached() + " of "
                        + next.size() + " tokens and gave " + resumed.tokens() + "; one that never stopped found "
                        + unbroken.cached() + " and gave " + unbroken.tokens());
            }
            report.put("resumed_tokens_equal", equal);
        }
        Bench.delete(kv);
    }

    private Path writeAttentiveModel() throws IOException {
        int layers = 2;
        var gguf = new GeneratedGguf(layers, 256, 4, 2, 64, 256, 16, 2, RoutedModel.WIDTH).describe();
        for (int layer = 0; layer < layers; layer++) {
            gguf.constant("blk." + layer + ".attn_q_norm.weight", 4, 64);
        }
        return gguf.write(folder.resolve("attentive.gguf"));
    }

    /** Returns the prompt that, with its answer, is the whole conversation so far. */
    private static List<Integer> opening(int seed) {
        return words(seed, CONVERSATION_TOKENS - ANSWER_TOKENS);
    }

    private static List<Integer> newTurn(List<Integer> opening, Answer answer) {
        List<Integer> prompt = new ArrayList<>(opening);
        prompt.addAll(answer.tokens());
        prompt.addAll(words(0, TURN_TOKENS));
        return prompt;
    }

    /** Returns words that have a routing, as do the answers that count on from them. */
    private static List<Integer> words(int seed, int count) {
        return new SplittableRandom(seed)
                .ints(count, GeneratedGguf.FIRST_WORD, RoutedModel.WIDTH - ANSWER_TOKENS)
                .boxed()
                .toList();
    }
}

package io.tiermem.bench;

import com.fasterxml.jackson.databind.JsonNode;
import io.tiermem.jlama.internal.Baselines;
import io.tiermem.jlama.internal.LoadedModel;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.stream.Collectors;

/**
 * What the KV cache saves and costs in Jlama. A cache is named as on the command line: {@code "--kv-dir", folder} or
 * {@code "--pool", uri}.
 *
 * @param model the model's folder
 */
record PromptReuse(Path model) {
    static final String DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct";

    private static final int PROMPT_TOKENS = 1024;
    private static final int ANSWER_TOKENS = 8;
    private static final int RESTORES = 5;
    private static final List<String> WORDS =
            List.of("the river runs past a small town where old people and their children work in green fields all day"
                    .split(" ", -1));

    /**
     * Seconds from the loaded model to the first token. The speedup of the whole run also counts starting the process,
     * loading the model, copying the keys and values, and the rest of the answer.
     */
    record FirstToken(double recomputed, double restored, double wholeRunSpeedup) {
        double speedup() {
            return recomputed / restored;
        }
    }

    /** Finds a model as {@code generate --model} does, downloading it if need be. */
    static PromptReuse of(String model) throws IOException, InterruptedException {
        cli("generate", "--model", model, "--prompt", "Hi", "--tokens", 1);
        Path file = Path.of(cli("inspect", model).path("files").path(0).asText());
        return new PromptReuse(Objects.requireNonNull(file.getParent()));
    }

    /**
     * Runs {@code generate} on a new prompt of 1,024 tokens, each time in a new process: without a cache, to fill the
     * cache, and five times from it. The faster of the first two counts, against the median of the others.
     *
     * @throws IOException also if the prompt was not restored, or an answer differs
     */
    FirstToken firstToken(String option, Object place) throws IOException, InterruptedException {
        String prompt = prompt();
        Bench.say("Computing a prompt of " + PROMPT_TOKENS + " tokens, twice");
        long start = System.nanoTime();
        JsonNode plain = generate(prompt);
        double plainNanos = System.nanoTime() - start;
        JsonNode filling = generate(prompt, option, place);
        double[] restored = new double[RESTORES];
        double[] restoredNanos = new double[RESTORES];
        for (int i = 0; i < RESTORES; i++) {
            start = System.nanoTime();
            JsonNode run = generate(prompt, option, place);
            restoredNanos[i] = System.nanoTime() - start;
            int cached = run.path("cached_prompt_tokens").asInt();
            if (cached != run.path("prompt_token_ids").size()) {
                throw new IOException("only " + cached + " tokens came from the cache; check its size and its health");
            } else if (!run.path("token_ids").equals(plain.path("token_ids"))) {
                throw new IOException("the answer from the cache differs from that without it; report this as a bug");
            }
            restored[i] = seconds(run);
        }
        return new FirstToken(
                Math.min(seconds(plain), seconds(filling)),
                Report.median(restored),
                plainNanos / Report.median(restoredNanos));
    }

    /** Returns the time of requests that never hit, over that without a cache. See {@link Misses}. */
    double timeWithoutReuse(String option, Object place, int seconds) throws IOException, InterruptedException {
        Bench.say("Running requests that never hit, for " + seconds + " s");
        return Programs.java(Misses.class, model, option, place, seconds)
                .path("ratio")
                .asDouble();
    }

    /** Returns the shortest run of random words that has enough tokens, the chat template's included. */
    private String prompt() {
        List<String> words = new Random()
                .ints(PROMPT_TOKENS, 0, WORDS.size())
                .mapToObj(WORDS::get)
                .toList();
        try (LoadedModel loaded = Baselines.mmap(model)) {
            int count = 0;
            for (int step = PROMPT_TOKENS / 2; step > 0; step /= 2) {
                count += loaded.encode(join(words, count + step)).length < PROMPT_TOKENS ? step : 0;
            }
            return join(words, count + 1);
        }
    }

    private static String join(List<String> words, int count) {
        return words.stream().limit(count).collect(Collectors.joining(" "));
    }

    private JsonNode generate(String prompt, Object... cache) throws IOException, InterruptedException {
        var arguments = new ArrayList<Object>(
                List.of("generate", "--model", model, "--prompt", prompt, "--tokens", ANSWER_TOKENS));
        arguments.addAll(List.of(cache));
        return cli(arguments.toArray());
    }

    private static double seconds(JsonNode run) throws IOException {
        if (!run.path("first_token_seconds").isNumber()) {
            throw new IOException("the model gave no answer to a random prompt; run again");
        }
        return run.path("first_token_seconds").asDouble();
    }

    private static JsonNode cli(Object... arguments) throws IOException, InterruptedException {
        var all = new ArrayList<>(List.of(arguments));
        all.add("--json");
        return Programs.java(io.tiermem.cli.Main.class, all.toArray());
    }
}

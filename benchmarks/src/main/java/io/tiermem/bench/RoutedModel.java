package io.tiermem.bench;

import io.tiermem.llama.internal.generated.BlockType;
import io.tiermem.llama.internal.generated.GeneratedGguf;
import io.tiermem.llama.internal.generated.GgufWriter;
import io.tiermem.trace.Routing;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A model with Qwen3-30B's layers whose routers follow a script, so that stock llama.cpp follows it too.
 *
 * <p>Each token's embedding is one huge value in a dimension of its own, which outweighs all that the layers add. A
 * router's column for that dimension then names the token's experts. Tokens below {@link #FIRST_PROMPT_TOKEN} are the
 * answer, in order, and the next ones are the prompt.
 */
final class RoutedModel {
    static final int FIRST_PROMPT_TOKEN = 1024;
    static final int PROMPT_TOKENS = 512;
    static final int WARM_UP_TOKENS = 16;

    private static final int WIDTH = 2048;
    private static final int EXPERTS = 128;
    private static final int VOCABULARY = 32_000;
    private static final int MOST_ANSWER_TOKENS = 128;
    private static final int USED_IF_SEEDED = 6;

    /** With these two, a cache of a quarter of the experts misses about as often as on a recorded Qwen3 trace. */
    private static final double ZIPF_EXPONENT = 1.35;

    private static final double REPEAT_CHANCE = 0.35;

    private final int layers;
    private final int used;
    final int answerTokens;

    /** By layer and token, the chosen experts. */
    private final List<List<Set<Integer>>> script = new ArrayList<>();

    /** A trace is cut or repeated to fit the layers. Without one, and for the prompt, the routing is seeded. */
    RoutedModel(int layers, @Nullable Routing trace) {
        this.layers = layers;
        used = trace == null
                ? USED_IF_SEEDED
                : trace.choices().stream()
                        .mapToInt(choice -> choice.experts().size())
                        .max()
                        .orElseThrow();
        answerTokens = trace == null ? MOST_ANSWER_TOKENS : Math.min(MOST_ANSWER_TOKENS, trace.tokens());
        if (answerTokens <= WARM_UP_TOKENS || used > EXPERTS / 4) {
            throw new IllegalArgumentException("the trace needs more than " + WARM_UP_TOKENS + " tokens, and at most "
                    + EXPERTS / 4 + " experts in a choice");
        }
        var random = new SplittableRandom(1);
        IntStream.range(0, layers).forEach(_ -> script.add(seeded(random)));
        if (trace != null) {
            follow(trace);
        }
    }

    private List<Set<Integer>> seeded(SplittableRandom random) {
        List<Integer> byPopularity =
                new ArrayList<>(IntStream.range(0, EXPERTS).boxed().toList());
        Collections.shuffle(byPopularity, random);
        var zipf = new Zipf(EXPERTS, ZIPF_EXPONENT);
        List<Set<Integer>> tokens = new ArrayList<>();
        for (int token = 0; token < FIRST_PROMPT_TOKEN + PROMPT_TOKENS; token++) {
            Set<Integer> chosen = new TreeSet<>(token == 0 ? Set.of() : tokens.getLast());
            chosen.removeIf(_ -> random.nextDouble() >= REPEAT_CHANCE);
            while (chosen.size() < used) {
                chosen.add(byPopularity.get(zipf.next(random)));
            }
            tokens.add(chosen);
        }
        return tokens;
    }

    private void follow(Routing trace) {
        List<Integer> traced =
                trace.choices().stream().map(Routing.Choice::layer).distinct().toList();
        for (Routing.Choice choice : trace.choices()) {
            for (int layer = traced.indexOf(choice.layer());
                    layer < layers && choice.token() < answerTokens;
                    layer += traced.size()) {
                Set<Integer> chosen = new TreeSet<>();
                choice.experts().forEach(expert -> chosen.add(expert.number() % EXPERTS));
                for (int filler = 0; chosen.size() < used; filler++) {
                    chosen.add(filler);
                }
                script.get(layer).set(choice.token(), chosen);
            }
        }
    }

    /** Returns a hash of the answer's routing, which {@link AdviseHook} also computes from what llama.cpp chose. */
    long routingHash() {
        long hash = 0;
        for (int token = 0; token < answerTokens; token++) {
            for (List<Set<Integer>> layer : script) {
                hash = 31 * hash + layer.get(token).hashCode();
            }
        }
        return hash;
    }

    Path write(Path file) throws IOException {
        GgufWriter gguf = new GeneratedGguf(layers, WIDTH, 32, 4, 128, 768, EXPERTS, used, VOCABULARY).describe();
        gguf.tensor("token_embd.weight", BlockType.Q8_0, RoutedModel::embed, WIDTH, VOCABULARY);
        for (int layer = 0; layer < layers; layer++) {
            List<Set<Integer>> tokens = script.get(layer);
            GgufWriter.Rows router = (expert, row) -> IntStream.range(0, tokens.size())
                    .forEach(token -> row.putFloat(4 * token, tokens.get(token).contains((int) expert) ? 0.2f : 0));
            gguf.tensor("blk." + layer + ".ffn_gate_inp.weight", BlockType.F32, router, WIDTH, EXPERTS);
        }
        return gguf.write(file);
    }

    /** A block of Q8_0 is a scale of two bytes, and then 32 values. */
    private static void embed(long token, ByteBuffer row) {
        int dimension = (int) (token % WIDTH);
        int block = dimension / 32 * 34;
        row.put(0, new byte[row.capacity()]);
        row.putShort(block, Float.floatToFloat16(100)).put(block + 2 + dimension % 32, Byte.MAX_VALUE);
    }
}

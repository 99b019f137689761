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
 * router's column for that dimension then names the token's experts. For one user, tokens below {@link
 * #FIRST_PROMPT_TOKEN} are the answer, in order, and the next ones are the prompt.
 */
final class RoutedModel {
    static final int FIRST_PROMPT_TOKEN = 1024;
    static final int PROMPT_TOKENS = 512;
    static final int WARM_UP_TOKENS = 16;

    /** How much larger the model is than the memory that a balloon leaves for it. */
    static final double OVER_MEMORY = 2.8;

    /** Also the number of tokens that can have a routing of their own. */
    static final int WIDTH = 2048;

    private static final long LAYER_BYTES = 352_000_000;
    private static final long EMBEDDING_AND_HEAD_BYTES = 107_000_000;
    static final int EXPERTS = 128;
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

    /** Makes the model for one user. Without a trace, and for the prompt, the routing is seeded. */
    RoutedModel(int layers, @Nullable Routing trace) {
        int length = trace == null ? MOST_ANSWER_TOKENS : Math.min(MOST_ANSWER_TOKENS, trace.tokens());
        this(
                layers,
                trace,
                FIRST_PROMPT_TOKEN + PROMPT_TOKENS,
                IntStream.range(0, length).toArray());
    }

    /**
     * A trace is cut or repeated to fit the layers.
     *
     * @param scripted how many tokens have a routing
     * @param answer the tokens that take the trace's routing, in its order
     */
    RoutedModel(int layers, @Nullable Routing trace, int scripted, int[] answer) {
        this.layers = layers;
        used = trace == null
                ? USED_IF_SEEDED
                : trace.choices().stream()
                        .mapToInt(choice -> choice.experts().size())
                        .max()
                        .orElseThrow();
        answerTokens = answer.length;
        if (answerTokens <= WARM_UP_TOKENS || used > EXPERTS / 4) {
            throw new IllegalArgumentException("the trace needs more than " + WARM_UP_TOKENS + " tokens, and at most "
                    + EXPERTS / 4 + " experts in a choice");
        }
        var random = new SplittableRandom(1);
        IntStream.range(0, layers).forEach(_ -> script.add(seeded(random, scripted, used)));
        if (trace != null) {
            follow(trace, answer);
        }
    }

    /** Returns the experts that each token chooses in one layer. */
    static List<Set<Integer>> seeded(SplittableRandom random, int scripted, int used) {
        List<Integer> byPopularity =
                new ArrayList<>(IntStream.range(0, EXPERTS).boxed().toList());
        Collections.shuffle(byPopularity, random);
        var zipf = new Zipf(EXPERTS, ZIPF_EXPONENT);
        List<Set<Integer>> tokens = new ArrayList<>();
        for (int token = 0; token < scripted; token++) {
            Set<Integer> chosen = new TreeSet<>(token == 0 ? Set.of() : tokens.getLast());
            chosen.removeIf(_ -> random.nextDouble() >= REPEAT_CHANCE);
            while (chosen.size() < used) {
                chosen.add(byPopularity.get(zipf.next(random)));
            }
            tokens.add(chosen);
        }
        return tokens;
    }

    private void follow(Routing trace, int[] answer) {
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
                script.get(layer).set(answer[choice.token()], chosen);
            }
        }
    }

    /** Returns a hash of one user's routing, which {@link AdviseHook} also computes from what llama.cpp chose. */
    long routingHash() {
        long hash = 0;
        for (int token = 0; token < answerTokens; token++) {
            for (List<Set<Integer>> layer : script) {
                hash = 31 * hash + layer.get(token).hashCode();
            }
        }
        return hash;
    }

    /** Returns the routing of one user's answer, as a trace of it would have it, but without sizes. */
    Routing answerRouting() {
        List<Routing.Choice> choices = new ArrayList<>();
        for (int token = 0; token < answerTokens; token++) {
            for (int layer = 0; layer < layers; layer++) {
                List<Routing.Expert> experts = new ArrayList<>();
                for (int expert : script.get(layer).get(token)) {
                    experts.add(new Routing.Expert(layer, expert, 0));
                }
                choices.add(new Routing.Choice(token, layer, experts));
            }
        }
        return new Routing(choices);
    }

    /** Returns about the size of its file. */
    long byteSize() {
        return layers * LAYER_BYTES + EMBEDDING_AND_HEAD_BYTES;
    }

    Path write(Path file) throws IOException {
        return describe().write(file);
    }

    /** Writes the model with a head that answers each word with the next, as a client cannot dictate an answer. */
    Path writeCounting(Path file) throws IOException {
        return describe()
                .put("qwen3moe.context_length", 8192)
                .tensor("output.weight", BlockType.Q4_K, RoutedModel::followWord, WIDTH, VOCABULARY)
                .write(file);
    }

    private GgufWriter describe() {
        GgufWriter gguf = new GeneratedGguf(layers, WIDTH, 32, 4, 128, 768, EXPERTS, used, VOCABULARY).describe();
        gguf.tensor("token_embd.weight", BlockType.Q8_0, RoutedModel::embed, WIDTH, VOCABULARY);
        for (int layer = 0; layer < layers; layer++) {
            List<Set<Integer>> tokens = script.get(layer);
            GgufWriter.Rows router = (expert, row) -> IntStream.range(0, tokens.size())
                    .forEach(token -> row.putFloat(4 * token, tokens.get(token).contains((int) expert) ? 0.2f : 0));
            gguf.tensor("blk." + layer + ".ffn_gate_inp.weight", BlockType.F32, router, WIDTH, EXPERTS);
        }
        return gguf;
    }

    /** A block of Q8_0 is a scale of two bytes, and then 32 values. */
    private static void embed(long token, ByteBuffer row) {
        int dimension = (int) (token % WIDTH);
        int block = dimension / 32 * 34;
        row.put(0, new byte[row.capacity()]);
        row.putShort(block, Float.floatToFloat16(100)).put(block + 2 + dimension % 32, Byte.MAX_VALUE);
    }

    /**
     * Scores a token by the dimension of the one before it. A block of Q4_K is two scales of two bytes, 12 bytes of
     * finer scales, and then 256 values. Each 32 bytes hold 64 of them, the first half in their low bits.
     */
    private static void followWord(long token, ByteBuffer row) {
        row.put(0, new byte[row.capacity()]);
        int dimension = (int) token - 1;
        if (dimension >= GeneratedGguf.FIRST_WORD && dimension < WIDTH) {
            int block = dimension / 256 * 144;
            row.putShort(block, Float.floatToFloat16(1f / 16));
            IntStream.range(4, 16).forEach(scale -> row.put(block + scale, (byte) 1));
            row.put(block + 16 + dimension % 256 / 64 * 32 + dimension % 32, (byte)
                    (dimension % 64 < 32 ? 0x0f : 0xf0));
        }
    }
}

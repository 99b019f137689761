package io.tiermem.llama.internal.generated;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.spi.Remedies;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * The shape of a Qwen3 model with random weights. It talks in syllables that mean nothing.
 *
 * @param hidden the width of each expert, or of the feed-forward block if there are no experts
 */
public record GeneratedGguf(
        int layers,
        int width,
        int heads,
        int kvHeads,
        int headSize,
        int hidden,
        int experts,
        int used,
        int vocabulary) {
    private static final GeneratedGguf DEMO = new GeneratedGguf(6, 512, 8, 2, 64, 512, 64, 4, 4096);
    private static final String TEMPLATE = "{{ bos_token }}{% for message in messages %}<|{{ message.role }}|>"
            + "{{ message.content }}{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}";
    private static final List<String> SPECIAL =
            List.of("<unk>", "<s>", "</s>", "<|system|>", "<|user|>", "<|assistant|>");

    /** The tokens before this one are special tokens and bytes. */
    public static final int FIRST_WORD = SPECIAL.size() + 256;

    /** Returns the demo's file in a folder, writing it unless it is there. */
    public static Path demo(Path folder) {
        Path file = folder.resolve("demo-moe-1.gguf");
        try {
            if (!Files.exists(file)) {
                Path partial = Files.createTempFile(Files.createDirectories(folder), "demo", ".partial");
                try {
                    Files.move(DEMO.describe().write(partial), file, StandardCopyOption.ATOMIC_MOVE);
                } finally {
                    Files.deleteIfExists(partial);
                }
            }
            return file;
        } catch (IOException e) {
            throw new TierMemException(
                    Reason.IO,
                    "Cannot write the demo model to " + folder + " (" + e + "); "
                            + Remedies.of(e, "free some space there"),
                    e);
        }
    }

    /** Returns the model, to be changed further or written. */
    public GgufWriter describe() {
        return describe(experts > 0 ? "qwen3moe" : "qwen3");
    }

    /** Returns the model under the name of another architecture, whose own tensors the caller then adds. */
    public GgufWriter describe(String architecture) {
        var gguf = new GgufWriter().put("general.architecture", architecture);
        BiConsumer<String, Object> set = (key, value) -> gguf.put(architecture + "." + key, value);
        set.accept("context_length", 4096);
        set.accept("block_count", layers);
        set.accept("embedding_length", width);
        set.accept("feed_forward_length", hidden);
        set.accept("attention.head_count", heads);
        set.accept("attention.head_count_kv", kvHeads);
        set.accept("attention.key_length", headSize);
        set.accept("attention.value_length", headSize);
        set.accept("attention.layer_norm_rms_epsilon", 1e-6f);
        if (experts > 0) {
            set.accept("expert_count", experts);
            set.accept("expert_used_count", used);
            set.accept("expert_feed_forward_length", hidden);
        }
        addTokenizer(gguf);
        var random = new SplittableRandom(1);
        gguf.tensor(
                "token_embd.weight",
                BlockType.Q8_0,
                (_, row) -> BlockType.Q8_0.fill(row, random, 1),
                width,
                vocabulary);
        IntStream.range(0, layers).forEach(layer -> addLayer(gguf, "blk." + layer + "."));
        // Special tokens and bytes score zero, so that a greedy answer is all syllables and never ends.
        GgufWriter.Rows head = (token, row) ->
                BlockType.Q4_K.fill(row, random, token < FIRST_WORD ? 0 : 2 * (float) Math.pow(width, -0.5));
        return gguf.ones("output_norm.weight", width).tensor("output.weight", BlockType.Q4_K, head, width, vocabulary);
    }

    private void addLayer(GgufWriter gguf, String layer) {
        BlockType type = BlockType.Q4_K;
        gguf.ones(layer + "attn_norm.weight", width)
                .random(layer + "attn_q.weight", type, width, heads * headSize)
                .random(layer + "attn_k.weight", type, width, kvHeads * headSize)
                .random(layer + "attn_v.weight", type, width, kvHeads * headSize)
                .ones(layer + "attn_q_norm.weight", headSize)
                .ones(layer + "attn_k_norm.weight", headSize)
                .random(layer + "attn_output.weight", type, heads * headSize, width)
                .ones(layer + "ffn_norm.weight", width);
        if (experts == 0) {
            gguf.random(layer + "ffn_gate.weight", type, width, hidden)
                    .random(layer + "ffn_up.weight", type, width, hidden)
                    .random(layer + "ffn_down.weight", type, hidden, width);
        } else {
            gguf.random(layer + "ffn_gate_inp.weight", BlockType.F32, width, experts)
                    .random(layer + "ffn_gate_exps.weight", type, width, hidden, experts)
                    .random(layer + "ffn_up_exps.weight", type, width, hidden, experts)
                    .random(layer + "ffn_down_exps.weight", type, hidden, width, experts);
        }
    }

    /** Adds a SentencePiece vocabulary: special tokens, bytes, and words of one or more syllables. */
    private void addTokenizer(GgufWriter gguf) {
        String[] tokens = new String[vocabulary];
        int[] types = new int[vocabulary];
        for (int token = 0; token < vocabulary; token++) {
            // GGUF numbers the kinds of token: 1 is normal, 2 unknown, 3 control and 6 a byte.
            types[token] = token == 0 ? 2 : token < SPECIAL.size() ? 3 : token < FIRST_WORD ? 6 : 1;
            tokens[token] = switch (types[token]) {
                case 1 -> "\u2581" + word(token); // SentencePiece's sign for a space.
                case 6 -> String.format(Locale.ROOT, "<0x%02X>", token - SPECIAL.size());
                default -> SPECIAL.get(token);
            };
        }
        gguf.put("tokenizer.ggml.model", "llama")
                .put("tokenizer.ggml.tokens", tokens)
                .put("tokenizer.ggml.scores", new float[vocabulary])
                .put("tokenizer.ggml.token_type", types)
                .put("tokenizer.chat_template", TEMPLATE);
    }

    /** Returns the word of a token from {@link #FIRST_WORD} on. In a text, a space comes before it. */
    public static String word(int token) {
        String consonants = "bdfgklmnprstvz";
        String vowels = "aeiou";
        int syllables = consonants.length() * vowels.length();
        var word = new StringBuilder();
        for (int rest = token - FIRST_WORD; rest >= 0; rest = rest / syllables - 1) {
            int syllable = rest % syllables;
            word.append(consonants.charAt(syllable / vowels.length()))
                    .append(vowels.charAt(syllable % vowels.length()));
        }
        return word.toString();
    }
}

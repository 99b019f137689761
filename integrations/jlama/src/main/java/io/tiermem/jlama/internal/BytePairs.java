package io.tiermem.jlama.internal;

import com.github.tjake.jlama.safetensors.tokenizer.TokenizerModel;
import io.tiermem.chat.ControlTokens;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.stream.IntStream;

/** Byte-pair encoding of one word. Some tokenizers make a whole prompt one word, so it takes n log n. It forms no control token. */
final class BytePairs {
    /** Two neighbours that may merge, unless either has grown since. */
    private record Candidate(long rank, int left, int right, int length) {}

    private final TokenizerModel model;
    private final ControlTokens controls;

    /** A symbol that has merged into the one on its left is empty. */
    private final List<String> symbols;

    private final int[] previous;
    private final int[] next;
    private final PriorityQueue<Candidate> candidates =
            new PriorityQueue<>(Comparator.comparingLong(Candidate::rank).thenComparingInt(Candidate::left));

    private BytePairs(List<String> symbols, TokenizerModel model, ControlTokens controls) {
        this.model = model;
        this.controls = controls;
        this.symbols = symbols;
        this.previous = IntStream.range(-1, symbols.size()).toArray();
        this.next = IntStream.rangeClosed(1, symbols.size()).toArray();
    }

    static List<String> merge(String word, TokenizerModel model, ControlTokens controls) {
        if (model.ignoreMerges() && model.vocabLookup.containsKey(word) && !controls.contains(word)) {
            return List.of(word);
        }
        return new BytePairs(characters(word, model, controls), model, controls).mergeAll();
    }

    private static List<String> characters(String word, TokenizerModel model, ControlTokens controls) {
        List<String> symbols = new ArrayList<>();
        word.codePoints().mapToObj(Character::toString).forEach(character -> {
            if (model.vocabLookup.containsKey(character) && !controls.contains(character)) {
                symbols.add(character);
            } else if (model.byteFallback) {
                for (byte b : character.getBytes(StandardCharsets.UTF_8)) {
                    symbols.add("<0x%02X>".formatted(b));
                }
            } else if (model.unkToken != null
                    && !(model.fuseUnk
                            && !symbols.isEmpty()
                            && symbols.getLast().equals(model.unkToken))) {
                symbols.add(model.unkToken);
            }
        });
        return symbols;
    }

    private List<String> mergeAll() {
        for (int i = 0; i < symbols.size(); i++) {
            consider(i);
        }
        while (!candidates.isEmpty()) {
            Candidate pair = candidates.remove();
            String left = symbols.get(pair.left());
            String right = symbols.get(pair.right());
            if (!left.isEmpty() && !right.isEmpty() && left.length() + right.length() == pair.length()) {
                symbols.set(pair.left(), left + right);
                symbols.set(pair.right(), "");
                next[pair.left()] = next[pair.right()];
                previous[next[pair.left()]] = pair.left();
                consider(previous[pair.left()]);
                consider(pair.left());
            }
        }
        return symbols.stream().filter(symbol -> !symbol.isEmpty()).toList();
    }

    private void consider(int left) {
        if (left >= 0 && next[left] < symbols.size()) {
            String pair = symbols.get(left) + " " + symbols.get(next[left]);
            Long rank = model.merges.get(pair);
            if (rank != null && !controls.contains(symbols.get(left) + symbols.get(next[left]))) {
                candidates.add(new Candidate(rank, left, next[left], pair.length() - 1));
            }
        }
    }
}

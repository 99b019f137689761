package io.tiermem.llama.internal.batch;

import java.util.Collections;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Finds where messages meet in a prompt, by its control tokens. A position is the number of tokens before it, and none
 * is at either end of the prompt.
 */
public final class Boundaries {
    /** Plain text has no messages, so its snapshots are at multiples of this. */
    private static final int PLAIN_UNIT = 16;

    /** A shorter first message is quicker to compute again than to pause for. */
    private static final int LEAST_OPENING = 256;

    private static final int MOST_CANDIDATES = 64;

    private final IntPredicate isControl;
    private final IntPredicate endsAnswer;

    public Boundaries(IntPredicate isControl, IntPredicate endsAnswer) {
        this.isControl = isControl;
        this.endsAnswer = endsAnswer;
    }

    /**
     * Returns where to take snapshots of a prompt. One is after its public part, and one after a long first message,
     * since other conversations start with those. The last is before the assistant's turn opens, since a template may
     * write that turn otherwise once it is history.
     */
    NavigableSet<Integer> pauses(int[] prompt, int publicTokens) {
        NavigableSet<Integer> controls = positions(prompt, isControl.or(endsAnswer));
        NavigableSet<Integer> pauses = new TreeSet<>(Collections.singleton(Math.min(publicTokens, prompt.length - 1)));
        if (controls.isEmpty()) {
            pauses.add((prompt.length - 1) / PLAIN_UNIT * PLAIN_UNIT);
        } else {
            NavigableSet<Integer> ends = positions(prompt, endsAnswer);
            Integer opening = ends.isEmpty() ? null : controls.higher(ends.last());
            pauses.add(opening == null ? controls.last() : opening);
            Integer firstLong = controls.ceiling(LEAST_OPENING);
            if (firstLong != null && firstLong >= publicTokens + LEAST_OPENING) {
                pauses.add(firstLong);
            }
        }
        return pauses.tailSet(0, false);
    }

    /**
     * Returns where earlier requests may have left snapshots, latest first. An answer's snapshot is just before the
     * control token that ends it, or a token earlier if it was cut off.
     */
    Iterable<Integer> candidates(int[] prompt, int publicTokens) {
        NavigableSet<Integer> controls = positions(prompt, isControl.or(endsAnswer));
        NavigableSet<Integer> candidates = new TreeSet<>(pauses(prompt, publicTokens));
        IntStream latestFirst = controls.isEmpty()
                ? IntStream.iterate((prompt.length - 1) / PLAIN_UNIT * PLAIN_UNIT, position -> position - PLAIN_UNIT)
                : controls.reversed().stream().flatMapToInt(position -> IntStream.of(position, position - 1));
        latestFirst.limit(MOST_CANDIDATES).forEach(candidates::add);
        return candidates.tailSet(0, false).descendingSet();
    }

    /** The first token is left out, since it may open any text. */
    private static NavigableSet<Integer> positions(int[] prompt, IntPredicate kind) {
        NavigableSet<Integer> positions = new TreeSet<>();
        IntStream.range(1, prompt.length).filter(i -> kind.test(prompt[i])).forEach(positions::add);
        return positions;
    }
}

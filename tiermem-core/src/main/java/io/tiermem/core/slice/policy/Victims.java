package io.tiermem.core.slice.policy;

import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * Finds candidates of little worth without looking at all of them. Each search compares a fresh random sample with the
 * runners-up of the searches before, so the cheapest candidates are found in a few looks for each eviction.
 */
public final class Victims<T> {
    private static final int SAMPLE = 32;
    private static final int RUNNERS_UP = 12;

    private final SplittableRandom random = new SplittableRandom(0);

    /** The best candidates so far, cheapest first, and their worth when they were last looked at. */
    private final List<T> best = new ArrayList<>();

    private final double[] worths = new double[RUNNERS_UP + 2];

    /**
     * Returns a candidate of little worth, or null if none may go.
     *
     * @param worth is infinite for a candidate that must stay, and for one of an earlier search that has gone
     */
    public @Nullable T cheapest(List<T> candidates, ToDoubleFunction<T> worth) {
        List<T> earlier = List.copyOf(best);
        best.clear();
        for (T candidate : earlier) {
            consider(candidate, worth);
        }
        int count = candidates.size();
        for (int i = 0; count > SAMPLE && i < SAMPLE; i++) {
            consider(candidates.get(random.nextInt(count)), worth);
        }
        // Few candidates are all compared. Of many, the rest are tried only until one may go.
        for (int i = 0; i < count && (count <= SAMPLE || best.isEmpty()); i++) {
            consider(candidates.get(i), worth);
        }
        return best.isEmpty() ? null : best.removeFirst();
    }

    private void consider(T candidate, ToDoubleFunction<T> worth) {
        double value = worth.applyAsDouble(candidate);
        int place = best.size();
        while (place > 0 && worths[place - 1] > value) {
            place--;
        }
        if (place <= RUNNERS_UP && value < Double.POSITIVE_INFINITY && !best.contains(candidate)) {
            System.arraycopy(worths, place, worths, place + 1, best.size() - place);
            worths[place] = value;
            best.add(place, candidate);
            if (best.size() > RUNNERS_UP + 1) {
                best.removeLast();
            }
        }
    }
}

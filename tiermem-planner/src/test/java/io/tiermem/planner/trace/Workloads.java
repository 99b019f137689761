package io.tiermem.planner.trace;

import io.tiermem.trace.Request;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.LongStream;

/** Generates seeded traces. Each source makes one request's chain at a time, of ids that no other source uses. */
final class Workloads {
    enum Kind {
        RECENCY,
        STACK,
        ZIPF,
        LOOP,
        CHAT,
        SYSTEM_PROMPT,
        AGENTS,
        LONG_REQUESTS,
        HOT_AND_SCAN,
        TWICE,
        UNCHAINED,
        DRIFT,
        PHASES,
        SCAN_RETURNS,
        SWAPPED_SIZES
    }

    private interface Source extends Supplier<List<Long>> {}

    /** The kinds before {@code DRIFT} have no phases of their own. */
    private static final int STEADY_KINDS = 11;

    private final Random random;
    private long nextId;

    private Workloads(long seed) {
        random = new Random(seed);
    }

    static List<Request> generate(Kind kind, int blocks, long seed) {
        Source source = new Workloads(seed).source(kind, blocks);
        List<Request> trace = new ArrayList<>();
        for (int made = 0; made < blocks; made += trace.getLast().ids().size()) {
            trace.add(Request.of(source.get()));
        }
        return trace;
    }

    private Source source(Kind kind, int blocks) {
        return switch (kind) {
            case RECENCY -> recency(60, false);
            case STACK -> recency(150, true);
            case ZIPF -> zipf(2000);
            case LOOP -> loop(150);
            case CHAT -> chat(List.of(), 100, 8);
            case SYSTEM_PROMPT -> chat(fresh(60), 100, 8);
            case AGENTS -> chat(fresh(10), 8, 3);
            case LONG_REQUESTS -> chat(List.of(), 6, 400);
            case HOT_AND_SCAN -> mix(zipf(200), () -> fresh(12));
            case TWICE -> twice(80);
            case UNCHAINED ->
                () -> random.ints(4).mapToObj(_ -> (long) skewed(3000)).toList();
            case DRIFT -> phases(blocks / 10, () -> zipf(300));
            case PHASES -> phases(blocks / 6, () -> source(Kind.values()[random.nextInt(STEADY_KINDS)], blocks));
            case SCAN_RETURNS -> scanReturns(blocks);
            case SWAPPED_SIZES -> swappedSizes(blocks);
        };
    }

    /** Repeats a recent prompt, the more likely the more recent. On a stack, this is the best case for LRU. */
    private Source recency(int meanDistance, boolean stack) {
        List<List<Long>> past = new ArrayList<>();
        return () -> {
            int index = past.size() - 1 - (int) (random.nextExponential() * meanDistance);
            boolean isNew = index < 0 || random.nextInt(4) == 0;
            past.add(isNew ? fresh(1 + random.nextInt(12)) : stack ? past.remove(index) : past.get(index));
            return past.getLast();
        };
    }

    private Source zipf(int prompts) {
        List<List<Long>> all = prompts(prompts);
        return () -> all.get(skewed(prompts));
    }

    private Source loop(int prompts) {
        List<List<Long>> all = prompts(prompts);
        return () -> {
            all.add(all.removeFirst());
            return all.getLast();
        };
    }

    /** Open conversations grow by turns. A last block is partial, and a long first turn is seldom followed up. */
    private Source chat(List<Long> system, int open, int longestTurn) {
        List<List<Long>> conversations = new ArrayList<>();
        return () -> {
            int index = random.nextInt(2 * open);
            boolean isNew = index >= conversations.size();
            int turn = 1 + random.nextInt(isNew ? 3 * longestTurn : longestTurn);
            List<Long> chain = new ArrayList<>(isNew ? system : conversations.remove(index));
            chain.addAll(fresh(turn));
            if (random.nextInt(10) < (turn > longestTurn ? 1 : 8) && conversations.size() < 2 * open) {
                conversations.add(List.copyOf(chain));
            }
            chain.addAll(fresh(1));
            return chain;
        };
    }

    /** Every prompt comes exactly twice, so a second use predicts no third. */
    private Source twice(int distance) {
        List<List<Long>> waiting = new ArrayList<>();
        return () -> {
            if (waiting.size() > distance) {
                return waiting.remove(random.nextInt(distance / 4));
            }
            waiting.add(fresh(1 + random.nextInt(12)));
            return waiting.getLast();
        };
    }

    /** Teaches that long prompts never return; then, near the end, all of them do. */
    private Source scanReturns(int blocks) {
        Source hot = zipf(400);
        List<List<Long>> scanned = new ArrayList<>();
        Source scan = () -> {
            scanned.add(fresh(20));
            return scanned.getLast();
        };
        List<Source> order =
                new ArrayList<>(List.of(mix(hot, scan), () -> scanned.isEmpty() ? hot.get() : scanned.removeLast()));
        return phases(blocks * 9 / 10, order::removeFirst);
    }

    /** Prompts of one size return and those of another do not, and the sizes keep changing places. */
    private Source swappedSizes(int blocks) {
        List<Integer> sizes = new ArrayList<>(List.of(3, 20));
        return phases(blocks / 5, () -> {
            sizes.add(sizes.removeFirst());
            List<List<Long>> past = new ArrayList<>();
            Source returning = () -> {
                int index = past.size() - 1 - (int) (random.nextExponential() * 40);
                past.add(index < 0 || random.nextBoolean() ? fresh(sizes.getFirst()) : past.remove(index));
                return past.getLast();
            };
            return mix(returning, () -> fresh(sizes.getLast()));
        });
    }

    private Source mix(Source first, Source second) {
        return () -> random.nextBoolean() ? first.get() : second.get();
    }

    private static Source phases(int blocksEach, Supplier<Source> next) {
        return new Source() {
            private Source current = next.get();
            private int made;

            @Override
            public List<Long> get() {
                if (made > blocksEach) {
                    current = next.get();
                    made = 0;
                }
                List<Long> chain = current.get();
                made += chain.size();
                return chain;
            }
        };
    }

    private List<List<Long>> prompts(int count) {
        List<List<Long>> all = new ArrayList<>();
        while (all.size() < count) {
            all.add(fresh(1 + random.nextInt(12)));
        }
        return all;
    }

    /** Returns a rank below the bound, with a chance of about 1 / rank. */
    private int skewed(int bound) {
        return (int) StrictMath.pow(bound + 1, random.nextDouble()) - 1;
    }

    private List<Long> fresh(int count) {
        nextId -= count;
        return LongStream.range(nextId, nextId + count).boxed().toList();
    }
}

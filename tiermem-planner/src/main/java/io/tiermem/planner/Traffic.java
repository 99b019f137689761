package io.tiermem.planner;

import io.tiermem.planner.trace.Replay;
import io.tiermem.trace.Request;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What a trace says of the requests: their mean lengths, and their hits under the KV cache's own eviction policy. */
public final class Traffic implements Reuse {
    /** As in Mooncake's traces. */
    private static final int USUAL_BLOCK_TOKENS = 512;

    /** Capacities are rounded down to so many binary digits, so that a sweep needs few replays. */
    private static final int CAPACITY_DIGITS = 4;

    private final List<Request> trace;
    private final int blockTokens;
    private final long distinctBlocks;
    private final Map<Long, Double> hitRates = new HashMap<>(Map.of(0L, 0.0));

    /** {@code blockTokens} is 0 to take the size of a block from the prompts' lengths. */
    public Traffic(List<Request> trace, int blockTokens) {
        this.trace = List.copyOf(trace);
        distinctBlocks =
                trace.stream().flatMap(each -> each.ids().stream()).distinct().count();
        if (distinctBlocks == 0) {
            throw Errors.badInput("the trace names no block; list each prompt's blocks in hash_ids");
        }
        this.blockTokens = blockTokens > 0 ? blockTokens : blockTokens(trace);
    }

    /** Returns the usual size, unless the lengths rule it out. A prompt's last block may be partial, or unnamed. */
    private static int blockTokens(List<Request> trace) {
        double tokens = 0;
        double blocks = 0;
        double requests = 0;
        for (Request request : trace) {
            if (request.inputLength().isPresent() && !request.ids().isEmpty()) {
                tokens += (double) request.inputLength().getAsLong();
                blocks += request.ids().size();
                requests++;
            }
        }
        return Math.abs(tokens / USUAL_BLOCK_TOKENS - blocks) <= requests ? USUAL_BLOCK_TOKENS : whole(tokens / blocks);
    }

    private static int whole(double tokens) {
        return Math.clamp(Math.round(tokens), 1, Integer.MAX_VALUE);
    }

    /** Returns the mean tokens of a prompt. */
    public int context() {
        return whole(trace.stream()
                .mapToDouble(each -> (double) each.inputLength()
                        .orElse((long) blockTokens * each.ids().size()))
                .average()
                .orElseThrow());
    }

    /** Returns the mean tokens of an answer, or 0 if the trace has none. */
    public int output() {
        double mean = trace.stream()
                .flatMapToLong(each -> each.outputLength().stream())
                .asDoubleStream()
                .average()
                .orElse(0);
        return mean == 0 ? 0 : whole(mean);
    }

    @Override
    public double hitRate(double tokens, boolean withPool) {
        long blocks = (long) (tokens / blockTokens);
        int dropped = Math.max(0, Long.SIZE - Long.numberOfLeadingZeros(blocks) - CAPACITY_DIGITS);
        return hitRates.computeIfAbsent(
                blocks >= distinctBlocks ? distinctBlocks : blocks >> dropped << dropped,
                capacity -> Replay.run(trace, capacity, Replay.Eviction.DEFAULT).hitRate());
    }

    public String assumption() {
        return "The trace has " + Units.number(trace.size()) + " requests, with "
                + Units.number((double) distinctBlocks)
                + " distinct blocks of " + blockTokens + " tokens (--block-tokens). They go through the KV cache's"
                + " eviction policy, from cold, in the room that each tier has left. Their times are not used.";
    }
}

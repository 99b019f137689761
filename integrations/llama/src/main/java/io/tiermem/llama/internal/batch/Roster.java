package io.tiermem.llama.internal.batch;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.inference.internal.Job;
import io.tiermem.inference.internal.RequestQueue;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Decides which conversations are in the workspace, and how large that is.
 *
 * <p>The oldest conversation may take all that the weights can spare. The others share a smaller part. When they outgrow
 * it, the youngest is parked: its state goes to the KV cache, and it comes back before any new request starts.
 */
final class Roster {
    /** A conversation enters only if all can then grow by this many tokens, so that it is not parked again at once. */
    private static final int ENTRY_HEADROOM = 64;

    /** A new context has room for each conversation to grow by a quarter and by this, if the limit allows. */
    private static final int GROWTH_HEADROOM = 256;

    private static final int LEAST_ATTENTION_SLOTS = 8;

    private final RequestQueue queue;
    private final Contexts contexts;
    private final Workspace workspace;
    private final StateStore states;
    private final long shared;

    /** The most that the workspace may take. It falls when other users of the budget turn out to leave less. */
    private long ceiling;

    /** Whether the budget has refused the latest context, so that the workspace cannot run until it has another. */
    private boolean refused;

    /** Both are in order of arrival. */
    private final List<Conversation> active = new ArrayList<>();

    private final Deque<Conversation> parked = new ArrayDeque<>();

    Roster(RequestQueue queue, Contexts contexts, Workspace workspace, StateStore states, long ceiling, long shared) {
        this.queue = queue;
        this.contexts = contexts;
        this.workspace = workspace;
        this.states = states;
        this.ceiling = ceiling;
        this.shared = shared;
    }

    /** Returns the conversations that the workspace has room for, some of which may not have their place yet. */
    List<Conversation> active() {
        return List.copyOf(active);
    }

    List<Conversation> all() {
        return Stream.concat(active.stream(), parked.stream()).toList();
    }

    /** Forgets a conversation that has ended, after saving what it has computed. */
    void retire(Conversation conversation) {
        unload(conversation, false);
        active.remove(conversation);
        parked.remove(conversation);
    }

    /** Parks, resumes and starts conversations, and makes room for the next token of each that is active. */
    void arrange(Function<Job, Conversation> begin) {
        // Requests that arrive while a context is being made still join the first step.
        do {
            while (active.size() > 1 && !fit(jobs(), 0)) {
                unload(active.getLast(), true);
                parked.addFirst(active.removeLast());
                queue.countParked();
            }
            while (!parked.isEmpty() && mayEnter(parked.getFirst().job)) {
                active.add(parked.removeFirst());
            }
            for (Job job; parked.isEmpty() && (job = queue.start(this::mayEnter)) != null; ) {
                active.add(begin.apply(job));
            }
        } while (!active.isEmpty() && reshapeIfNeeded());
    }

    private void unload(Conversation conversation, boolean willResume) {
        if (conversation.placed()) {
            states.saveLeaving(workspace.context(), conversation, willResume);
            workspace.remove(conversation);
        }
    }

    private List<Job> jobs() {
        return active.stream().map(conversation -> conversation.job).toList();
    }

    private boolean mayEnter(Job job) {
        return active.isEmpty()
                || fit(Stream.concat(jobs().stream(), Stream.of(job)).toList(), ENTRY_HEADROOM);
    }

    private boolean fit(List<Job> jobs, int headroom) {
        return contexts.bytes(contexts.shape(tokens(jobs, headroom), jobs.size())) <= limit(jobs);
    }

    private long limit(List<Job> jobs) {
        return Math.min(ceiling, contexts.bytes(contexts.shape(jobs.getFirst().length(), 1)) + shared);
    }

    /** Returns the tokens that some requests will have after each has grown a little, as far as it may. */
    private static long tokens(List<Job> jobs, int headroom) {
        return jobs.stream()
                .mapToLong(job -> Math.min(job.mostTokens(), job.length() + headroom))
                .sum();
    }

    /** Replaces a context that is too small, or more than twice as large as a new one would be. */
    private boolean reshapeIfNeeded() {
        List<Job> jobs = jobs();
        Shape needed = contexts.shape(tokens(jobs, 0), jobs.size());
        Shape next = roomy(jobs, needed);
        if (!refused
                && workspace.shape().holds(needed)
                && contexts.bytes(workspace.shape()) <= 2 * contexts.bytes(next)) {
            return false;
        }
        List<Conversation> placed = active.stream().filter(Conversation::placed).toList();
        if (workspace.peakOfReshape(next, placed) > ceiling) {
            // There is no memory for a copy of their state, so it goes through the KV cache.
            placed.forEach(conversation -> unload(conversation, true));
            placed = List.of();
        }
        reshape(next, placed);
        return true;
    }

    /** If the budget refuses, this lowers the ceiling for another try, unless the oldest alone is too much. */
    private void reshape(Shape next, List<Conversation> placed) {
        long peak = workspace.peakOfReshape(next, placed);
        try {
            workspace.reshape(next, placed);
            refused = false;
        } catch (TierMemException e) {
            long least = contexts.bytes(contexts.shape(active.getFirst().job.length(), 1));
            if (peak <= least || (e.reason() != Reason.NO_CAPACITY && e.reason() != Reason.TIMEOUT)) {
                throw e;
            }
            ceiling = Math.max(least, peak / 4 * 3);
            refused = true;
        }
    }

    /** Returns a shape with as much of the usual room to grow as is within the limit. */
    private Shape roomy(List<Job> jobs, Shape needed) {
        // An attention-only model's slots cost little, while any other's each hold a state.
        int slots = Math.max(
                contexts.attentionOnly() ? LEAST_ATTENTION_SLOTS : 1, Integer.highestOneBit(2 * jobs.size() - 1));
        if (contexts.bytes(new Shape(needed.cells(), slots)) > limit(jobs)) {
            slots = needed.slots();
        }
        long wanted = Math.min(
                tokens(jobs, GROWTH_HEADROOM) + needed.cells() / 4,
                jobs.stream().mapToLong(Job::mostTokens).sum());
        Shape shape = contexts.shape(wanted, slots);
        while (shape.cells() > needed.cells() && contexts.bytes(shape) > limit(jobs)) {
            shape = new Shape(shape.cells() - Shape.CELL_UNIT, slots);
        }
        return shape;
    }
}

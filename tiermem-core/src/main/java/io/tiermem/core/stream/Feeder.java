package io.tiermem.core.stream;

import io.tiermem.api.TierMemException;
import io.tiermem.api.spi.Signal;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Decides what is copied to the stage next. Steps that have been acquired go first. Then it runs ahead of the engine,
 * at most one pass, until a copy would overwrite what an open lease or an earlier step needs.
 */
final class Feeder {
    private final Stage stage;
    private final List<List<Extent>> steps;
    private final long chunkBytes;

    /** The visits that have been acquired, and whose leases are open or still to be granted. */
    private final List<Visit> taken = new ArrayList<>();

    /** The visits that come next, in order. Only the last has copies left to start. */
    private final Deque<Visit> ahead = new ArrayDeque<>();

    private final int[] lastSlot;
    private @Nullable Layout layout;
    private int nextStep;
    private int nextSlot;

    Feeder(Stage stage, List<List<Extent>> steps, long chunkBytes) {
        this.stage = stage;
        this.steps = steps;
        this.chunkBytes = chunkBytes;
        lastSlot = new int[steps.size()];
    }

    /** Follows a layout from now on, or with null stops running ahead. Open leases keep their places. */
    void follow(@Nullable Layout newLayout) {
        layout = newLayout;
        ahead.clear();
        nextSlot = 0;
    }

    /** Claims the places of a step. If open leases hold every slot, the ranges that clash with them get no place. */
    Visit take(int step) {
        Visit visit;
        do {
            visit = ahead.poll();
        } while (visit != null && visit.step != step);
        if (visit == null || clashes(visit)) {
            ahead.clear();
            visit = findSlot(step);
            passed(visit);
        }
        taken.add(visit);
        return visit;
    }

    /** The slot that the step had last is tried first, since its bytes may still be there. */
    private Visit findSlot(int step) {
        int slots = Objects.requireNonNull(layout).slots();
        for (int tried = 0; tried < slots; tried++) {
            Visit visit = visit(step, (lastSlot[step] + tried) % slots);
            if (!clashes(visit)) {
                return visit;
            }
        }
        Visit crowded = visit(step, nextSlot);
        Map<Extent, Long> free = new HashMap<>(crowded.positions);
        free.entrySet().removeIf(one -> clashes(new Visit(step, 0, Map.ofEntries(one), chunkBytes)));
        return new Visit(step, crowded.slot, free, chunkBytes);
    }

    private Visit visit(int step, int slot) {
        return new Visit(step, slot, Objects.requireNonNull(layout).place(step, steps.get(step), slot), chunkBytes);
    }

    private void passed(Visit visit) {
        nextStep = (visit.step + 1) % steps.size();
        if (!Objects.requireNonNull(layout).streamed(visit.step).isEmpty()) {
            lastSlot[visit.step] = visit.slot;
            nextSlot = (visit.slot + 1) % layout.slots();
        }
    }

    private boolean clashes(Visit visit) {
        return visit.chunks().stream().anyMatch(chunk -> needed(taken, chunk));
    }

    private static boolean needed(Collection<Visit> visits, Chunk chunk) {
        return visits.stream().anyMatch(visit -> visit.clashesWith(chunk));
    }

    /**
     * Fires a signal once a visit whose pages are pinned has all its chunks, or has failed. Until they were pinned,
     * the runtime may have discarded any of them.
     */
    void complete(Visit visit, Signal waiter) {
        visit.pending.clear();
        visit.chunks().stream().filter(chunk -> !stage.holds(chunk)).forEachOrdered(visit.pending::add);
        visit.waiter = waiter;
    }

    void release(Visit visit) {
        visit.waiter = null;
        taken.remove(visit);
        feed();
    }

    /** Fails the visits that wait. */
    void fail(RuntimeException why) {
        taken.forEach(visit -> fail(visit, why));
    }

    private static void fail(Visit visit, @Nullable RuntimeException why) {
        if (why != null && visit.waiter != null) {
            visit.failure = why;
            visit.wake();
        }
    }

    /** Starts the copies that can start now. */
    void feed() {
        for (Visit visit : taken) {
            if (visit.waiter != null && startCopies(visit)) {
                visit.wake();
            }
        }
        while (layout != null && (ahead.isEmpty() || startCopies(ahead.getLast())) && ahead.size() < steps.size()) {
            ahead.add(visit(nextStep, nextSlot));
            passed(ahead.getLast());
        }
    }

    /** Returns whether nothing is pending any more. A failed copy is reported only if a lease waited as it began. */
    private boolean startCopies(Visit visit) {
        boolean awaited = visit.waiter != null;
        for (Iterator<Chunk> pending = visit.pending.iterator(); pending.hasNext(); ) {
            Chunk chunk = pending.next();
            if (!stage.holds(chunk) && !stage.arriving(chunk)) {
                if (stage.busy()) {
                    return false;
                } else if (!stage.open(chunk) || (!awaited && (needed(taken, chunk) || needed(ahead, chunk)))) {
                    continue;
                }
                try {
                    stage.copy(chunk, failure -> {
                        fail(visit, awaited ? failure : null);
                        feed();
                    });
                } catch (TierMemException | IllegalStateException e) {
                    fail(visit, e);
                    return false;
                }
            }
            if (!awaited || stage.holds(chunk)) {
                pending.remove();
            }
        }
        return visit.pending.isEmpty();
    }
}

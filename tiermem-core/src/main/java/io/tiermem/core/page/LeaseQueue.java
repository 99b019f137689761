package io.tiermem.core.page;

import io.tiermem.core.page.Request.Obstacle;
import io.tiermem.core.sync.Alarm;
import io.tiermem.core.sync.Monitor;
import io.tiermem.core.sync.WaitQueue;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A queue of leases, and the rule that keeps its first one from starving.
 *
 * <p>A later lease that fits may normally pass one that does not. But once the first has not moved for a while, the
 * queue becomes strict: later leases that would get in its way must wait, until enough pins have gone. The holder of
 * those pins may itself be asking for another lease, so a queue that stayed strict could deadlock. It therefore
 * alternates between strict and open spells, which double in length until the first lease is served.
 */
final class LeaseQueue {
    private final WaitQueue<Request> waiting;
    private final Precedence precedence;
    private final Alarm tick;

    /** The request that was first at the last tick. */
    private @Nullable Request watched;

    private long spellTicks;
    private long ticksLeft;
    private boolean strict;

    /** Whether the next turn should try every request, and not only those at the front. */
    private boolean tryAll;

    LeaseQueue(Monitor monitor, Precedence precedence) {
        this.precedence = precedence;
        waiting = new WaitQueue<>(monitor, request -> request.number);
        tick = monitor.alarm(this::tick);
    }

    void add(Request request) {
        waiting.add(request);
        request.queue = this;
        if (!tick.isSet()) {
            watch(request);
            tick.set(precedence.patienceNanos);
        }
    }

    void remove(Request request) {
        waiting.remove(request);
        request.queue = null;
        if (waiting.isEmpty()) {
            setStrict(false);
        }
    }

    @Nullable
    Request first() {
        return waiting.first();
    }

    int size() {
        return waiting.size();
    }

    Stream<Request> front() {
        return waiting.front();
    }

    Stream<Request> all() {
        return waiting.all();
    }

    void serve(Predicate<Request> attempt) {
        if (tryAll) {
            tryAll = false;
            waiting.serveAll(attempt);
        } else {
            waiting.serveFront(attempt);
        }
    }

    private void watch(Request first) {
        watched = first;
        spellTicks = 1;
        ticksLeft = 0;
    }

    private void tick() {
        Request first = waiting.first();
        if (first == null) {
            watched = null;
            return;
        }
        boolean stuck = first.equals(watched);
        boolean wasStrict = strict;
        if (!stuck) {
            watch(first);
            setStrict(false);
        } else if (--ticksLeft <= 0) {
            setStrict(!strict && (first.hasMet(Obstacle.FRAMES) || first.hasMet(Obstacle.OTHER_SIDE)));
            ticksLeft = spellTicks;
            spellTicks *= wasStrict ? 2 : 1;
        }
        tryAll = !strict && (stuck || wasStrict);
        tick.set(precedence.patienceNanos);
    }

    private void setStrict(boolean now) {
        if (strict != now) {
            strict = now;
            precedence.noteStrict(this, now);
        }
    }
}

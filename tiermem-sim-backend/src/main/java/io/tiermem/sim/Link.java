package io.tiermem.sim;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Something that transfers contend for. It has a demand stream and a background stream, each in order. Neither has
 * priority: while both are busy, each gets half. Only the clock's events call it.
 */
final class Link {
    private static final class Load {
        /** The time that it would still need alone, at full speed. */
        double nanos;

        final Runnable done;

        Load(double nanos, Runnable done) {
            this.nanos = nanos;
            this.done = done;
        }
    }

    private final Clock clock;
    private final Deque<Load> demand = new ArrayDeque<>();
    private final Deque<Load> background = new ArrayDeque<>();
    private final List<Deque<Load>> streams = List.of(demand, background);
    private double speed = 1;
    private long settled;
    private Clock.@Nullable Event nextEnd;

    Link(Clock clock) {
        this.clock = clock;
    }

    void carry(double nanos, boolean urgent, Runnable done) {
        settle();
        (urgent ? demand : background).add(new Load(nanos, done));
        reschedule();
    }

    /** Sets the share of its full speed that it runs at. */
    void throttle(double share) {
        settle();
        speed = share;
        reschedule();
    }

    private double rate() {
        return demand.isEmpty() || background.isEmpty() ? speed : speed / 2;
    }

    private void settle() {
        double progress = (clock.eventTime - settled) * rate();
        settled = clock.eventTime;
        for (Deque<Load> stream : streams) {
            if (!stream.isEmpty()) {
                stream.element().nanos -= progress;
            }
        }
    }

    private void reschedule() {
        if (nextEnd != null) {
            clock.cancel(nextEnd);
            nextEnd = null;
        }
        Deque<Load> first = left(demand) <= left(background) ? demand : background;
        if (!first.isEmpty()) {
            long nanos = (long) Math.min(Math.ceil(left(first) / rate()), (double) Clock.FOREVER);
            nextEnd = clock.at(settled + nanos, () -> end(first));
        }
    }

    private static double left(Deque<Load> stream) {
        return stream.isEmpty() ? Double.POSITIVE_INFINITY : stream.element().nanos;
    }

    private void end(Deque<Load> stream) {
        nextEnd = null;
        settle();
        Load ended = stream.remove();
        reschedule();
        ended.done.run();
    }
}

package io.tiermem.sim;

import io.tiermem.api.spi.Signal;
import java.util.TreeSet;

/** Runs events one at a time, in order of their time, and of their scheduling within one instant. */
abstract class Clock {
    /** Longer than any run, and short enough that sums of a few do not overflow. */
    static final long FOREVER = Long.MAX_VALUE / 16;

    record Event(long time, long order, Runnable action) implements Comparable<Event> {
        @Override
        public int compareTo(Event other) {
            return time != other.time ? Long.compare(time, other.time) : Long.compare(order, other.order);
        }
    }

    /** Guarded by this. */
    final TreeSet<Event> events = new TreeSet<>();

    /** When the running event was due. The model of the hardware goes by this, so an event that runs late costs nothing. */
    volatile long eventTime;

    private long scheduled;

    synchronized Event at(long time, Runnable action) {
        var event = new Event(Math.max(time, eventTime), scheduled++, action);
        events.add(event);
        return event;
    }

    final Event after(long nanos, Runnable action) {
        return at(now() + Math.min(nanos, FOREVER), action);
    }

    final synchronized void cancel(Event event) {
        events.remove(event);
    }

    abstract long now();

    /** Runs, for an event, code that may be slow or block. */
    abstract void execute(Runnable work);

    abstract Signal newSignal();
}

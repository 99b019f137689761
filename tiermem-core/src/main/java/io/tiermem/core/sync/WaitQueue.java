package io.tiermem.core.sync;

import java.util.Comparator;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The requests that wait for one resource, in order of arrival. Whoever frees the resource serves them under the lock,
 * so a thread wakes only once it has what it asked for. A release tries only the front of the queue, and so costs the
 * same however many wait.
 */
public final class WaitQueue<W> {
    /** How many requests that do not fit a release may pass over, in search of one that does. */
    private static final int LOOKAHEAD = 8;

    private final Monitor monitor;
    private final TreeSet<W> waiters;

    /** Makes a queue whose waiters have distinct numbers, which rise as they arrive. */
    public WaitQueue(Monitor monitor, ToLongFunction<W> number) {
        this.monitor = monitor;
        waiters = new TreeSet<>(Comparator.comparingLong(number));
    }

    public void add(W waiter) {
        monitor.assertHeld();
        waiters.add(waiter);
    }

    /** Returns whether the waiter was in the queue. */
    public boolean remove(W waiter) {
        monitor.assertHeld();
        return waiters.remove(waiter);
    }

    public @Nullable W first() {
        return waiters.isEmpty() ? null : waiters.first();
    }

    public int size() {
        return waiters.size();
    }

    public boolean isEmpty() {
        return waiters.isEmpty();
    }

    public Stream<W> all() {
        return waiters.stream();
    }

    /** Returns the waiters that {@link #serveFront} tries if none fits. */
    public Stream<W> front() {
        return all().limit(LOOKAHEAD);
    }

    /** Makes an attempt for each waiter in order, until a few have failed. Those that succeed leave the queue. */
    public void serveFront(Predicate<W> attempt) {
        serve(LOOKAHEAD, attempt);
    }

    /** Makes an attempt for every waiter. It is for a queue that has stood still, in case one far behind fits. */
    public void serveAll(Predicate<W> attempt) {
        serve(Integer.MAX_VALUE, attempt);
    }

    private void serve(int mostFailures, Predicate<W> attempt) {
        monitor.assertHeld();
        int failures = 0;
        for (W waiter = first(); waiter != null && failures < mostFailures; waiter = waiters.higher(waiter)) {
            if (attempt.test(waiter)) {
                waiters.remove(waiter);
            } else {
                failures++;
            }
        }
    }
}

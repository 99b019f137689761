package io.tiermem.core.sync;

import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;

/** Runs a batch of actions so that one which fails does not keep the others from running. */
public final class Failures {
    private Failures() {}

    /** Runs an action on every item, and then throws the first failure with the others suppressed. */
    public static <T> void forEach(List<T> items, Consumer<T> action) {
        drain(new ArrayDeque<>(items), action);
    }

    /** Does the same until a queue is empty. The action may add to the queue. */
    @SuppressWarnings("ReferenceEquality") // An exception cannot suppress itself.
    static <T> void drain(Queue<T> items, Consumer<T> action) {
        Throwable first = null;
        while (!items.isEmpty()) {
            try {
                action.accept(items.remove());
            } catch (RuntimeException | Error e) {
                if (first == null) {
                    first = e;
                } else if (first != e) {
                    first.addSuppressed(e);
                }
            }
        }
        if (first instanceof Error error) {
            throw error;
        } else if (first instanceof RuntimeException exception) {
            throw exception;
        }
    }
}

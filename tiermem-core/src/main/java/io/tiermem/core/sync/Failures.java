package io.tiermem.core.sync;

import java.util.List;
import java.util.function.Consumer;

/** Runs a batch of actions so that one which fails does not keep the others from running. */
public final class Failures {
    private Failures() {}

    /** Runs an action on every item, and then throws the first failure with the others suppressed. */
    public static <T> void forEach(List<T> items, Consumer<T> action) {
        RuntimeException first = null;
        for (T item : items) {
            try {
                action.accept(item);
            } catch (RuntimeException e) {
                if (first == null) {
                    first = e;
                } else {
                    first.addSuppressed(e);
                }
            }
        }
        if (first != null) {
            throw first;
        }
    }
}

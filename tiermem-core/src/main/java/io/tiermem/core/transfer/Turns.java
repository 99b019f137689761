package io.tiermem.core.transfer;

import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** A queue of batches that take turns, an item each, so that a large batch does not hold up a small one. */
final class Turns<T> {
    /** Wraps a set so that it can be a hash key: the set's own hash code would change with its items. */
    private static final class Batch<T> {
        final SequencedSet<T> items = new LinkedHashSet<>();
    }

    private final SequencedSet<Batch<T>> batches = new LinkedHashSet<>();
    private final Map<T, Batch<T>> batchOf = new HashMap<>();

    void add(Collection<T> items) {
        if (!items.isEmpty()) {
            batches.addLast(newBatch(items));
        }
    }

    void addFirst(T item) {
        batches.addFirst(newBatch(List.of(item)));
    }

    private Batch<T> newBatch(Collection<T> items) {
        var batch = new Batch<T>();
        for (T item : items) {
            batch.items.add(item);
            batchOf.put(item, batch);
        }
        return batch;
    }

    @Nullable
    T peek() {
        return batches.isEmpty() ? null : batches.getFirst().items.getFirst();
    }

    T take() {
        Batch<T> batch = batches.removeFirst();
        T item = batch.items.removeFirst();
        batchOf.remove(item);
        if (!batch.items.isEmpty()) {
            batches.addLast(batch);
        }
        return item;
    }

    boolean remove(T item) {
        Batch<T> batch = batchOf.remove(item);
        if (batch != null && batch.items.remove(item) && batch.items.isEmpty()) {
            batches.remove(batch);
        }
        return batch != null;
    }

    List<T> all() {
        return batches.stream().flatMap(batch -> batch.items.stream()).toList();
    }

    int size() {
        return batchOf.size();
    }
}

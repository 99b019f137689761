package io.tiermem.core.transfer;

import io.tiermem.core.sync.Monitor;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * The transfers of one side, cache, folder or pool: the items that wait to be moved, and the count of those that are
 * moving. Each urgency has slots of its own, so demand never waits for a slot that a prefetch holds.
 *
 * <p>The owner takes an item when a slot is free, and only then decides how to move it. Its lock guards the queue.
 *
 * @param <T> what waits; an item is in the queue at most once
 */
public final class TransferQueue<T> {
    private static final class Lane<T> {
        final Turns<T> waiting = new Turns<>();
        int running;
    }

    private final Monitor monitor;
    private final int slots;
    private final Executor finish;
    private final Lane<T> demand = new Lane<>();
    private final Lane<T> background = new Lane<>();

    public TransferQueue(Monitor monitor, int slots) {
        this(monitor, slots, Runnable::run);
    }

    /** Makes a queue whose transfers report their outcomes through {@code finish}, as jobs that map memory must. */
    public TransferQueue(Monitor monitor, int slots, Executor finish) {
        this.finish = finish;
        this.monitor = monitor;
        this.slots = slots;
    }

    private Lane<T> lane(Urgency urgency) {
        monitor.assertHeld();
        return urgency == Urgency.DEMAND ? demand : background;
    }

    /** Queues a batch. Batches take turns, an item each. */
    public void add(Urgency urgency, Collection<T> batch) {
        lane(urgency).waiting.add(batch);
    }

    /** Queues an item at the front, as when it has already waited for an eviction to free its frame. */
    public void addFirst(Urgency urgency, T item) {
        lane(urgency).waiting.addFirst(item);
    }

    /** Moves an item from the background to the demand queue, and returns false if it was not waiting there. */
    public boolean promote(T item) {
        boolean found = lane(Urgency.BACKGROUND).waiting.remove(item);
        if (found) {
            add(Urgency.DEMAND, List.of(item));
        }
        return found;
    }

    public void remove(T item) {
        var _ = lane(Urgency.DEMAND).waiting.remove(item) || background.waiting.remove(item);
    }

    public @Nullable T peek(Urgency urgency) {
        return lane(urgency).waiting.peek();
    }

    public T take(Urgency urgency) {
        return lane(urgency).waiting.take();
    }

    /** Returns a copy of the items that wait. */
    public List<T> items(Urgency urgency) {
        return lane(urgency).waiting.all();
    }

    public int waiting(Urgency urgency) {
        return lane(urgency).waiting.size();
    }

    public int running(Urgency urgency) {
        return lane(urgency).running;
    }

    public int running() {
        return running(Urgency.DEMAND) + background.running;
    }

    public boolean hasSlot(Urgency urgency) {
        return running(urgency) < slots;
    }

    /** Returns whether an item waits and a slot is free for it. */
    public boolean canStart(Urgency urgency) {
        return waiting(urgency) > 0 && hasSlot(urgency);
    }

    /** Takes a slot for a transfer, which starts once this thread has let go of its locks. */
    public <R> void start(Urgency urgency, Transfer<R> transfer) {
        lane(urgency).running++;
        Monitor.afterUnlock(() -> submit(urgency, transfer));
    }

    /** Hands a transfer to its threads. If they cannot take it, as when the process may start no more, it fails. */
    private <R> void submit(Urgency urgency, Transfer<R> transfer) {
        var taken = new AtomicBoolean();
        try {
            transfer.threads().execute(() -> {
                if (!taken.getAndSet(true)) {
                    run(urgency, transfer);
                }
            });
        } catch (RuntimeException | Error e) {
            if (taken.getAndSet(true)) {
                throw e; // The transfer has begun, and ends by itself.
            }
            end(urgency, transfer, null, e);
        }
    }

    private <R> void run(Urgency urgency, Transfer<R> transfer) {
        CompletableFuture<R> outcome;
        try {
            outcome = Objects.requireNonNull(transfer.work().get());
        } catch (RuntimeException | Error e) {
            finish.execute(() -> end(urgency, transfer, null, e));
            return;
        }
        if (outcome.state() == Future.State.SUCCESS) {
            // A callback of the future would hide what the ending throws.
            finish.execute(() -> end(urgency, transfer, outcome.resultNow(), null));
        } else {
            var _ = outcome.whenComplete((result, thrown) -> end(urgency, transfer, result, thrown));
        }
    }

    private <R> void end(Urgency urgency, Transfer<R> transfer, @Nullable R result, @Nullable Throwable thrown) {
        monitor.run(() -> {
            lane(urgency).running--;
            transfer.ending().accept(result, thrown == null ? null : Transfer.explain(thrown));
        });
    }
}

package io.tiermem.core.kv;

import io.tiermem.api.TierMemException;
import io.tiermem.api.TierMemException.Reason;
import io.tiermem.api.extension.BlockKey;
import io.tiermem.api.spi.Folder;
import io.tiermem.core.kv.Slots.Slot;
import io.tiermem.core.kv.store.BlockFiles;
import io.tiermem.core.kv.store.Entry;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The folder's work apart from moving blocks, one job at a time: growing its files, erasing slots, storing times of use
 * and syncing. After a failure the folder rests from writing, for a time that doubles while failures go on, unless
 * someone is waiting for it. Methods need the lock unless they wait.
 */
final class Upkeep {

    private static final long LEAST_GROWTH = 64L << 20;
    private static final long MOST_GROWTH = 1L << 30;
    private static final int BATCH = 64;
    private static final int ATTEMPTS = 3;

    /** A caller that waits for a condition, and then for some work and all upkeep that is due to be durable. */
    private static final class Sync {
        final BooleanSupplier condition;
        final Runnable work;
        boolean done;

        @Nullable
        RuntimeException failure;

        Sync(BooleanSupplier condition, Runnable work) {
            this.condition = condition;
            this.work = work;
        }
    }

    private final Parts parts;
    private final BlockFiles files;
    private final Slots slots;

    /** The blocks that were used after the time in their record. */
    private final SequencedSet<BlockKey> unstamped = new LinkedHashSet<>();

    private final List<Sync> syncs = new ArrayList<>();

    /** Counts the steps of jobs, which tells a long job from a stalled one. */
    private final AtomicLong progress = new AtomicLong();

    private boolean running;
    private boolean busy;
    private boolean erasing;
    private int waiters;
    private int slotCount;
    private long reported;

    /** How many jobs in a row have failed. */
    private int failures;

    private @Nullable Throwable failure;
    private boolean resting;
    private final Backoff rest = new Backoff(Duration.ofMillis(100), Duration.ofSeconds(30));
    private Runnable stopResting = () -> {};

    /** The time before which the files do not try to grow, as the drive was full. */
    private long fullUntil;

    Upkeep(Parts parts, BlockFiles files, Slots slots) {
        this.parts = parts;
        this.files = files;
        this.slots = slots;
        fullUntil = parts.platform.nanoTime();
    }

    void start() {
        running = true;
        resized();
    }

    private void resized() {
        slotCount = files.own.slots();
        long bytes = running ? files.byteSize() : 0;
        parts.host.stored(bytes - reported);
        reported = bytes;
    }

    /** Returns whether the folder takes writes. */
    boolean ready() {
        return running && (!resting || waiters > 0);
    }

    /** Returns whether a job is running, which may be using slots. */
    boolean busy() {
        return busy;
    }

    boolean awaited() {
        return waiters > 0;
    }

    @Nullable
    Throwable failure() {
        return failure;
    }

    void worked() {
        rest.reset();
    }

    void failed(String what, Throwable why) {
        failure = why;
        if (running) {
            parts.counters.error(what, why);
        }
        if (running && !resting) {
            resting = true;
            stopResting = parts.platform.after(rest.nextNanos(), () -> parts.monitor.run(() -> resting = false));
        }
    }

    void used(List<BlockKey> chain) {
        chain.stream().filter(slots::readable).forEach(unstamped::add);
    }

    /** Grows the files if few slots are free, and returns whether waiting may bring a free one. */
    boolean makeRoom() {
        boolean mayGrow = slotCount < files.capacity && parts.platform.nanoTime() - fullUntil >= 0;
        if (mayGrow && !busy && slots.free() < Folder.QUEUE_DEPTH) {
            long slotBytes = files.own.slotBytes;
            long bytes = Math.clamp(slotCount * slotBytes / 2, LEAST_GROWTH, MOST_GROWTH);
            int before = slotCount;
            job(() -> files.grow(Math.ceilDiv(bytes, slotBytes)), why -> {
                resized();
                for (int number = before; number < slotCount; number++) {
                    slots.addFree(number);
                }
                if (why != null) {
                    failure = why;
                    fullUntil = parts.platform.nanoTime() + rest.nextNanos();
                    parts.counters.error("could not grow its folder", why);
                }
            });
        }
        return mayGrow || erasing || (failures < ATTEMPTS && !slots.soiled.isEmpty());
    }

    void step() {
        if (busy || !ready()) {
            return;
        }
        List<Sync> due = syncs.isEmpty()
                ? List.of()
                : syncs.stream().filter(sync -> sync.condition.getAsBoolean()).toList();
        if (!due.isEmpty()) {
            syncs.removeAll(due);
            tidy(Integer.MAX_VALUE, due);
        } else if ((!slots.soiled.isEmpty() || unstamped.size() >= BATCH) && !(resting && failures >= ATTEMPTS)) {
            tidy(BATCH, List.of());
        }
    }

    /** Erases and stamps up to a number of slots each, and serves some callers with one sync. */
    private void tidy(int most, List<Sync> due) {
        int[] soiled = slots.soiled.stream().limit(most).toArray();
        Arrays.stream(soiled).forEach(slots.soiled::clear);
        erasing = soiled.length > 0;
        Map<Slot, Entry> stamps = new LinkedHashMap<>();
        while (stamps.size() < most && !unstamped.isEmpty()) {
            Slot slot = slots.use(unstamped.removeFirst());
            if (slot != null) {
                stamps.put(slot, Objects.requireNonNull(slot.entry).at(parts.catalog.usedAt(slot.key)));
            }
        }
        int[] erased = {0};
        job(
                () -> {
                    try {
                        for (; erased[0] < soiled.length; erased[0]++) {
                            files.own.erase(soiled[erased[0]]);
                            progress.incrementAndGet();
                        }
                        stamps.forEach((slot, entry) -> files.own.stamp(slot.number, entry));
                        due.forEach(sync -> sync.work.run());
                    } finally {
                        if (!due.isEmpty()) {
                            files.own.sync();
                        }
                    }
                },
                why -> {
                    erasing = false;
                    Arrays.stream(soiled, 0, erased[0]).forEach(slots::addFree);
                    Arrays.stream(soiled, erased[0], soiled.length).forEach(slots.soiled::set);
                    stamps.keySet().forEach(slots::leave);
                    failures = why == null || erased[0] > 0 ? 0 : failures + 1;
                    if (why != null) {
                        failed("could not update its folder", why);
                    }
                    for (Sync sync : due) {
                        sync.done = true;
                        sync.failure = why;
                    }
                });
    }

    private void job(Runnable work, Consumer<@Nullable RuntimeException> ending) {
        busy = true;
        files.folder.submit(0, true, () -> {
            RuntimeException why = attempt(work);
            parts.monitor.run(() -> {
                busy = false;
                progress.addAndGet(why == null ? 1 : 0);
                ending.accept(why);
            });
        });
    }

    private static @Nullable RuntimeException attempt(Runnable work) {
        try {
            work.run();
            return null;
        } catch (RuntimeException e) {
            return e;
        }
    }

    /**
     * Waits for a condition, and then erases, stamps, does some work and makes it all durable. What becomes due after
     * that is not waited for, so a busy cache cannot hold the caller up.
     *
     * @param condition is made under the lock, as the wait begins
     */
    void sync(Supplier<BooleanSupplier> condition, Runnable work) {
        Sync sync = parts.monitor.get(() -> {
            waiters++;
            failures = 0;
            fullUntil = parts.platform.nanoTime();
            syncs.add(new Sync(condition.get(), work));
            return syncs.getLast();
        });
        long timeout = parts.host.timeoutNanos();
        boolean done;
        try {
            done = parts.awaitProgress(
                            () -> !running || sync.done, () -> progress.get() + parts.counters.folderWrites, timeout)
                    && parts.monitor.get(() -> sync.done);
        } finally {
            parts.monitor.run(() -> {
                waiters--;
                syncs.remove(sync);
            });
        }
        if (done && sync.failure != null) {
            throw new TierMemException(Reason.IO, String.valueOf(sync.failure.getMessage()), sync.failure);
        } else if (!done) {
            throw new TierMemException(
                    Reason.TIMEOUT,
                    files + " did nothing for " + TimeUnit.NANOSECONDS.toMillis(timeout) + " ms; check its drive");
        }
    }

    /** Closes the files, and if nothing is in flight cuts off the free slots at their end. */
    void close(BooleanSupplier quiet) {
        int needed = parts.monitor.get(() -> {
            boolean idle = running && !busy && quiet.getAsBoolean();
            int count = idle ? slots.needed(slotCount) : -1;
            running = false;
            stopResting.run();
            resized();
            return count;
        });
        if (needed >= 0) {
            var _ = attempt(() -> files.own.resize(needed));
        }
        files.folder.close();
    }
}
